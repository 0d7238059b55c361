"""TLS through Python's ssl module. `Security` has checked the files by the time these run."""

import ssl
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from asc_server.settings import ServeError

HANDSHAKE_FLIGHTS = 4  # TLS 1.2 needs three


def server_context(cert: str, key: str | None, client_ca: str | None) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    context.load_cert_chain(cert, key, password="")
    if client_ca is not None:
        context.verify_mode = ssl.CERT_REQUIRED
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # as gRPC trusts an intermediate
        context.load_verify_locations(client_ca)
    return context


def names_in(certificate: Mapping[str, Any], kinds: tuple[str, ...] | None = None) -> list[str]:
    """As in gRPC, the common name counts only in a certificate with no alternative names."""
    if alternatives := certificate.get("subjectAltName"):
        return [name for kind, name in alternatives if kinds is None or kind in kinds]
    subject = (pair for part in certificate.get("subject", ()) for pair in part)
    return [name for kind, name in subject if kind == "commonName"]


def host_name_in(cert: str, key: str | None) -> str:
    """A host that this certificate is valid for.

    The ssl module decodes only a peer's certificate, so this makes a handshake in memory.
    """
    trusting = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    trusting.check_hostname = False
    trusting.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    trusting.load_verify_locations(cert)
    to_client, to_server = ssl.MemoryBIO(), ssl.MemoryBIO()
    client = trusting.wrap_bio(to_client, to_server)
    server = server_context(cert, key, None).wrap_bio(to_server, to_client, server_side=True)
    for end in (client, server) * HANDSHAKE_FLIGHTS:
        with suppress(ssl.SSLWantReadError):
            end.do_handshake()
    if not (names := names_in(client.getpeercert() or {}, ("DNS", "IP Address"))):
        raise ServeError(f"the certificate {cert} names no host")
    return names[0].replace("*", "gateway")
