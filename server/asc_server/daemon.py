"""One gRPC server over one shard."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from asc_contract.limits import MAX_OPEN_RPCS, MAX_REQUEST_BYTES
from asc_core import simd_path
from asc_server.failures import QUEUE_IS_FULL, CallError
from asc_server.gate import WRONG_TOKEN, Gate
from asc_server.generations import Generations
from asc_server.logs import log
from asc_server.monitor import METHODS, Monitor
from asc_server.running import Server
from asc_server.scheduler import Scheduler
from asc_server.security import Metadata, Security
from asc_server.service import SEARCH_STREAM, SERVICE, SearchService
from asc_server.settings import Settings

_DEFAULTS = Settings()


@contextmanager
def daemon(
    place: str | os.PathLike[str], shard: int, settings: Settings = _DEFAULTS
) -> Iterator[str]:
    """Serves a shard and yields its address. On leaving, it finishes the calls under way."""
    monitor = Monitor(shard)
    with Server(SERVICE, settings, monitor) as server, ExitStack() as stack:
        log(logging.INFO, "loading", shard=shard, place=str(place), **server.side_ports)
        generations = Generations(os.fspath(place), shard, settings, monitor)
        stack.enter_context(generations.following())
        served = {"index_id": generations.latest.description.index_id, "simd_path": simd_path()}
        monitor.index.info(served | {"shard": str(shard)})
        served["generation"] = generations.latest.id

        scheduler = stack.enter_context(Scheduler(generations, settings.queue, monitor))
        service = SearchService(generations, scheduler, monitor)
        refusal = partial(_refusal, server.security, scheduler)
        gate = Gate(refusal, SERVICE, (*METHODS, SEARCH_STREAM), monitor)
        limits = MAX_REQUEST_BYTES, settings.queue + MAX_OPEN_RPCS
        yield stack.enter_context(server.listening(service, gate, *limits, served))


def _refusal(
    security: Security, scheduler: Scheduler, _: str, method: str, metadata: Metadata
) -> CallError | None:
    if not security.admits(metadata):
        return WRONG_TOKEN
    return QUEUE_IS_FULL if method in METHODS and scheduler.is_full(method) else None
