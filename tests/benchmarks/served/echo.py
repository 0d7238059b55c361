"""A grpcio stream that does no work, which no daemon that is reached through grpcio can beat."""

import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import grpc

from served.cases import ECHO
from served.contender import Contender, running
from served.dataset import Dataset
from served.load import Load, Target, Turn
from served.release import WARM_UP_SECONDS


class Echo(Contender):
    name = engine = ECHO

    def __init__(self, servers: ExitStack) -> None:
        self.python, self.environment, self.servers = (
            Path(sys.executable),
            dict(os.environ),
            servers,
        )

    def describe(self) -> str:
        return f"a bare stream of grpcio {grpc.__version__}, with messages of a search's sizes"

    def target(self, dataset: Dataset, load: Load) -> Target:
        command = [self.python, "-P", Path(__file__).with_name("echo_caller.py")]
        server = running(command, dataset.home / "logs" / "echo.log", stdout=subprocess.PIPE)
        process = self.servers.enter_context(server)
        return Target(process.stdout.readline().decode().strip(), process.pid)

    def warm_up(self, target: Target, turn: Callable[[float], Turn]) -> None:
        turn(WARM_UP_SECONDS)
