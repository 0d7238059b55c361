"""One gRPC server that takes an index's writes."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial

from grpc import StatusCode
from prometheus_client import Counter, Gauge, Histogram

from asc_contract.limits import MAX_OPEN_RPCS, MAX_WRITE_MESSAGE_BYTES
from asc_core.updating.committer import Committer
from asc_protos import ROLE_KEY, WRITER_ROLE
from asc_server.failures import CallError
from asc_server.gate import WRONG_TOKEN, Gate
from asc_server.logs import log
from asc_server.monitor import SECONDS, CallMonitor
from asc_server.running import Server
from asc_server.security import Metadata, Security
from asc_server.service import SERVICE
from asc_server.settings import Settings
from asc_server.write_service import WRITE_METHODS, WRITE_SERVICE, WriteService

# A commit makes hundreds of system calls. While a large write is being read, each would wait
# Python's usual 5 ms to get the GIL back.
SWITCH_SECONDS = 0.0002

NOT_FOR_WRITING = CallError(StatusCode.PERMISSION_DENIED, "its bearer token is not one for writing")
TOO_MANY_WRITES = CallError(StatusCode.RESOURCE_EXHAUSTED, "the writer's queue is full")
NO_SEARCHES = CallError(StatusCode.UNIMPLEMENTED, "this is the writer; searches go to the daemons")
NO_SEARCHES.metadata = ((ROLE_KEY, WRITER_ROLE),)

_DEFAULTS = Settings(writable=True)


class WriterMonitor(CallMonitor):
    def __init__(self) -> None:
        super().__init__(WRITE_METHODS, role=WRITER_ROLE)
        gauge = partial(Gauge, registry=self.registry)
        self.generation = gauge("asc_generation", "The latest generation that is committed.")
        self.parts = gauge("asc_parts", "The most parts that any shard has.")
        self._writes = Counter("asc_writes", "Writes that commits took.", registry=self.registry)
        self._commit_seconds = Histogram(
            "asc_commit_seconds", "Seconds a commit took.", buckets=SECONDS, registry=self.registry
        )

    def committed(self, writes: int, seconds: float) -> None:
        self._writes.inc(writes)
        self._commit_seconds.observe(seconds)


@contextmanager
def writer(place: str | os.PathLike[str], settings: Settings = _DEFAULTS) -> Iterator[str]:
    """Takes writes, and yields its address. On leaving, it finishes those under way."""
    sys.setswitchinterval(SWITCH_SECONDS)
    monitor = WriterMonitor()
    with Server(WRITE_SERVICE, settings, monitor, only_writes=True) as server:
        log(logging.INFO, "loading", **monitor.identity, place=str(place), **server.side_ports)
        with closing(Committer(place, stays=True, grace=settings.grace)) as committer:
            service = WriteService(committer, server.security, monitor)
            committer.on_commit = monitor.committed
            monitor.generation.set_function(lambda: committer.latest.generation)
            monitor.parts.set_function(lambda: max(len(s.parts) for s in committer.latest.shards))
            monitor.queue_depth.set_function(lambda: sum(service.calls.values()))
            gate = Gate(
                partial(_refusal, server.security, service), WRITE_SERVICE, WRITE_METHODS, monitor
            )
            served = {
                "index_id": committer.latest.index_id,
                "generation": committer.latest.generation_id,
            }
            with server.listening(
                service, gate, MAX_WRITE_MESSAGE_BYTES, MAX_OPEN_RPCS, served
            ) as address:
                yield address


def _refusal(
    security: Security, service: WriteService, path: str, method: str, metadata: Metadata
) -> CallError | None:
    if path.startswith(f"/{SERVICE}/"):
        return NO_SEARCHES
    if not security.admits_writers_token(metadata):
        return NOT_FOR_WRITING if security.is_readers_token(metadata) else WRONG_TOKEN
    return TOO_MANY_WRITES if method in WRITE_METHODS and service.is_full(method) else None
