"""Resolves daemons' addresses, and opens gRPC channels that are safe for the token."""

import socket
import ssl
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from ipaddress import ip_address
from pathlib import Path
from typing import NamedTuple

import grpc

from asc_client.connection import File, Tls
from asc_contract.errors import AuthenticationError, TopologyError
from asc_protos import TOKEN_KEY, TOKEN_PREFIX
from asc_protos.handshake import certificate_fault
from asc_protos.keepalive import KEEPALIVE_OPTIONS

CHANNEL_OPTIONS = (
    # Batches are split to fit the usual limit, but one query's answer cannot be.
    ("grpc.max_receive_message_length", -1),
    # With gRPC's defaults, a daemon that comes back stays unused for up to two minutes.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 250),
    ("grpc.min_reconnect_backoff_ms", 2000),  # despite its name, the time allowed for connecting
    # Without pings, a connection that a network partition has cut lasts as long as TCP retries.
    *KEEPALIVE_OPTIONS,
    ("grpc.use_local_subchannel_pool", 1),
    # Queries must not leave through a web proxy that the environment happens to name.
    ("grpc.enable_http_proxy", 0),
)


class Name(NamedTuple):
    host: str
    port: int

    @staticmethod
    def parse(address: str) -> "Name":
        host, _, port = address.rpartition(":")
        if not (host and port.isdecimal() and int(port) < 1 << 16 and "/" not in host):
            raise TopologyError(f"a daemon's address must be host:port, not {address!r}")
        return Name(host.strip("[]"), int(port))

    @property
    def is_fixed(self) -> bool:
        """Whether the host is an IP address or localhost, so that DNS need not be watched."""
        with suppress(ValueError):
            return bool(ip_address(self.host))
        return self.host == "localhost"

    def resolve(self) -> list["Endpoint"]:
        """Raises OSError or UnicodeError."""
        found = socket.getaddrinfo(self.host, self.port, type=socket.SOCK_STREAM)
        return [Endpoint(self, ip) for ip in dict.fromkeys(str(entry[0]) for *_, entry in found)]

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class Endpoint(NamedTuple):
    """One of a name's addresses."""

    name: Name
    ip: str

    @property
    def target(self) -> str:
        return str(Name(self.ip, self.name.port))

    def __str__(self) -> str:
        return self.target if self.ip == self.name.host else f"{self.name} ({self.ip})"


class Dialler:
    def __init__(self, tls: Tls | None, token: str | None, write_token: str | None = None) -> None:
        self._tls = tls
        self._credentials = _credentials(tls) if tls else None
        self.metadata = _metadata(token)
        self.write_metadata = _metadata(write_token) or self.metadata

    def dial(self, endpoint: Endpoint) -> Callable[[], grpc.aio.Channel]:
        """Returns what makes the channel, which must be called on the event loop.

        It dials the IP address that is checked for loopback, so DNS cannot swap it meanwhile.
        """
        if self._tls and self._credentials:
            authority = ("grpc.default_authority", self._tls.server_name or str(endpoint.name))
            options = (*CHANNEL_OPTIONS, authority)
            return partial(grpc.aio.secure_channel, endpoint.target, self._credentials, options)
        if self.write_metadata and not ip_address(endpoint.ip).is_loopback:
            raise AuthenticationError(
                f"a token is not sent in clear beyond loopback, as to {endpoint}; use TLS"
            )
        return partial(grpc.aio.insecure_channel, endpoint.target, CHANNEL_OPTIONS)


def _credentials(tls: Tls) -> grpc.ChannelCredentials:
    if (tls.cert is None) != (tls.key is None):
        raise AuthenticationError("mutual TLS needs both a certificate and its key")
    ca, key, cert = _read("ca", tls.ca), _read("key", tls.key), _read("cert", tls.cert)
    try:
        if tls.cert and tls.key:  # gRPC would report a bad pair as an unreachable daemon
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_cert_chain(tls.cert, tls.key, "")
    except ssl.SSLError:
        raise AuthenticationError("the TLS cert and key are not an unencrypted pair") from None
    if key and cert and (fault := certificate_fault(key, cert)):
        raise AuthenticationError(f"the TLS cert, {tls.cert}, {fault}")
    if ca and b"CERTIFICATE-----" not in ca:
        raise AuthenticationError(f"the TLS ca, {tls.ca}, holds no certificate")
    return grpc.ssl_channel_credentials(ca, key, cert)


def _read(field: str, file: File | None) -> bytes | None:
    """Messages leave the value out, as it may be the key itself in place of its path."""
    if file is None:
        return None
    try:
        content = Path(file).read_bytes()
    except (OSError, TypeError, ValueError) as error:
        cause = getattr(error, "strerror", "not a path")
        raise AuthenticationError(f"cannot read the file of the TLS {field}: {cause}") from None
    if b"-----BEGIN" not in content:  # gRPC would use the public roots
        raise AuthenticationError(f"the TLS {field}, {file}, is not a PEM file")
    return content


def _metadata(token: str | None) -> tuple[tuple[str, str]] | None:
    return None if token is None else ((TOKEN_KEY, TOKEN_PREFIX + _checked(token)),)


def _checked(token: str) -> str:
    """Checked here because gRPC's own error message would quote the token."""
    token = token.strip() if isinstance(token, str) else ""
    if not (token and token.isascii() and token.isprintable()):
        raise AuthenticationError("a token must be one line of printable ASCII")
    return token
