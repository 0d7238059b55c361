"""A daemon's ports."""

import logging
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import ThreadingHTTPServer
from threading import Thread

import grpc
from prometheus_client import CollectorRegistry, MetricsHandler

from asc_protos.keepalive import KEEPALIVE_OPTIONS
from asc_server.logs import log
from asc_server.settings import ServeError

# The first covers IPv4 and IPv6. The second stands in for it on a kernel without IPv6.
EVERY_ADDRESS, EVERY_IPV4_ADDRESS = "::", "0.0.0.0"
SERVER_OPTIONS = (
    # gRPC's default would let two daemons share a port, each getting some of the calls.
    ("grpc.so_reuseport", 0),
    # By default, a client that has vanished would keep its connection and its calls for two hours.
    *KEEPALIVE_OPTIONS,
)


def resolve(host: str) -> str:
    """Picks one IP address, so that the address checked for loopback is the one that is bound."""
    with _blaming(host):
        ip = str(socket.getaddrinfo(host.strip("[]"), 0, type=socket.SOCK_STREAM)[0][4][0])
    return EVERY_IPV4_ADDRESS if ip == EVERY_ADDRESS and not socket.has_dualstack_ipv6() else ip


def check_free(ip: str, port: int) -> None:
    """Fails early and with the cause. gRPC would fail after the shard has loaded, and give none."""
    bind(ip, port).close()


def listen(
    server: grpc.aio.Server, ip: str, port: int, credentials: grpc.ServerCredentials | None = None
) -> str:
    """Binds the server, and returns its address with the port that it got."""
    check_free(ip, port)
    with _blaming(address := address_of(ip, port)):
        if credentials:
            return address_of(ip, server.add_secure_port(address, credentials))
        return address_of(ip, server.add_insecure_port(address))


@contextmanager
def serving_metrics(registry: CollectorRegistry, ip: str, port: int) -> Iterator[str]:
    with _MetricsServer(bind(ip, port), registry) as server:
        Thread(target=server.serve_forever, name="metrics", daemon=True).start()
        try:
            yield address_of(ip, server.socket.getsockname()[1])
        finally:
            server.shutdown()


class _MetricsServer(ThreadingHTTPServer):
    """prometheus_client's own server would leave it to the system whether :: includes IPv4."""

    def __init__(self, listener: socket.socket, registry: CollectorRegistry) -> None:
        handler = MetricsHandler.factory(registry)
        super().__init__(listener.getsockname(), handler, bind_and_activate=False)
        self.socket.close()
        self.socket = listener

    def handle_error(self, request: object, client_address: object) -> None:
        """The default prints a traceback among the JSON logs whenever a scraper hangs up."""
        log(logging.DEBUG, "scrape failed", error=repr(sys.exception()))


def bind(ip: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in ip else socket.AF_INET
    with _blaming(address_of(ip, port)):
        return socket.create_server((ip, port), family=family, dualstack_ipv6=ip == EVERY_ADDRESS)


def address_of(ip: str, port: int) -> str:
    return f"[{ip}]:{port}" if ":" in ip else f"{ip}:{port}"


@contextmanager
def _blaming(address: str) -> Iterator[None]:
    try:
        yield
    except (OSError, RuntimeError, UnicodeError) as error:
        raise ServeError(f"cannot listen on {address}: {error}") from error
