"""Who may call a daemon, and where it may listen."""

import hmac
import os
import ssl
from collections.abc import Iterable
from hashlib import sha256
from ipaddress import ip_address
from pathlib import Path

import grpc

from asc_protos import TOKEN_KEY, TOKEN_PREFIX
from asc_protos.handshake import certificate_fault
from asc_server.settings import ServeError, Settings

TOKEN_VARIABLE = "ASC_TOKEN"


class Security:
    """Reads every secret at once, so that a mistake stops the daemon before it loads anything."""

    def __init__(self, settings: Settings, ip: str) -> None:
        self.credentials = _credentials(settings)
        # Comparing digests, which all have one length, does not reveal a token's length.
        self._digests = [_digest(token) for token in _tokens(settings)]
        authenticates = self._digests or settings.tls_client_ca
        if not (settings.insecure or ip_address(ip).is_loopback):
            lacking = [] if self.credentials else ["TLS (--tls-cert and --tls-key)"]
            if not authenticates:
                lacking.append(f"a token (--token-file or {TOKEN_VARIABLE}) or --tls-client-ca")
            if lacking:
                raise ServeError(
                    f"{settings.host} is beyond loopback, which needs {', and '.join(lacking)}; "
                    "or pass --insecure"
                )

    def admits(self, metadata: Iterable[tuple[str, str | bytes]]) -> bool:
        if not self._digests:
            return True
        value = next((str(value) for key, value in metadata if key == TOKEN_KEY), "")
        scheme, token = value[: len(TOKEN_PREFIX)], value[len(TOKEN_PREFIX) :]
        given = _digest(token)
        matches = [hmac.compare_digest(given, digest) for digest in self._digests]
        return scheme.lower() == TOKEN_PREFIX.lower() and any(matches)


def _digest(token: str) -> bytes:
    return sha256(token.encode(errors="replace")).digest()


def listed_tokens(text: str) -> list[str]:
    """A token a line, so that an old and a new token can overlap. # starts a comment line."""
    return [line for line in map(str.strip, text.splitlines()) if line and line[0] != "#"]


def _tokens(settings: Settings) -> list[str]:
    if settings.token_file is not None:
        source = settings.token_file
        text = _read("--token-file", source).decode("utf-8-sig", "replace")
    elif TOKEN_VARIABLE in os.environ:
        source, text = TOKEN_VARIABLE, os.environ[TOKEN_VARIABLE]
    else:
        return []
    tokens = listed_tokens(text)
    if not tokens:
        raise ServeError(f"{source} holds no token")
    if not all(token.isascii() and token.isprintable() and " " not in token for token in tokens):
        raise ServeError(f"{source} must hold a token a line, in printable ASCII without spaces")
    return tokens


def _credentials(settings: Settings) -> grpc.ServerCredentials | None:
    cert, key, client_ca = settings.tls_cert, settings.tls_key, settings.tls_client_ca
    if cert is None and key is None and client_ca is None:
        return None
    if cert is None or key is None:
        raise ServeError("TLS needs both --tls-cert and --tls-key")
    pair = _read("--tls-key", key), _read("--tls-cert", cert)
    roots = None if client_ca is None else _read("--tls-client-ca", client_ca)
    # gRPC would report any of these faults as a port that it cannot bind.
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(cert, key, password="")
    except ssl.SSLError as error:
        raise ServeError(
            f"{cert} and {key} are not a PEM certificate and its unencrypted key: {error.strerror}"
        ) from error
    if client_ca is not None:
        _check_authorities(client_ca)
    if fault := certificate_fault(*pair):
        raise ServeError(f"no client could connect: the certificate {cert} {fault}")
    return grpc.ssl_server_credentials([pair], roots, require_client_auth=roots is not None)


def _check_authorities(file: str) -> None:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_verify_locations(file)
        count = context.cert_store_stats()["x509"]  # a revocation list alone loads without error
    except ssl.SSLError:
        count = 0
    if not count:
        raise ServeError(f"{file} holds no PEM certificate")


def _read(option: str, file: str) -> bytes:
    """The message leaves the value out, as it may be the secret itself in place of its path."""
    try:
        return Path(file).read_bytes()
    except OSError as error:
        raise ServeError(f"cannot read the file of {option}: {error.strerror}") from None
