"""A fair semaphore, which limits a client's concurrent calls."""

from collections import deque
from threading import Lock


class Turns:
    """A semaphore that admits threads in the order that they came.

    With the standard one, a busy thread takes its turn straight back, and the others starve.
    """

    def __init__(self, at_once: int = 1) -> None:
        self._free, self._guard = at_once, Lock()
        self._waiting: deque[Lock] = deque()  # each waiter blocks on its own, until it is released

    def acquire(self, timeout: float | None = None) -> bool:
        with self._guard:
            if self._free:
                self._free -= 1
                return True
            ticket = Lock()
            ticket.acquire()
            self._waiting.append(ticket)
        is_admitted = False
        try:
            is_admitted = ticket.acquire(timeout=-1 if timeout is None else max(0, timeout))
        finally:
            if not is_admitted:
                self._give_up(ticket)
        return is_admitted

    def release(self, *_: object) -> None:
        with self._guard:
            if self._waiting:
                self._waiting.popleft().release()
            else:
                self._free += 1

    __enter__, __exit__ = acquire, release

    def _give_up(self, ticket: Lock) -> None:
        with self._guard:
            if ticket in self._waiting:
                self._waiting.remove(ticket)
                return
        self.release()  # its turn came just as it gave up, so pass that turn on
