"""OpenSearch as a contender."""

import logging
import os
import sys
from collections.abc import Callable
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import jit
from served.cases import OPENSEARCH
from served.contender import Contender
from served.dataset import Dataset
from served.http_caller import request
from served.load import Load, Target, Turn
from served.opensearch_caller import INDEX
from served.opensearch_index import ensure_index
from served.opensearch_node import node

log = logging.getLogger(__name__)

# HotSpot optimises a method only after up to 15,000 calls, and much of a request's code runs once a
# request. Until well past that, both the rate and the compilers can pause as if they were done.
WARM_QUERIES = 30_000
WARM_UP_TURN = 1.0  # seconds
ADMIN_TIMEOUT = 3600  # seconds, for a forced merge


class OpenSearch(Contender):
    name = engine = OPENSEARCH

    def __init__(self, dataset: Dataset, home: Path, jdk: Path, servers: ExitStack) -> None:
        self.python, self.environment = Path(sys.executable), dict(os.environ)
        self.node = servers.enter_context(node(dataset.home / "opensearch", home, jdk))
        ensure_index(self._ask, dataset)

    def describe(self) -> str:
        version, stats = self._ask("GET", "/")["version"], self._stats()
        return (
            f"OpenSearch {version['number']} on Lucene {version['lucene_version']}, "
            f"documents: {stats['docs']['count']:,}, segments: {stats['segments']['count']}"
        )

    def target(self, dataset: Dataset, load: Load) -> Target:
        return self.node

    def warm_up(self, target: Target, turn: Callable[[float], Turn]) -> None:
        log.info("warming OpenSearch up")
        missing = WARM_QUERIES - self._stats()["search"]["query_total"]
        while missing > 0:
            missing -= turn(WARM_UP_TURN).queries
        jit.warm_up(target.pid, lambda: turn(WARM_UP_TURN).rate)

    def _stats(self) -> Any:
        return self._ask("GET", f"/{INDEX}/_stats")["_all"]["primaries"]

    def _ask(self, method: str, path: str, body: bytes | None = None) -> Any:
        with closing(HTTPConnection(self.node.address, timeout=ADMIN_TIMEOUT)) as connection:
            return request(connection, method, path, body)
