"""Opens a client's transport, in whichever process and working directory the client is used.

Each kind of transport is slow to import, so only the one in use is imported.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Lock
from types import ModuleType
from typing import Any, Self

import msgspec
from msgspec.structs import replace

from asc_client import forks
from asc_client.transport import Transport
from asc_contract.errors import AscError, AuthenticationError, IndexOpenError
from asc_contract.options import checked_count

File = str | os.PathLike[str]
Opener = Callable[[], Transport]

FORK_SUPPORT = "GRPC_ENABLE_FORK_SUPPORT"
_changing_environment = Lock()


class Tls(msgspec.Struct, frozen=True, kw_only=True):
    """How a client verifies its daemons, and proves itself to them. Each file is PEM."""

    ca: File | None = None  # who signs the daemons' certificates; by default, the public roots
    cert: File | None = None  # the client's own certificate and key, for mutual TLS
    key: File | None = None
    server_name: str | None = None  # what certificates must name; by default, each address's host


class Connection:
    """Opens the transport when it is first needed, and again in each forked child.

    A copy or a pickle takes the opener and leaves the transport behind.
    """

    def __init__(self, opener: Opener, is_closed: bool = False) -> None:
        self.opener, self.is_closed = opener, is_closed
        self._transport: Transport | None = None
        self._pid: int | None = None  # the process that opened the transport
        # A lock for each process, as a child may inherit its parent's lock while that is held.
        self._locks: dict[int, Lock] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Connection, (self.opener, self.is_closed)

    def current(self) -> Transport | None:
        """The transport, if this process has opened it."""
        # A fork hook would miss the servers that fork from C, such as uWSGI.
        return self._transport if self._pid == os.getpid() else None

    def open(self) -> Transport:
        with self._locks.setdefault(os.getpid(), Lock()):
            transport = self.current()
            if not (transport or self.is_closed):
                inherited = self._transport
                transport = inherited.for_child() if inherited else self.opener()
                self._transport, self._pid = transport, os.getpid()
                if self.is_closed:  # another thread closed it in the meantime
                    transport.close()
            if not transport or self.is_closed:
                raise AscError("the client is closed")
            return transport

    def close(self) -> None:
        """An inherited transport is left alone: its connections are the parent's."""
        self.is_closed = True
        if transport := self.current():
            transport.close()


def import_embedded(purpose: str, refusal: type[AscError]) -> ModuleType:
    """Imports `asc_client.embedded`, which needs the core. The SDK may be installed without it."""
    try:
        from asc_client import embedded
    except ModuleNotFoundError as error:
        raise refusal(
            f"{purpose} needs all of ASC, but only its SDK seems to be installed ({error}). In a "
            "clone of ASC, run `pip uninstall asc-client` and then `pip install .`"
        ) from error
    return embedded


class EmbeddedOpener:
    def __init__(self, place: str | os.PathLike[str]) -> None:
        path = os.fspath(place).removeprefix("file://")
        self._place = path if "://" in path else str(Path(path).absolute())

    def __call__(self) -> Transport:
        with forks.postponed(forks.IMPORTING):
            embedded = import_embedded("opening an index in this process", IndexOpenError)
        transport: Transport = embedded.EmbeddedTransport(self._place)
        return transport

    def __str__(self) -> str:
        return self._place


class RemoteOpener:
    def __init__(
        self,
        addresses: str | Iterable[str],
        timeout: float,
        allow_partial: bool,
        tls: Tls | bool | None,
        token: str | None,
        write_token: str | None,
        pickle_token: bool,
        concurrency: int,
    ) -> None:
        if not isinstance(tls, Tls | bool | None):
            raise AuthenticationError(f"tls must be True or a Tls, not a {type(tls).__name__}")
        listed = addresses.split(",") if isinstance(addresses, str) else addresses
        self._addresses = list(filter(None, (str(address).strip() for address in listed)))
        self._timeout, self._allow_partial = timeout, allow_partial
        self._concurrency = checked_count("concurrency", concurrency)
        self._tls = _with_absolute_paths(Tls() if tls is True else tls) if tls else None
        self._tokens, self._pickle_token = (token, write_token), pickle_token
        self._lacks_token = False

    def __call__(self) -> Transport:
        if self._lacks_token:
            raise AuthenticationError(
                "this client was pickled without its token. Connect again in this process or, "
                "if its pickles stay private, make it with connect(..., pickle_token=True)"
            )
        with forks.postponed(forks.IMPORTING), _without_grpc_fork_handlers():
            from asc_client.remote.dialler import Dialler
            from asc_client.remote.pool import Pool
            from asc_client.remote.process import claim_grpc
            from asc_client.remote.transport import RemoteTransport

            claim_grpc()
        dialler = Dialler(self._tls, *self._tokens)
        pool = Pool(self._addresses, dialler, self._timeout, self._allow_partial)
        return RemoteTransport(pool, self._concurrency)

    def __getstate__(self) -> dict[str, Any]:
        if self._tokens == (None, None) or self._pickle_token:
            return vars(self)
        return vars(self) | {"_tokens": (None, None), "_lacks_token": True}

    def __deepcopy__(self, _: object) -> Self:
        """A copy stays in this process, so it keeps the token. The settings never change."""
        return self

    def __str__(self) -> str:
        return ",".join(self._addresses)


@contextmanager
def _without_grpc_fork_handlers() -> Iterator[None]:
    """They can crash a forked child that never uses gRPC.

    Some versions read the variable as they are imported, and others as they start. None reads it
    again, so other programs that this one starts need not inherit it.
    """
    with _changing_environment:
        is_chosen = FORK_SUPPORT in os.environ
        os.environ.setdefault(FORK_SUPPORT, "0")
        try:
            yield
        finally:
            if not is_chosen:
                os.environ.pop(FORK_SUPPORT, None)


def _with_absolute_paths(tls: Tls) -> Tls:
    """A value that is not a path is left as it is, for the dialler to refuse."""
    files = {"ca": tls.ca, "cert": tls.cert, "key": tls.key}
    paths = {name: file for name, file in files.items() if isinstance(file, str | os.PathLike)}
    return replace(tls, **{name: Path(path).absolute() for name, path in paths.items()})
