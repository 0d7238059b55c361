"""A cache for things that take much memory, and are seldom wanted for long."""

import weakref
from threading import Lock, Timer
from time import monotonic
from typing import Any, Generic, TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")


class Recent(Generic[Key, Value]):
    """Keeps the `most` values that were put last, each for `seconds`. Threads may share it.

    A timer drops them, so that an idle process frees its memory too. An empty cache has no timer.
    """

    def __init__(self, most: int, seconds: float) -> None:
        self._most, self._seconds = most, seconds
        self._entries: dict[Key, tuple[float, Value]] = {}  # with its expiry, the earliest first
        self._timer: Timer | None = None
        self._lock = Lock()

    def get(self, key: Key) -> Value | None:
        entry = self._entries.get(key)
        return entry[1] if entry else None

    def values(self) -> list[Value]:
        with self._lock:
            return [value for _, value in self._entries.values()]

    def put(self, key: Key, value: Value) -> None:
        """Putting a value again starts its time anew."""
        with self._lock:
            self._entries.pop(key, None)
            self._entries[key] = monotonic() + self._seconds, value
            if len(self._entries) > self._most:
                del self._entries[next(iter(self._entries))]
            if not self._timer:
                self._set_timer()

    def discard(self, key: Key) -> None:
        with self._lock:
            self._entries.pop(key, None)
            if not self._entries:
                self._cancel_timer()

    def clear(self) -> None:
        with self._lock:
            self._entries.clear()
            self._cancel_timer()

    def drop_expired(self) -> None:
        with self._lock:
            self._cancel_timer()
            now = monotonic()
            self._entries = {key: each for key, each in self._entries.items() if each[0] > now}
            if self._entries:
                self._set_timer()

    def _cancel_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def _set_timer(self) -> None:
        expiry, _ = next(iter(self._entries.values()))
        self._timer = Timer(expiry - monotonic(), _drop_expired, [weakref.ref(self)])
        self._timer.daemon = True
        self._timer.start()


def _drop_expired(reference: "weakref.ref[Recent[Any, Any]]") -> None:
    if cache := reference():
        cache.drop_expired()
