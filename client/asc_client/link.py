"""A client's hold on its transport, which belongs to one process."""

from collections.abc import Callable
from os import getpid
from threading import Lock
from typing import Any

from asc_client.transport import Transport
from asc_contract.errors import AscError

Opener = Callable[[], Transport]


class Link:
    """Opens the transport when it is first needed, and again in each forked child.

    A copy or a pickle takes the opener and leaves the transport behind.
    """

    def __init__(self, opener: Opener, is_closed: bool = False) -> None:
        self.opener, self.is_closed = opener, is_closed
        self._transport: Transport | None = None
        self._pid: int | None = None  # of the process that opened it
        # One for each process, as a child may inherit its parent's while it is held.
        self._locks: dict[int, Lock] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Link, (self.opener, self.is_closed)

    def current(self) -> Transport | None:
        """The transport, if this process has opened it."""
        # A fork hook would miss the servers that fork from C, such as uWSGI.
        return self._transport if self._pid == getpid() else None

    def open(self) -> Transport:
        with self._locks.setdefault(getpid(), Lock()):
            transport = self.current()
            if not (transport or self.is_closed):
                inherited = self._transport
                transport = inherited.for_child() if inherited else self.opener()
                self._transport, self._pid = transport, getpid()
                if self.is_closed:  # by another thread, in the meantime
                    transport.close()
            if not transport or self.is_closed:
                raise AscError("the client is closed")
            return transport

    def close(self) -> None:
        """An inherited transport is left alone: its connections are the parent's."""
        self.is_closed = True
        if transport := self.current():
            transport.close()
