import re
import subprocess
import sys
from pathlib import Path

from support.daemons import PATIENCE

README = (Path(__file__).parents[1] / "README.md").read_text("utf-8")


def test_the_quickstart_prints_what_it_says(tmp_path):
    code = re.search(r"```python\n(.*?)```", README, re.DOTALL)[1]
    promised = re.findall(r"^# (.*)", code, re.MULTILINE)
    run = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, timeout=PATIENCE
    )
    assert promised and run.stdout.splitlines() == promised, run.stderr
