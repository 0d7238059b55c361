import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from asc_client import Client
from support.daemons import PATIENCE, asc, asc_serve, program

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text("utf-8")
COMMANDS = [shlex.split(line, True) for line in re.findall(r"^asc (.*)", README, re.M)]


def test_the_quickstart_prints_what_it_says(tmp_path):
    code = re.search(r"```python\n(.*?)```", README, re.DOTALL)[1]
    promised = re.findall(r"^# (.*)", code, re.MULTILINE)
    run = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, timeout=PATIENCE
    )
    assert promised and run.stdout.splitlines() == promised, run.stderr


def test_its_commands_run(tmp_path):
    (tmp_path / "corpus.csv").write_text("id,text,year\nold,rates,1999\nnew,interest rates,2024\n")
    (tmp_path / "more.jsonl").write_text('{"id": "more", "text": "rates"}')
    commands = [each for each in COMMANDS if each[0] != "serve"]
    outputs = [asc(*command, cwd=tmp_path, check=True).stdout for command in commands]
    assert "new" in outputs[1] and "old" not in outputs[1]
    assert "more" in asc("search", tmp_path / "idx", "rates").stdout


def test_its_served_index_takes_writes_and_searches(tmp_path):
    pytest.importorskip("uvicorn", reason="needs the http extra")
    program("curl", "curl")
    create, (_, folder, *options) = COMMANDS[-2:]
    asc(*create, cwd=tmp_path, check=True)
    options = [each.replace("8080", "0") for each in options]
    with asc_serve(tmp_path / folder, *options) as (process, addresses):
        url = process.stdout.readline().strip().rstrip("/")
        for line in re.findall(r"^curl .*", README, re.M):
            command = [
                *shlex.split(line.replace("localhost:8080", url)),
                "--fail",
                "--noproxy",
                "*",
            ]
            answer = subprocess.check_output(command, timeout=PATIENCE)
        assert json.loads(answer)["hits"][0]["id"] == "hedge"
        code = re.search(r'client = Client.connect\("[^"]*"\)\n(.*?)```', README, re.DOTALL)[1]
        *steps, search = code.splitlines()
        with Client.connect(addresses) as client:
            exec("\n".join(steps), {"client": client})
            assert eval(search, {"client": client}).ids == ["tax"]


def test_every_link_in_the_docs_leads_somewhere():
    for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")):
        for target, anchor in re.findall(
            r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")
        ):
            path = page.parent / target if target else page
            assert path.exists(), (page, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", path.read_text("utf-8").lower(), re.M)
                assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings], (
                    page
                )
