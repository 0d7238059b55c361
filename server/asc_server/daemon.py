"""One gRPC server over one shard."""

import asyncio
import logging
import os
import signal
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from queue import SimpleQueue
from time import monotonic

import grpc
from grpc_health.v1.health import SERVICE_NAME as HEALTH_SERVICE
from grpc_reflection.v1alpha import reflection

from asc_contract.limits import MAX_OPEN_RPCS, MAX_REQUEST_BYTES
from asc_core import simd_path
from asc_protos.event_loop import on_loop
from asc_server.gate import Gate
from asc_server.generations import Generations
from asc_server.health import Health
from asc_server.listening import SERVER_OPTIONS, check_free, listen, resolve, serving_metrics
from asc_server.logs import log
from asc_server.monitor import Monitor
from asc_server.scheduler import Scheduler
from asc_server.security import Security
from asc_server.service import SERVICE, SearchService
from asc_server.settings import Settings

OPTIONS = (
    *SERVER_OPTIONS,
    ("grpc.max_receive_message_length", MAX_REQUEST_BYTES),
    # By default, gRPC would hang up on the SDK for pinging more than once in five minutes.
    ("grpc.http2.min_ping_interval_without_data_ms", 5000),
)
DRAIN_SECONDS = 20
LAST_REPLIES_SECONDS = 2

_DEFAULTS = Settings()


@contextmanager
def daemon(
    place: str | os.PathLike[str], shard: int, settings: Settings = _DEFAULTS
) -> Iterator[str]:
    """Serves a shard and yields its address. On leaving, it finishes the calls under way."""
    start, ip = monotonic(), resolve(settings.host)
    security, health, monitor = Security(settings, ip), Health(), Monitor(shard)
    monitor.ready.set_function(lambda: health.is_ready)
    check_free(ip, settings.port)
    with ExitStack() as stack:
        stack.callback(monitor.flush)
        ports = {}
        if settings.health_port is not None:
            ports["health"] = stack.enter_context(health.serving_alone(ip, settings.health_port))
        if settings.metrics_port is not None:
            metrics = serving_metrics(monitor.registry, ip, settings.metrics_port)
            ports["metrics"] = stack.enter_context(metrics)
        log(logging.INFO, "loading", shard=shard, place=str(place), **ports)
        generations = Generations(os.fspath(place), shard, settings, monitor)
        stack.enter_context(generations.following())
        served = {"index_id": generations.latest.description.index_id, "simd_path": simd_path()}
        monitor.index.info(served | {"shard": str(shard)})
        served["generation"] = generations.latest.id

        scheduler = stack.enter_context(Scheduler(generations, settings.queue, monitor))
        service = SearchService(generations, scheduler, monitor)
        server = on_loop(_server(service, health, Gate(security, scheduler, monitor), settings))
        address = listen(server, ip, settings.port, security.credentials)
        health.set_ready(True)
        on_loop(server.start())
        seconds = round(monotonic() - start, 3)
        log(logging.INFO, "ready", shard=shard, address=address, seconds=seconds, **served)
        try:
            yield address
        finally:
            log(logging.INFO, "draining", shard=shard)
            health.set_ready(False)
            on_loop(_drain(server, service))
    log(logging.INFO, "stopped", shard=shard)


async def _server(
    service: SearchService, health: Health, gate: Gate, settings: Settings
) -> grpc.aio.Server:
    server = grpc.aio.server(
        interceptors=[gate], options=OPTIONS, maximum_concurrent_rpcs=settings.queue + MAX_OPEN_RPCS
    )
    service.add_to(server)
    health.add_to(server)
    reflection.enable_server_reflection([SERVICE, HEALTH_SERVICE, reflection.SERVICE_NAME], server)
    return server


async def _drain(server: grpc.aio.Server, service: SearchService) -> None:
    """Waits for the searches under way, but not for other RPCs: a health watch never ends."""
    stopping = asyncio.create_task(server.stop(DRAIN_SECONDS))
    service.drain()
    while not (await asyncio.wait([stopping], timeout=0.1))[0] and service.is_busy():
        pass
    await server.stop(LAST_REPLIES_SECONDS)
    await stopping


def wait_for_stop(reasons: SimpleQueue[object], announce: Callable[[], object]) -> object:
    """Returns the queue's first item, or None on Ctrl-C or SIGTERM. A second Ctrl-C kills.

    It calls `announce` after installing its handlers, so a signal from then on drains the daemon.
    Unlike an Event, a SimpleQueue is safe to use in a signal handler.
    """
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: reasons.put(None))
    announce()
    reason = reasons.get()
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return reason
