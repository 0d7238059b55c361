"""The generations of its shard that a daemon holds: the latest, and those still in use."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from math import inf
from threading import Event, Thread
from time import monotonic
from weakref import WeakSet

import msgspec

from asc_core import CorruptIndexError, Follower, Manifest, Shard, StorageError
from asc_protos.v1 import search_pb2 as pb
from asc_server.logs import log
from asc_server.memory import return_freed_memory
from asc_server.monitor import Monitor
from asc_server.settings import Settings

# Clients name their generation every second, even when idle.
UNUSED_SECONDS = 10.0
MOST_HELD = 32
MOST_WISHES = 8
RETRY_SECONDS = 30.0  # for an earlier generation that would not open
LEAST_PAUSE = 0.05  # between two looks at the place, however much clients wish


class Generation:
    def __init__(self, shard: Shard) -> None:
        manifest, schema = shard.manifest, shard.manifest.schema
        self.shard, self.id, self.number = shard, manifest.generation_id, manifest.generation
        self.segments = sum(shape.segments for shape in manifest.shapes(shard.number))
        self.used_at = self.replaced_at = -inf
        self.description = pb.Generation(
            id=self.id,
            number=self.number,
            index_id=manifest.index_id,
            lineage=manifest.origin.lineage,
            kind=schema.kind,
            documents=manifest.documents,
            clusters=sum(shape.clusters for shape in manifest.shapes()),
            segments=sum(shape.segments for shape in manifest.shapes()),
            shard_documents=manifest.shard(shard.number).documents,
            pruning=str(schema.pruning or ""),
            analysis=msgspec.to_builtins(schema.analysis),
            query_model=msgspec.to_builtins(schema.query_model),
            stores_fields=schema.store_fields,
        )


class Generations:
    """One thread loads and drops them. It replaces `held` whole, so readers need no lock."""

    def __init__(self, place: str, shard: int, settings: Settings, monitor: Monitor) -> None:
        self.shard, self._settings = shard, settings
        # A private copy is warm for good, and nothing that befalls the files can reach it.
        self._follower = Follower(place, [shard], True, settings.prepare)
        self._wishes: set[str] = set()
        self._failed_at: dict[str, float] = {}
        self._woken, self._last_complaint = Event(), ""
        self.held = [Generation(self._open_last_good())]  # the latest last
        self._in_memory = WeakSet(self.held)  # a call under way can keep one that is dropped
        self._tidied_for: set[str] = set()
        self.shard_count = len(self.latest.shard.manifest.shards)
        monitor.generation.set_function(lambda: self.latest.number)
        monitor.generations_held.set_function(lambda: len(self.held))
        monitor.generation_in_use.set_function(self._oldest_in_use)
        monitor.generation_lag.set_function(self._lag)

    @property
    def latest(self) -> Generation:
        return self.held[-1]

    def named(self, id_: str) -> Generation | None:
        """The latest, if the id is empty. One that is not held is fetched, if it still can be."""
        for generation in reversed(self.held):
            if id_ in (generation.id, ""):
                generation.used_at = monotonic()
                return generation
        if len(self._wishes) < MOST_WISHES and len(id_) < 64:
            self._wishes.add(id_)
            self._woken.set()
        return None

    @contextmanager
    def following(self) -> Iterator[None]:
        stopped = Event()

        def follow() -> None:
            while not stopped.wait(LEAST_PAUSE):
                self._woken.wait(self._settings.poll)
                self._woken.clear()
                for step in (self._take_news, self._grant_wishes, self._drop_unused, self._tidy):
                    try:
                        if not stopped.is_set():
                            step()
                    except Exception as error:  # whatever it is, the next one may load
                        self._complain(error)

        Thread(target=follow, name="follower", daemon=True).start()
        try:
            yield
        finally:
            stopped.set()
            self._woken.set()

    def _open_last_good(self) -> Shard:
        try:
            return self._follower.open_current()[0]
        except CorruptIndexError as error:
            for name in self._follower.place.retired():
                with suppress(StorageError):
                    if manifest := self._follower.place.manifest(name):
                        (shard,) = self._follower.open(manifest)
                        self._complain(error)
                        return shard
            raise

    def _take_news(self) -> None:
        if not self._follower.has_news():
            return
        (shard,) = self._follower.open_current(self._check_shard_count)
        if (id_ := shard.manifest.generation_id) != self.latest.id:
            generation = Generation(shard)
            self.latest.replaced_at = monotonic()
            self.held = [*(each for each in self.held if each.id != id_), generation]
            log(logging.INFO, "generation", shard=self.shard, generation=id_)

    def _grant_wishes(self) -> None:
        """Daemons look at different moments, so in a stream of commits each skips other ones."""
        now, wishes = monotonic(), self._wishes.copy()
        self._wishes -= wishes
        self._failed_at = {
            id_: at for id_, at in self._failed_at.items() if now < at + RETRY_SECONDS
        }
        for id_ in wishes - {each.id for each in self.held} - self._failed_at.keys():
            manifest = self._follower.place.generation(id_)
            if manifest and manifest != self._follower.published:
                self._failed_at[id_] = now
                self._check_shard_count(manifest)
                wished = Generation(self._follower.open(manifest)[0])
                del self._failed_at[id_]
                wished.used_at = monotonic()
                *earlier, latest = self.held
                place = sum(each.number < wished.number for each in earlier)
                self.held = [*earlier[:place], wished, *earlier[place:], latest]

    def _drop_unused(self) -> None:
        now, (*earlier, latest) = monotonic(), self.held
        kept = [each for each in earlier if now < each.used_at + UNUSED_SECONDS]
        previous = max(earlier, key=lambda each: each.replaced_at, default=None)
        if previous and now < previous.replaced_at + self._settings.grace:
            kept.append(previous)
        kept = sorted(kept, key=lambda each: -each.used_at)[: MOST_HELD - 1]
        self.held = [*(each for each in earlier if each in kept), latest]

    def _tidy(self) -> None:
        """Opening a generation frees much memory, and so does the end of one."""
        self._in_memory.update(self.held)
        if (ids := {each.id for each in self._in_memory}) != self._tidied_for:
            self._tidied_for = ids
            return_freed_memory()

    def _check_shard_count(self, manifest: Manifest) -> None:
        if len(manifest.shards) != self.shard_count:
            raise StorageError(
                f"generation {manifest.generation} has {len(manifest.shards)} shards, not "
                f"{self.shard_count}; it needs a deployment of its own"
            )

    def _oldest_in_use(self) -> int:
        held, since = self.held, monotonic() - UNUSED_SECONDS
        return next((each for each in held if each.used_at > since), held[-1]).number

    def _lag(self) -> int:
        """At least 1 while what is published, or may be, is not in service."""
        published, is_stuck = self._follower.published, self._follower.is_stuck
        return max(int(is_stuck), published.generation - self.latest.number if published else 0)

    def _complain(self, error: Exception) -> None:
        if (complaint := str(error) or type(error).__name__) != self._last_complaint:
            self._last_complaint = complaint
            log(logging.ERROR, "generation refused", shard=self.shard, error=complaint)
