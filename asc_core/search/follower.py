"""Opens the generations of an index as they come."""

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import product
from math import inf
from time import monotonic
from typing import Any
from weakref import WeakValueDictionary

from asc_contract.errors import CorruptIndexError, StorageError
from asc_core.search.numbering import NumberedCache
from asc_core.search.shard import Shard
from asc_core.search.sharing import Workspace
from asc_core.storage.folder import Folder
from asc_core.storage.locate import place_at
from asc_core.storage.manifest import MANIFEST, Manifest
from asc_core.storage.shard import OpenFiles

# A generation that failed to open is tried again, less and less often: it may be half copied.
FIRST_RETRY_SECONDS, LAST_RETRY_SECONDS = 1.0, 60.0
POLL_SECONDS = 0.05


class Follower:
    """Opens some shards of an index, or all, and says when a commit calls for reopening them."""

    def __init__(
        self,
        place: str | os.PathLike[str],
        numbers: Sequence[int] | None = None,
        private: bool = False,
        prepare: Sequence[str] = (),
    ) -> None:
        self._algorithms = prepare
        self.place, self._numbers = place_at(place, private), numbers
        self.published: Manifest | None = None  # the latest manifest that has been read
        self.refused: Manifest | None = None  # that one, once it has failed to open
        self.numbered = NumberedCache[Any](self.place)
        self.files: OpenFiles = WeakValueDictionary()  # a writer in this process can share them
        # By process and shard: a fork can copy a workspace in the middle of a search, still locked.
        self._workspaces: dict[tuple[int, int], Workspace] = defaultdict(Workspace)
        self._tried: bytes | None = None  # the bytes of the manifest that was last tried
        self._next_poll, self._swaps = 0.0, Folder.swaps
        self._retry_at, self._retry_delay = inf, FIRST_RETRY_SECONDS

    @property
    def is_stuck(self) -> bool:
        """Whether the latest generation failed to open."""
        return self._retry_at < inf

    def inherit_parts(self, parent: "Follower") -> None:
        """Reuses the files that a follower had read before this process was forked.

        Nothing that can search is taken over, as another thread may have held its locks.
        """
        self.files.update(parent.files)

    def open(self, manifest: Manifest) -> list[Shard]:
        numbers = self._numbers or range(len(manifest.shards))
        shards = [
            Shard(self.place, manifest, number, self.files, self._workspaces[os.getpid(), number])
            for number in numbers
        ]
        for shard, algorithm in product(shards, self._algorithms):
            shard.prepare(algorithm)
        return shards

    def open_current(self, vet: Callable[[Manifest], object] = id) -> list[Shard]:
        """`vet` may refuse the generation, by raising, before anything is read."""
        content = self._content()
        try:
            shards = self._open_as_it_changes(vet)
        except BaseException:
            self.refused = self.published
            self._tried, self._retry_at = content, monotonic() + self._retry_delay
            self._retry_delay = min(2 * self._retry_delay, LAST_RETRY_SECONDS)
            raise
        self.refused = None
        self._tried, self._retry_at, self._retry_delay = content, inf, FIRST_RETRY_SECONDS
        return shards

    def has_news(self) -> bool:
        """Whether the manifest has changed, or a generation that failed is due another try."""
        return self._content() != self._tried or monotonic() >= self._retry_at

    def poll(self) -> bool:
        """As `has_news`, cheaply enough to ask before every search of a folder.

        It sees this process's commits at once, and another process's within POLL_SECONDS.
        """
        if (now := monotonic()) < self._next_poll and self._swaps == Folder.swaps:
            return False
        swaps = Folder.swaps
        if self.has_news():
            return True
        self._next_poll, self._swaps = now + POLL_SECONDS, swaps
        return False

    def _content(self) -> bytes | None:
        """A manifest that cannot be read is news too, which `open_current` then reports."""
        with suppress(StorageError):
            return self.place.read(MANIFEST)
        return None

    def _open_as_it_changes(self, vet: Callable[[Manifest], object]) -> list[Shard]:
        while True:
            self.published = manifest = self.place.current()
            vet(manifest)
            try:
                return self.open(manifest)
            except CorruptIndexError:
                if self.place.current() == manifest:
                    raise


def open_shard(place: str | os.PathLike[str], number: int) -> Shard:
    """Opens one shard of the current generation. It needs no other shard's files."""
    return Follower(place, [number]).open_current()[0]
