"""How much the gateway takes on at once. Only the event loop uses it."""

from asc_gateway.failures import Code, HttpError
from asc_gateway.limits import MAX_HELD_BYTES


class Capacity:
    """As in a daemon, long calls leave a quarter of the queue to single searches."""

    def __init__(self, queue: int) -> None:
        self.queue, self._long_queue = queue, max(1, queue * 3 // 4)
        self.calls = self._long_calls = self._held_bytes = 0

    def enter(self, is_long: bool) -> None:
        if self.calls >= self.queue or (is_long and self._long_calls >= self._long_queue):
            raise HttpError(Code.OVERLOADED, "the gateway's queue is full")
        self.calls += 1
        self._long_calls += is_long

    def leave(self, is_long: bool) -> None:
        self.calls -= 1
        self._long_calls -= is_long

    def hold(self, size: int) -> None:
        """A body takes no place in the queue until it has arrived, so slow ones cannot fill it."""
        if self._held_bytes + size > MAX_HELD_BYTES:
            raise HttpError(Code.OVERLOADED, "the gateway is holding too many large requests")
        self._held_bytes += size

    def release(self, size: int) -> None:
        self._held_bytes -= size
