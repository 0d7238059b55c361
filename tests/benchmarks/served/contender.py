"""What the served benchmark asks of an engine."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from subprocess import Popen, TimeoutExpired
from typing import Any

from served.dataset import Dataset
from served.load import Load, Target, Turn

STOP_SECONDS = 30  # a daemon may take 20 to drain


class Contender(ABC):
    name: str
    engine: str  # names the module of its caller
    python: Path  # runs its load generator
    environment: dict[str, str]  # of its load generator

    @abstractmethod
    def describe(self) -> str:
        """Exactly what is measured, for the report."""

    @abstractmethod
    def target(self, dataset: Dataset, load: Load) -> Target:
        """Build what is missing and start the servers, which then stay up for later cases."""

    @abstractmethod
    def warm_up(self, target: Target, turn: Callable[[float], Turn]) -> None:
        """Take turns, of as many seconds as it likes, until it is as fast as it gets."""


@contextmanager
def running(command: list[Any], log: Path, **options: Any) -> Iterator[Popen[bytes]]:
    """A server, which is stopped on leaving the context."""
    log.parent.mkdir(parents=True, exist_ok=True)
    with (
        log.open("wb") as output,
        Popen(list(map(str, command)), **{"stdout": output, "stderr": output} | options) as server,
    ):
        try:
            yield server
        finally:
            server.terminate()
            try:
                server.wait(STOP_SECONDS)
            except TimeoutExpired:
                server.kill()
