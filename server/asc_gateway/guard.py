"""Who may read and who may write, and which web pages may not ask at all."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from ipaddress import ip_address
from urllib.parse import urlsplit

from asc_gateway.failures import Code, HttpError
from asc_protos import TOKEN_KEY
from asc_server.security import WRITE_TOKEN_VARIABLE, Security
from asc_server.settings import Settings

Headers = dict[bytes, bytes]

ANY_HOST = "*"
OWN_SITE = (b"same-origin", b"none")  # "none" is an address that the user typed
WRITE_CREDENTIALS = f"--write-token-file, {WRITE_TOKEN_VARIABLE} or --write-cert-name"


class Guard:
    """`write_refusal` says why the gateway takes no writes from anyone, if it takes none."""

    def __init__(
        self,
        security: Security,
        settings: Settings,
        ip: str,
        allowed_hosts: Sequence[str],
        holds_credentials: bool,
    ) -> None:
        self._security, self._is_loopback = security, ip_address(ip).is_loopback
        self._proxies = {_name_in(host) for host in allowed_hosts} - {ANY_HOST, ""}
        self._names = self._proxies | {"localhost", settings.host.lower()}
        # A name that is rebound to this machine cannot pass TLS, so there any name will do.
        has_any_name = ANY_HOST in allowed_hosts or bool(settings.tls_cert and not allowed_hosts)
        self._is_own_host: Callable[[bytes], bool] = (
            (lambda _: True) if has_any_name else lru_cache(64)(self._names_this_gateway)
        )
        self.write_refusal = None
        if not settings.writable:
            self.write_refusal = "this gateway was started without --writable"
        # The writer sees the gateway's credential and not the caller's, so the check is here.
        elif (holds_credentials or security.checks_readers) and not security.checks_writers:
            self.write_refusal = (
                f"this gateway has credentials, but none for its writers: {WRITE_CREDENTIALS}"
            )

    def check_host(self, headers: Headers) -> None:
        """Stops DNS rebinding, in which a site points its own name at this machine."""
        if not self._is_own_host(headers.get(b"host", b"")):
            message = "this gateway does not answer to that name; it would with --allow-host"
            raise HttpError(Code.WRONG_HOST, message, "Host")

    def check_site(self, headers: Headers) -> None:
        """Only browsers send these two headers, and a page cannot forge them."""
        message = "a page from another site may not call this gateway"
        if (origin := headers.get(b"origin")) is not None:
            host = origin.partition(b"://")[2].lower()
            is_own = host and host == headers.get(b"host", b"").lower()
            if not (is_own or _name_in(host.decode("latin-1")) in self._proxies):
                raise HttpError(Code.FORBIDDEN, message, "Origin")
        if headers.get(b"sec-fetch-site", b"none") not in OWN_SITE:
            raise HttpError(Code.FORBIDDEN, message, "Sec-Fetch-Site")

    def check_reader(self, headers: Headers) -> None:
        if self._security.checks_readers and not self._security.admits(_metadata(headers)):
            raise _unauthenticated("a valid bearer token is needed")

    def check_writer(self, headers: Headers, certificate_names: Iterable[str]) -> None:
        self.check_reader(headers)
        if self.write_refusal:
            raise HttpError(Code.READ_ONLY, self.write_refusal)
        if self._security.admits_writer(_metadata(headers), certificate_names):
            return
        message = "writing needs a token or a certificate of its own"
        if self._security.checks_readers:
            raise HttpError(Code.FORBIDDEN, message, "Authorization")
        raise _unauthenticated(message)

    def _names_this_gateway(self, host: bytes) -> bool:
        name = _name_in(host.decode("latin-1"))
        try:
            return ip_address(name).is_loopback or not self._is_loopback or name in self._names
        except ValueError:
            return name in self._names


def _name_in(host: str) -> str:
    """Without the port, in lower case. It is empty if this is not a host."""
    try:
        parts = urlsplit(f"//{host}")
    except ValueError:
        return ""
    return (parts.hostname or "") if parts.netloc == host and "@" not in host else ""


def _metadata(headers: Headers) -> list[tuple[str, str]]:
    return [(TOKEN_KEY, headers.get(b"authorization", b"").decode("latin-1"))]


def _unauthenticated(message: str) -> HttpError:
    return HttpError(Code.UNAUTHENTICATED, message, "Authorization")
