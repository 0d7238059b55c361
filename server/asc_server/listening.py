"""A daemon's ports."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager

import grpc
from prometheus_client import CollectorRegistry, start_http_server

from asc_protos.keepalive import KEEPALIVE_OPTIONS
from asc_server.settings import ServeError

SERVER_OPTIONS = (
    # gRPC's default would let two daemons share a port, each getting some of the calls.
    ("grpc.so_reuseport", 0),
    # By default, a client that has vanished would keep its connection and its calls for two hours.
    *KEEPALIVE_OPTIONS,
)


def resolve(host: str) -> str:
    """One address, which is then both judged and bound. gRPC would settle for some of a name's."""
    with _blaming(host):
        return str(socket.getaddrinfo(host.strip("[]"), 0, type=socket.SOCK_STREAM)[0][4][0])


def check_free(ip: str, port: int) -> None:
    """gRPC would hide the cause, and only once the shard has been loaded."""
    with _blaming(_address(ip, port)):
        family = socket.AF_INET6 if ":" in ip else socket.AF_INET
        socket.create_server((ip, port), family=family).close()


def listen(
    server: grpc.Server, ip: str, port: int, credentials: grpc.ServerCredentials | None = None
) -> str:
    """Returns the address."""
    check_free(ip, port)
    with _blaming(address := _address(ip, port)):
        if credentials:
            return _address(ip, server.add_secure_port(address, credentials))
        return _address(ip, server.add_insecure_port(address))


@contextmanager
def serving_metrics(registry: CollectorRegistry, ip: str, port: int) -> Iterator[str]:
    with _blaming(_address(ip, port)):
        server, _ = start_http_server(port, ip, registry)
    with server:
        try:
            yield _address(ip, server.server_port)
        finally:
            server.shutdown()


def _address(ip: str, port: int) -> str:
    return f"[{ip}]:{port}" if ":" in ip else f"{ip}:{port}"


@contextmanager
def _blaming(place: str) -> Iterator[None]:
    try:
        yield
    except (OSError, RuntimeError, UnicodeError) as error:
        raise ServeError(f"cannot listen on {place}: {error}") from error
