"""Streams the documents of one generation, by merging the shards' pages by id."""

import logging
import os
from bisect import bisect_left
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from operator import attrgetter
from typing import Any, Self

import msgspec

from asc_client.transport import ALL_SHARDS, Snapshot, run_blocking
from asc_contract.answer import Document, VectorDocument
from asc_contract.errors import AscError
from asc_contract.pages import Page, PageRequest, Vectors
from asc_contract.schema import SearchField

log = logging.getLogger("asc_client")

Round = tuple[Snapshot, dict[int, Page | None]]  # None marks a shard that `allow_partial` skips
Work = Callable[[Snapshot], Coroutine[Any, Any, Round]]
# Does some work as one call: on the generation of an earlier snapshot, if it is given one.
RunCall = Callable[[Work, Snapshot | None], Awaitable[Round]]

# A daemon reads a page of this size in about a millisecond, so searches never wait long behind one.
PAGE_BYTES = 512 << 10
# Many shards have smaller pages, of this many bytes between them.
ROUND_BYTES = 8 << 20

_id = attrgetter("id")


class _Source(msgspec.Struct):
    """One shard's progress."""

    next_id: str | None = ""  # it has sent every document before this id; None once it has ended
    waiting: list[Document] = []  # those that have to wait for the other shards
    last_page_size: int = 0

    def is_running_low(self) -> bool:
        """False after an empty page, as the shard's next document may then be very large."""
        return 2 * len(self.waiting) < self.last_page_size


class BaseScan:
    """It holds at most a page and a half of each shard, and one document that is larger than that.

    A failed page changes nothing, so after an error the scan can go on from where it was.
    """

    def __init__(self, run: RunCall, vectors: bool) -> None:
        self._run, self._has_vectors, self._pid = run, vectors, os.getpid()
        self.generation: int | None = None  # the commit that is scanned, once the scan has begun
        self.missing_shards: tuple[int, ...] = ()  # under `allow_partial`, those lost so far
        self._snapshot: Snapshot | None = None
        self._sources: dict[int, _Source] = {}
        self._ready: Iterator[Document] = iter(())
        self._has_ended = False

    def close(self) -> None:
        """Ends the scan, and frees its generation. Forgetting the scan does the same."""
        self._has_ended, self._snapshot, self._sources, self._ready = True, None, {}, iter(())

    async def _advance(self) -> None:
        """Gets a round of pages, and makes ready the documents that no shard can precede."""
        if self._pid != os.getpid():
            raise AscError("this scan was made before the process forked; start another")
        snapshot, pages = await self._run(self._get_pages, self._snapshot)
        if self._has_ended:  # it was closed in the meantime
            return
        self._snapshot, self.generation = snapshot, snapshot.topology.generation
        for shard, page in pages.items():
            self._add(shard, page, snapshot.topology.search_fields)
        horizon, ready = self._horizon(), []
        for source in self._sources.values():
            waiting = source.waiting
            count = len(waiting) if horizon is None else bisect_left(waiting, horizon, key=_id)
            ready += waiting[:count]
            del waiting[:count]
        if len(self._sources) > 1:
            ready.sort(key=_id)  # Python's order of strings is that of their UTF-8 bytes
        if horizon is None:
            self.close()
        self._ready = iter(ready)

    async def _get_pages(self, snapshot: Snapshot) -> Round:
        # Embedded shards merge their documents themselves.
        shards = range(snapshot.topology.shards) if snapshot.is_remote else (ALL_SHARDS,)
        size, horizon = min(PAGE_BYTES, ROUND_BYTES // len(shards)), self._horizon()
        requests = {}
        for shard in shards:
            source = self._sources.get(shard)
            if source is None:
                requests[shard] = PageRequest("", size, len(shards) > 1, self._has_vectors)
            elif (start := source.next_id) and (start == horizon or source.is_running_low()):
                # Only the shard that all the others wait for may send a large document.
                requests[shard] = PageRequest(start, size, start != horizon, self._has_vectors)
        return snapshot, dict(zip(requests, await snapshot.pages(requests), strict=True))

    def _add(self, shard: int, page: Page | None, fields: tuple[SearchField, ...]) -> None:
        source = self._sources.setdefault(shard, _Source())
        if page is None:
            log.warning("the scan is partial: shard %d cannot answer", shard)
            self.missing_shards = tuple(sorted((*self.missing_shards, shard)))
            source.next_id = None
            return
        source.next_id, source.last_page_size = page.next_id, len(page.documents)
        if self._has_vectors:
            own = next((field.name for field in fields if field.source == "vector"), None)
            pairs = zip(page.documents, page.vectors, strict=True)
            source.waiting += [_with_vectors(*pair, own) for pair in pairs]
        else:
            source.waiting += page.documents

    def _horizon(self) -> str | None:
        """Every document before this id has arrived. None means that all have."""
        starts = (each.next_id for each in self._sources.values() if each.next_id is not None)
        return min(starts, default=None)


class Scan(BaseScan):
    """An iterator of one generation's documents, by ascending id. `Client.scan` makes one."""

    def __init__(self, run: RunCall, vectors: bool) -> None:
        super().__init__(run, vectors)
        run_blocking(self._advance())  # a bad filter then fails here, and not at some later line

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Document:
        while (document := next(self._ready, None)) is None:
            if self._has_ended:
                raise StopIteration
            run_blocking(self._advance())
        return document


class AsyncScan(BaseScan):
    """`Scan` for `async for`. It begins when its first document is asked for."""

    _is_advancing = False

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Document:
        while (document := next(self._ready, None)) is None:
            if self._has_ended:
                raise StopAsyncIteration
            if self._is_advancing:  # both would get the same pages
                raise RuntimeError("another task is already waiting for this scan")
            self._is_advancing = True
            try:
                await self._advance()
            finally:
                self._is_advancing = False
        return document


def _with_vectors(document: Document, vectors: Vectors, own: str | None) -> VectorDocument:
    """`own` names the search field of the documents' own vectors. Any others were metadata."""
    vector = None if own is None else vectors.pop(own, {})
    metadata = document.metadata | vectors if vectors else document.metadata
    return VectorDocument(document.id, document.title, document.text, metadata, vector)
