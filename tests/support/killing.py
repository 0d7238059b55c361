"""Kills a writer just before each of its changes to the disk, in turn."""

import os
import shutil
import signal
import subprocess
import sys
from itertools import count
from pathlib import Path

import asc_core

PATIENCE = 300


def killed_at_each_step(folder, code):
    """Returns a copy of the folder for each step. `code` changes the index in `folder`."""
    # Use a fresh process: each step forks, which is safe only without other threads.
    command = [sys.executable, "-P", "-B", __file__, folder, code]
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    steps = int(subprocess.check_output(command, timeout=PATIENCE, env=environment))
    return [Path(f"{folder}-{step}") for step in range(steps)]


def _run_until(step, folder, code):
    steps = count()

    def die(event, arguments):
        writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        is_change = writes or event in ("os.rename", "os.remove", "os.mkdir", "os.rmdir")
        if is_change and next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(die)
    exec(code, {"folder": folder, **vars(asc_core)})
    os._exit(0)


if __name__ == "__main__":
    for step in count():
        copy = shutil.copytree(sys.argv[1], f"{sys.argv[1]}-{step}")
        if not (child := os.fork()):
            _run_until(step, copy, sys.argv[2])
        if not (status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])):
            break
        assert status == -signal.SIGKILL
    print(step)
