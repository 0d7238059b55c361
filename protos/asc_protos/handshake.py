"""Tries a certificate in gRPC's own TLS handshake, for daemons and clients alike.

Python's ssl module accepts keys that gRPC's TLS library does not, such as Ed25519 and P-521. With
one of those, every connection would be closed with no reason given.
"""

import re
import socket
from concurrent.futures import ThreadPoolExecutor

import grpc

LOOPBACK = "127.0.0.1"
TIMEOUT_SECONDS = 5
CLIENT_OPTIONS = (("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1))
# How gRPC's client reports a server that gave up in the middle of the handshake.
SERVER_GAVE_UP = re.compile("socket closed|connection reset|handshake_failure", re.IGNORECASE)
UNUSABLE_KEY = (
    "has a kind of key that gRPC cannot use, such as Ed25519 or ECDSA P-521; "
    "have it issued for an RSA, ECDSA P-256 or ECDSA P-384 key"
)


def certificate_fault(key: bytes, chain: bytes) -> str | None:
    """Why no peer could accept this certificate, such as "has expired", or None.

    Only known faults count. Whether its names and its CA are the right ones is for the peer to
    judge, so the trial usually ends in a harmless complaint about the name.
    """
    if not _has_loopback():
        return None
    # The trial trusts the chain's first certificate itself, so it needs no CA. It leaves out the
    # intermediates, as a peer may hold better ones.
    leaf = b"".join(chain.partition(b"-----END CERTIFICATE-----")[:2]) + b"\n"
    # The trial's server offers no service, and it is gone when this function returns.
    with ThreadPoolExecutor(1) as threads:
        server = grpc.server(threads, options=[("grpc.so_reuseport", 0)])
        credentials = grpc.ssl_server_credentials([(key, leaf)])
        try:
            port = server.add_secure_port(f"{LOOPBACK}:0", credentials)
        except RuntimeError:
            return UNUSABLE_KEY
        server.start()
        try:
            outcome = _call(port, leaf)
        finally:
            server.stop(0).wait()
    if "certificate has expired" in outcome:
        return "has expired"
    return UNUSABLE_KEY if SERVER_GAVE_UP.search(outcome) else None


def _call(port: int, leaf: bytes) -> str:
    """Returns gRPC's error details. The call always fails, as the server has no methods."""
    credentials = grpc.ssl_channel_credentials(leaf)
    with grpc.secure_channel(f"{LOOPBACK}:{port}", credentials, CLIENT_OPTIONS) as channel:
        method: grpc.UnaryUnaryMultiCallable[bytes, bytes] = channel.unary_unary("/asc/Trial")
        return method.future(b"", TIMEOUT_SECONDS).details() or ""


def _has_loopback() -> bool:
    """gRPC raises the same error for a port that it cannot bind as for a key it cannot load."""
    try:
        socket.create_server((LOOPBACK, 0)).close()
    except OSError:
        return False
    return True
