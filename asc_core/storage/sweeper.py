"""Removes old files under a stream of commits, without listing them or reading their manifests."""

from collections import OrderedDict
from math import inf
from time import monotonic

from asc_core.storage.manifest import Manifest
from asc_core.storage.place import Place, retired_name


class Sweeper:
    """Learns from one full sweep which files are left, and then follows this writer's commits."""

    def __init__(self, place: Place, grace: float) -> None:
        self._place, self._grace = place, grace
        self._expiries = OrderedDict[str, float]()  # by file, the earliest first
        self._followed: Manifest | None = None  # the generation that they are right for

    @property
    def is_idle(self) -> bool:
        """Whether it knows that no file has expired."""
        return bool(self._followed) and not self._is_due(monotonic())

    def after_commit(self, earlier: Manifest, current: Manifest) -> None:
        followed, self._followed, now = self._followed, None, monotonic()
        if followed != earlier:
            self.sweep_fully(current)
            return
        before, after = ({file.name for file in each.files} for each in (earlier, current))
        for name in after - before:  # the same content can come back
            self._expiries.pop(name, None)
        for name in (retired_name(earlier.generation_id), *(before - after)):
            self._expiries[name] = now + self._grace
        expired = []
        while self._is_due(now):
            expired.append(self._expiries.popitem(last=False)[0])
        self._place.delete_all(expired)
        self._followed = current

    def sweep_fully(self, current: Manifest) -> None:
        if (seconds_left := self._place.sweep(current, self._grace)) is not None:
            now, by_time = monotonic(), sorted(seconds_left.items(), key=lambda each: each[1])
            self._expiries = OrderedDict((name, now + seconds) for name, seconds in by_time)
            self._followed = current

    def _is_due(self, now: float) -> bool:
        return next(iter(self._expiries.values()), inf) <= now
