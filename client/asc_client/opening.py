"""Openers: the settings from which a transport is made, in any process and working directory.

Each kind of transport is slow to import, so only the one in use is.
"""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

from msgspec.structs import replace

from asc_client import forks
from asc_client.checks import checked_count
from asc_client.security import Tls
from asc_client.transport import Transport
from asc_contract.errors import AuthenticationError

DEFAULT_TIMEOUT = 30.0
# So many calls fit well within a daemon's default queue.
DEFAULT_CONCURRENCY = 16


class Embedded:
    def __init__(self, place: str | os.PathLike[str]) -> None:
        path = os.fspath(place).removeprefix("file://")
        self._place = path if "://" in path else str(Path(path).absolute())

    def __call__(self) -> Transport:
        with forks.postponed(forks.IMPORTING):
            from asc_client.embedded import EmbeddedTransport

        return EmbeddedTransport(self._place)

    def __str__(self) -> str:
        return self._place


class Remote:
    def __init__(
        self,
        addresses: str | Iterable[str],
        timeout: float,
        allow_partial: bool,
        tls: Tls | bool | None,
        token: str | None,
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
        self._token, self._pickle_token, self._lacks_token = token, pickle_token, False

    def __call__(self) -> Transport:
        if self._lacks_token:
            raise AuthenticationError(
                "this client was pickled without its token. Connect again in this process or, "
                "if its pickles stay private, make it with connect(..., pickle_token=True)"
            )
        with forks.postponed(forks.IMPORTING):
            from asc_client.remote.dialler import Dialler
            from asc_client.remote.pool import Pool
            from asc_client.remote.transport import RemoteTransport, claim_grpc

        claim_grpc()
        dialler = Dialler(self._tls, self._token)
        pool = Pool(self._addresses, dialler, self._timeout, self._allow_partial)
        return RemoteTransport(pool, self._concurrency)

    def __getstate__(self) -> dict[str, Any]:
        if self._token is None or self._pickle_token:
            return vars(self)
        return vars(self) | {"_token": None, "_lacks_token": True}

    def __deepcopy__(self, _: object) -> Self:
        """A copy stays in this process, so it keeps the token. The settings never change."""
        return self

    def __str__(self) -> str:
        return ",".join(self._addresses)


def _with_absolute_paths(tls: Tls) -> Tls:
    """What is not a path is left for the dialler to refuse."""
    files = {"ca": tls.ca, "cert": tls.cert, "key": tls.key}
    paths = {name: file for name, file in files.items() if isinstance(file, str | os.PathLike)}
    return replace(tls, **{name: Path(path).absolute() for name, path in paths.items()})
