"""One gRPC server over one shard."""

import signal
import socket
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from queue import SimpleQueue

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from asc_core import Shard
from asc_protos.v1 import search_pb2, search_pb2_grpc
from asc_server.service import SearchService

SERVICE = search_pb2.DESCRIPTOR.services_by_name["SearchService"].full_name
# Searches take turns on the shard. The other threads pack messages and answer health checks.
THREADS = 8
DRAIN_SECONDS = 20


class ServeError(OSError):
    """A daemon cannot start, or has died."""


@contextmanager
def daemon(folder: Path, shard: int, host: str, port: int) -> Iterator[str]:
    """Serves a shard and yields its address. On leaving, it finishes the calls under way."""
    service = SearchService(Shard.open(folder, shard))
    with ThreadPoolExecutor(THREADS) as threads:
        # gRPC's default would let two daemons share a port, each getting some of the calls.
        server = grpc.server(threads, options=[("grpc.so_reuseport", 0)])
        checks = health.HealthServicer()
        checks.set(SERVICE, health_pb2.HealthCheckResponse.SERVING)
        search_pb2_grpc.add_SearchServiceServicer_to_server(service, server)
        health_pb2_grpc.add_HealthServicer_to_server(checks, server)
        reflection.enable_server_reflection(
            [SERVICE, health.SERVICE_NAME, reflection.SERVICE_NAME], server
        )
        address = _listen(server, host, port)
        server.start()
        try:
            yield address
        finally:
            checks.enter_graceful_shutdown()
            server.stop(DRAIN_SECONDS).wait()


def stop_requests() -> SimpleQueue[object]:
    """A queue that gets an item on Ctrl-C or SIGTERM. Unlike an Event, it is safe in a handler."""
    requests: SimpleQueue[object] = SimpleQueue()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: requests.put(None))
    return requests


def _listen(server: grpc.Server, host: str, port: int) -> str:
    """Binds once ourselves first: gRPC hides the cause, and settles for some of a name's hosts."""
    try:
        family, *_, place = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)[0]
        socket.create_server(place, family=family).close()
        ip = f"[{place[0]}]" if family == socket.AF_INET6 else place[0]
        return f"{ip}:{server.add_insecure_port(f'{ip}:{port}')}"
    except (OSError, RuntimeError) as error:
        raise ServeError(f"cannot listen on {host}:{port}: {error}") from error
