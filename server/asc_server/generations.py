"""The generations of its shard that a daemon holds: the latest, and those still in use."""

import asyncio
import logging
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from math import inf
from threading import Event, Thread
from time import monotonic
from weakref import WeakSet

from asc_contract.errors import GenerationNotFoundError
from asc_contract.wire import write_generation, write_shard_size
from asc_core import CorruptIndexError, Follower, Manifest, Shard, StorageError
from asc_core.search.numbering import NUMBERED_SECONDS, find_generation, unopenable
from asc_core.storage.shard import shard_size
from asc_protos.v1 import search_pb2 as pb
from asc_server.logs import log
from asc_server.memory import return_freed_memory
from asc_server.monitor import Monitor
from asc_server.settings import Settings

# An earlier generation is dropped after this long unused. Idle clients name theirs every second.
UNUSED_SECONDS = 10.0
MOST_HELD = 32
# Under a stream of commits, a client that writes uses each generation for a moment. Only this many
# of those stay, so that they do not push out the ones that other clients will come back to.
MOST_PASSING = 6
POLLED_SECONDS = 3.0
MOST_REQUESTED = 8  # generations that clients have asked for and that wait to be loaded
RETRY_SECONDS = 30.0  # before trying again an earlier generation that failed to open
LEAST_PAUSE = 0.05  # seconds between polls, however often clients request a generation
TRIM_SECONDS = 1.0  # between returns of memory to the system, which take milliseconds


class Generation:
    def __init__(self, shard: Shard) -> None:
        manifest = shard.manifest
        self.shard, self.id, self.number = shard, manifest.generation_id, manifest.generation
        self.segments = sum(shape.segments for shape in manifest.shapes(shard.number))
        self.used_at = self.polled_at = self.replaced_at = -inf
        self.is_numbered = False  # whether a caller has asked for it by its number
        self.description = pb.Generation()
        write_shard_size(self.description, shard_size(manifest.shard(shard.number)))
        write_generation(self.description, manifest.topology())

    @property
    def expires_at(self) -> float:
        """One that was asked for by number stays longer, as a person may be reading its page."""
        return self.used_at + (NUMBERED_SECONDS if self.is_numbered else UNUSED_SECONDS)


class Generations:
    """One thread loads and drops generations. It replaces `held` whole, so readers need no lock."""

    def __init__(self, place: str, shard: int, settings: Settings, monitor: Monitor) -> None:
        self.shard, self._settings = shard, settings
        # The files are copied into memory, so they are never paged out or changed under a search.
        self._follower = Follower(place, [shard], True, settings.prepare)
        self._requested: set[str] = set()
        self._failed_at: dict[str, float] = {}
        self._woken, self._hurried, self._last_refusal = Event(), Event(), ""
        self._refreshes: deque[Future[None]] = deque()
        self.held = [Generation(self._open_last_good())]  # the latest last
        self._in_memory = WeakSet(self.held)  # a running call can keep a dropped one alive
        self._trimmed_for: set[str] = set()
        self._trimmed_at = -inf
        self.shard_count = len(self.latest.shard.manifest.shards)
        monitor.generation.set_function(lambda: self.latest.number)
        monitor.generations_held.set_function(lambda: len(self.held))
        monitor.generation_in_use.set_function(self._oldest_in_use)
        monitor.generation_lag.set_function(self._lag)

    @property
    def latest(self) -> Generation:
        return self.held[-1]

    def named(self, id_: str) -> Generation | None:
        """An empty id means the latest. Returns None, and requests a load, if it is not held."""
        for generation in reversed(self.held):
            if id_ in (generation.id, ""):
                generation.used_at = monotonic()
                return generation
        if len(self._requested) < MOST_REQUESTED and len(id_) < 64:
            self._requested.add(id_)
            self._woken.set()
        return None

    def look_up(self, number: int) -> pb.GenerationLookup:
        """Finds the generation with this number, and requests a load if it is not held."""
        follower = self._follower
        try:
            held = [each.shard.manifest for each in self.held]
            manifest = find_generation(follower.place, number, held)
        except GenerationNotFoundError as error:
            return pb.GenerationLookup(absence=str(error))
        if generation := self.named(id_ := manifest.generation_id):
            generation.is_numbered = True
        elif monotonic() < self._failed_at.get(id_, -inf) + RETRY_SECONDS or (
            follower.refused == manifest
        ):
            cause = f"a daemon of shard {self.shard} has refused it, and logged why"
            return pb.GenerationLookup(absence=str(unopenable(number, cause)))
        return pb.GenerationLookup(id=id_)

    async def refreshed(self) -> None:
        """Returns once the latest commit and the requested generations have been tried."""
        self._refreshes.append(done := Future[None]())
        self._hurried.set()
        self._woken.set()
        await asyncio.wrap_future(done)

    @contextmanager
    def following(self) -> Iterator[None]:
        stopped = Event()

        def take(*steps: Callable[[], None]) -> None:
            for step in steps:
                try:
                    if not stopped.is_set():
                        step()
                except Exception as error:  # keep following, as a later generation may load
                    self._log_refusal(error)

        def follow() -> None:
            while not stopped.is_set():
                self._hurried.wait(LEAST_PAUSE)
                self._woken.wait(self._settings.poll)
                self._hurried.clear()
                self._woken.clear()
                refreshes = [self._refreshes.popleft() for _ in range(len(self._refreshes))]
                take(self._load_latest, self._load_requested, self._drop_unused)
                for done in filter(Future.set_running_or_notify_cancel, refreshes):
                    done.set_result(None)
                take(self._trim_memory)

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
                        self._log_refusal(error)
                        return shard
            raise

    def _load_latest(self) -> None:
        if not self._follower.has_news():
            return
        (shard,) = self._follower.open_current(self._check_shard_count)
        if (id_ := shard.manifest.generation_id) != self.latest.id:
            generation = Generation(shard)
            self.latest.replaced_at = monotonic()
            self.held = [*(each for each in self.held if each.id != id_), generation]
            log(logging.INFO, "generation", shard=self.shard, generation=id_)

    def _load_requested(self) -> None:
        """Daemons poll at different times, so a client may need a generation that we skipped."""
        now, requested = monotonic(), self._requested.copy()
        self._requested -= requested
        self._failed_at = {
            id_: at for id_, at in self._failed_at.items() if now < at + RETRY_SECONDS
        }
        for id_ in requested - {each.id for each in self.held} - self._failed_at.keys():
            manifest = self._follower.place.generation(id_)
            if manifest and manifest != self._follower.published:
                try:
                    self._check_shard_count(manifest)
                    loaded = Generation(self._follower.open(manifest)[0])
                except Exception:
                    self._failed_at[id_] = now
                    raise
                loaded.used_at = monotonic()
                *earlier, latest = self.held
                position = sum(each.number < loaded.number for each in earlier)
                self.held = [*earlier[:position], loaded, *earlier[position:], latest]

    def _drop_unused(self) -> None:
        now, (*earlier, latest) = monotonic(), self.held
        by_use = sorted(earlier, key=lambda each: -each.used_at)
        used = [each for each in by_use if now < each.expires_at]
        kept = [each for each in used if each.is_numbered or now < each.polled_at + POLLED_SECONDS]
        previous = max(earlier, key=lambda each: each.replaced_at, default=None)
        if previous and now < previous.replaced_at + self._settings.grace:
            kept.append(previous)
        kept = list(dict.fromkeys([*kept, *used[:MOST_PASSING]]))[: MOST_HELD - 1]
        self.held = [*(each for each in earlier if each in kept), latest]

    def _trim_memory(self) -> None:
        """Opening or dropping a generation frees much memory, which this gives to the system."""
        self._in_memory.update(self.held)
        if (
            ids := {each.id for each in self._in_memory}
        ) != self._trimmed_for and monotonic() > self._trimmed_at + TRIM_SECONDS:
            self._trimmed_for, self._trimmed_at = ids, monotonic()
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
        """How many generations are published but not served; at least 1 if the last load failed."""
        published, is_stuck = self._follower.published, self._follower.is_stuck
        return max(int(is_stuck), published.generation - self.latest.number if published else 0)

    def _log_refusal(self, error: Exception) -> None:
        if (refusal := str(error) or type(error).__name__) != self._last_refusal:
            self._last_refusal = refusal
            log(logging.ERROR, "generation refused", shard=self.shard, error=refusal)
