"""Who may call a server, and where it may listen."""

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

TOKEN_VARIABLE, WRITE_TOKEN_VARIABLE = "ASC_TOKEN", "ASC_WRITE_TOKEN"

Metadata = Iterable[tuple[str, str | bytes]]


class Security:
    """Reads every secret at once, so that a mistake stops a server before it loads anything.

    A server that `only_writes` needs no credential for readers, even beyond loopback.
    """

    def __init__(self, settings: Settings, ip: str, only_writes: bool = False) -> None:
        self.credentials = _credentials(settings)
        self._readers = _digests("--token-file", settings.token_file, TOKEN_VARIABLE)
        self._writers = _digests(
            "--write-token-file", settings.write_token_file, WRITE_TOKEN_VARIABLE
        )
        self._writer_names = frozenset(settings.write_cert_names)
        self.checks_readers = checks_readers = bool(self._readers or settings.tls_client_ca)
        self.checks_writers = checks_writers = bool(self._writers or self._writer_names)
        if not set(self._readers).isdisjoint(self._writers):
            raise ServeError("a token for writing must not be among the tokens for reading")
        if self._writer_names and not settings.tls_client_ca:
            raise ServeError("--write-cert-name needs --tls-client-ca, which signs that name")
        if settings.writable and checks_readers and not checks_writers:
            raise ServeError(
                "readers need a credential here, so writing needs one of its own: "
                f"--write-token-file, {WRITE_TOKEN_VARIABLE} or --write-cert-name"
            )
        if not (settings.insecure or ip_address(ip).is_loopback):
            lacking = [] if self.credentials else ["TLS (--tls-cert and --tls-key)"]
            if only_writes and not checks_writers:
                lacking.append(
                    f"a token (--write-token-file or {WRITE_TOKEN_VARIABLE}) or --write-cert-name"
                )
            elif not (only_writes or checks_readers):
                lacking.append(f"a token (--token-file or {TOKEN_VARIABLE}) or --tls-client-ca")
            if lacking:
                raise ServeError(
                    f"{settings.host} is beyond loopback, which needs {', and '.join(lacking)}; "
                    "or pass --insecure"
                )

    def admits(self, metadata: Metadata) -> bool:
        """Whether the caller may read. Whoever has a token for writing may."""
        return not self._readers or _bears_one_of(metadata, self._readers + self._writers)

    def admits_writer(self, metadata: Metadata, certificate_names: Iterable[str]) -> bool:
        return self.admits_writers_token(metadata) and self.admits_certificate(certificate_names)

    def admits_writers_token(self, metadata: Metadata) -> bool:
        """If writers are known by their certificates alone, they need whatever readers need."""
        return _bears_one_of(metadata, self._writers) if self._writers else self.admits(metadata)

    def admits_certificate(self, names: Iterable[str]) -> bool:
        """Whether one with these names, which TLS has verified, may write."""
        return not (self._writer_names and self._writer_names.isdisjoint(names))

    def is_readers_token(self, metadata: Metadata) -> bool:
        return _bears_one_of(metadata, self._readers)


def _bears_one_of(metadata: Metadata, digests: list[bytes]) -> bool:
    value = next((str(value) for key, value in metadata if key == TOKEN_KEY), "")
    scheme, given = value[: len(TOKEN_PREFIX)], _digest(value[len(TOKEN_PREFIX) :])
    matches = [hmac.compare_digest(given, digest) for digest in digests]
    return scheme.lower() == TOKEN_PREFIX.lower() and any(matches)


def _digest(token: str) -> bytes:
    """Comparing digests, which all have one length, does not reveal a token's length."""
    return sha256(token.encode(errors="replace")).digest()


def listed_tokens(text: str) -> list[str]:
    """A token a line, so that an old and a new token can overlap. # starts a comment line."""
    return [line for line in map(str.strip, text.splitlines()) if line and line[0] != "#"]


def _digests(option: str, file: str | None, variable: str) -> list[bytes]:
    if file is not None:
        source, text = file, _read(option, file).decode("utf-8-sig", "replace")
    elif variable in os.environ:
        source, text = variable, os.environ[variable]
    else:
        return []
    tokens = listed_tokens(text)
    if not tokens:
        raise ServeError(f"{source} holds no token")
    if not all(token.isascii() and token.isprintable() and " " not in token for token in tokens):
        raise ServeError(f"{source} must hold a token a line, in printable ASCII without spaces")
    return list(map(_digest, tokens))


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
