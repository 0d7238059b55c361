"""Runs sdk_user.py against real daemons, and holds its answers against an embedded client's."""

import json
import subprocess
from pathlib import Path

from asc_client import Client
from asc_core import build
from support.daemons import PATIENCE, asc_serve
from support.sdk_user import ask

PROGRAM = Path(__file__).with_name("sdk_user.py")
DOCUMENTS = [
    {"id": f"d{n}", "text": "rate " * (n + 1) + "hedge", "metadata": {"year": 2015 + n}}
    for n in range(10)
]


def check_searches_with(python, folder, *flags, **options):
    """`python` runs the SDK, and the daemons run on the interpreter of the tests."""
    build(DOCUMENTS, index := folder / "index", shards=2)
    with Client.open(index) as client:
        expected = json.loads(json.dumps(ask(client)))
    assert expected["filtered"]["ids"] == ["d2", "d1", "d0"]
    assert expected["got"] == [DOCUMENTS[3]["text"], None]
    with asc_serve(index) as (_, addresses):
        command = [python, "-P", PROGRAM, ",".join(addresses), *flags]
        run = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, **options)
    assert run.returncode == 0, run.stderr
    assert json.loads(run.stdout) == {"sync": expected, "async": expected}
