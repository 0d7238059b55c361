"""The driver's side of a worker, and the environment that the peers run in."""

import os
import signal
import subprocess
import sys
from dataclasses import dataclass, field
from multiprocessing import Pipe
from pathlib import Path
from typing import Any

from engines import ENGINES, OURS

HERE = Path(__file__).parent
ONE_THREAD = {f"{pool}_NUM_THREADS": "1" for pool in ("OMP", "OPENBLAS", "MKL", "RAYON", "NUMBA")}


class CouldNotRunError(Exception):
    """An engine failed to import, raised or crashed. The benchmark goes on without it."""


class Worker:
    """A process that runs `calls.serve`, on the descriptor that is added to its arguments."""

    def __init__(self, command: list[Path | str], environment: dict[str, str], log: Path) -> None:
        log.parent.mkdir(parents=True, exist_ok=True)
        self.log = log
        self.connection, theirs = Pipe()
        with theirs, log.open("ab") as output:
            self.process = subprocess.Popen(
                [*command, str(theirs.fileno())],
                env=environment,
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )

    def call(self, method: str, *arguments: Any) -> Any:
        try:
            self.connection.send((method, arguments))
            result, error = self.connection.recv()
        except (EOFError, OSError):
            status = self.process.wait()
            cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
            error = f"the process died ({cause}); see {self.log.name}"
        if error:
            raise CouldNotRunError(error)
        return result

    def __enter__(self) -> "Worker":
        return self

    def __exit__(self, *exception: object) -> None:
        self.connection.close()
        self.process.kill()
        self.process.wait()


@dataclass(frozen=True)
class Launcher:
    """Starts the workers of peers from PyPI in the peers' interpreter, and the rest in this one."""

    peers_python: Path
    logs: Path
    environment: dict[str, str] = field(default_factory=dict)

    def start(self, engine: str, environment: dict[str, str] | None = None) -> Worker:
        python = self.peers_python if is_from_pypi(engine) else sys.executable
        environment = os.environ | self.environment | (environment or {})
        return Worker(
            [python, HERE / "worker.py", engine], environment, self.logs / f"{engine}.log"
        )


def baseline_environment() -> dict[str, str]:
    """For another release's interpreter. A PYTHONPATH that names a checkout would hide it."""
    return {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}


def is_from_pypi(engine: str) -> bool:
    return engine != OURS and ENGINES[engine].package is not None


def install_peers(folder: Path) -> Path:
    """Make a virtual environment from `peers.txt`, unless it is up to date. Return its Python."""
    python, installed = folder / "bin" / "python", folder / "peers.txt"
    wanted = (HERE / "peers.txt").read_text()
    if installed.exists() and installed.read_text() == wanted:
        return python
    subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
    # A line at a time, so that a peer with no wheel for this platform does not stop the others.
    install = [python, "-m", "pip", "install", "--quiet", "--constraint", HERE / "peers.txt"]
    pins = [line for line in wanted.splitlines() if line and not line.startswith("#")]
    statuses = [subprocess.run([*install, pin], check=False).returncode for pin in pins]
    if not any(statuses):
        installed.write_text(wanted)
    return python
