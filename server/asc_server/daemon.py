"""One gRPC server over one shard."""

import logging
import os
import signal
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from queue import SimpleQueue
from time import monotonic
from typing import Any

import grpc
from grpc_health.v1.health import SERVICE_NAME as HEALTH_SERVICE
from grpc_reflection.v1alpha import reflection
from grpc_reflection.v1alpha.reflection_pb2_grpc import add_ServerReflectionServicer_to_server

from asc_contract.limits import MAX_REQUEST_BYTES
from asc_core import simd_path
from asc_protos.v1 import search_pb2 as pb
from asc_server.gate import Gate, SearchQueue
from asc_server.generations import Generations
from asc_server.health import Health
from asc_server.listening import SERVER_OPTIONS, check_free, listen, resolve, serving_metrics
from asc_server.logs import log
from asc_server.monitor import Monitor
from asc_server.security import Security
from asc_server.service import GET, SEARCH, SEARCH_BATCH, SERVICE, SearchService
from asc_server.settings import Settings

OPTIONS = (
    *SERVER_OPTIONS,
    ("grpc.max_receive_message_length", MAX_REQUEST_BYTES),
    # By default, gRPC would hang up on the SDK for pinging more than once in five minutes.
    ("grpc.http2.min_ping_interval_without_data_ms", 5000),
)
# Threads for health checks, Describe and refusals, which must never wait behind a search.
OTHER_THREADS = 4
# With this many such calls waiting, gRPC itself refuses more, without using a thread.
OTHER_CALLS = 256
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

        server, queue = stack.enter_context(_server(generations, settings.queue, security, monitor))
        health.add_to(server)
        address = listen(server, ip, settings.port, security.credentials)
        health.set_ready(True)
        server.start()
        seconds = round(monotonic() - start, 3)
        log(logging.INFO, "ready", shard=shard, address=address, seconds=seconds, **served)
        try:
            yield address
        finally:
            log(logging.INFO, "draining", shard=shard)
            health.set_ready(False)
            _drain(server, queue)
    log(logging.INFO, "stopped", shard=shard)


def _drain(server: grpc.Server, queue: SearchQueue) -> None:
    """Waits for the searches under way, but not for other calls: a health watch never ends."""
    stopped = server.stop(DRAIN_SECONDS)
    while not stopped.wait(0.1) and queue.calls:
        pass
    server.stop(LAST_REPLIES_SECONDS).wait()


@contextmanager
def _server(
    generations: Generations, queue_limit: int, security: Security, monitor: Monitor
) -> Iterator[tuple[grpc.Server, SearchQueue]]:
    with (
        SearchQueue(queue_limit) as queue,
        ThreadPoolExecutor(OTHER_THREADS, "other") as others,
        ThreadPoolExecutor(OTHER_THREADS, "reflection") as reflections,
    ):
        monitor.queue_limit.set(queue_limit)
        monitor.queue_depth.set_function(lambda: len(queue.calls))
        server = grpc.server(
            others,
            interceptors=[Gate(security, queue, monitor)],
            options=OPTIONS,
            maximum_concurrent_rpcs=queue_limit + OTHER_CALLS,
        )
        _add_search_service(server, SearchService(generations, monitor), queue)
        _add_reflection(server, reflections)
        yield server, queue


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


def _add_search_service(
    server: grpc.Server, service: SearchService, searches: ThreadPoolExecutor
) -> None:
    """Replaces the generated function, which expects messages where our methods return bytes."""
    unary = grpc.unary_unary_rpc_method_handler
    handlers: dict[str, grpc.RpcMethodHandler[Any, Any]] = {
        SEARCH: unary(_run_in(searches, service.search), pb.SearchRequest.FromString),
        SEARCH_BATCH: unary(
            _run_in(searches, service.search_batch), pb.SearchBatchRequest.FromString
        ),
        GET: unary(_run_in(searches, service.get), pb.GetRequest.FromString),
        "Describe": unary(service.describe, pb.DescribeRequest.FromString),
    }
    server.add_registered_method_handlers(SERVICE, handlers)


def _add_reflection(server: grpc.Server, threads: ThreadPoolExecutor) -> None:
    """Each open reflection stream holds a thread, so they get a pool apart from health checks."""
    servicer: Any = reflection.ReflectionServicer(
        [SERVICE, HEALTH_SERVICE, reflection.SERVICE_NAME]
    )
    servicer.ServerReflectionInfo = _run_in(threads, servicer.ServerReflectionInfo)
    add_ServerReflectionServicer_to_server(servicer, server)  # type: ignore[no-untyped-call]


def _run_in(pool: ThreadPoolExecutor, handler: Callable[..., object]) -> Callable[..., object]:
    pooled = partial(handler)
    pooled.experimental_thread_pool = pool  # type: ignore[attr-defined]
    return pooled
