"""ASC's HTTP gateway as a contender, as `asc serve` starts it or over daemons."""

import subprocess
from collections.abc import Callable
from dataclasses import replace

from served.cases import GATEWAY
from served.contender import Contender, running
from served.dataset import Dataset
from served.load import Load, Target, Turn
from served.release import Release


class Gateway(Contender):
    engine = "gateway"

    def __init__(self, name: str, release: Release) -> None:
        self.name, self.release = name, release
        self.python, self.environment = release.python, release.environment
        self._targets: dict[str, Target] = {}

    def describe(self) -> str:
        command = "asc serve DIR --http" if self.name == GATEWAY else "asc gateway ADDRESSES"
        return f"`{command}`, of {self.release.describe()}"

    def target(self, dataset: Dataset, load: Load) -> Target:
        behind = self.release.target(dataset, replace(load, is_embedded=self.name == GATEWAY))
        if behind.address not in self._targets:
            self._targets[behind.address] = self._serve(behind.address, dataset)
        return self._targets[behind.address]

    def warm_up(self, target: Target, turn: Callable[[float], Turn]) -> None:
        self.release.warm_up(target, turn)

    def _serve(self, index: str, dataset: Dataset) -> Target:
        words = ["serve", index, "--http", 0] if self.name == GATEWAY else ["gateway", index]
        command = [self.python, "-P", "-m", "asc_cli", *words, "--port", 0]
        logs = dataset.home / "logs" / f"{self.name}.log"
        server = running(command, logs, env=self.environment, stdout=subprocess.PIPE)
        process = self.release.servers.enter_context(server)
        for line in map(bytes.decode, process.stdout):
            if line.startswith("http://"):
                return Target(line.strip().removeprefix("http://"), process.pid)
        raise SystemExit(f"the gateway did not start; see {logs}")
