"""Reaches the shards in this process. No other file of the SDK imports the core."""

import asyncio
import logging
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import closing
from itertools import count
from threading import Event, Lock, Thread
from time import monotonic
from typing import ClassVar

import msgspec

from asc_client import forks
from asc_client.generations import UsedNumbers
from asc_client.sources import Item, Source
from asc_client.transport import ALL_SHARDS, QUERIES_AT_ONCE, Call, Replies, ShardRequest
from asc_contract.answer import Document, Result, documents_of
from asc_contract.commit import Commit
from asc_contract.errors import (
    AscError,
    CoreError,
    GenerationNotFoundError,
    IndexOpenError,
    InvalidQueryError,
    OptionError,
)
from asc_contract.options import Options
from asc_contract.pages import Page, PageRequest, SchemaPage
from asc_contract.query import Query, QueryLike
from asc_contract.schema import Description, Model, Topology
from asc_contract.writes import AskedContents, Write, with_temporary_key
from asc_core import (
    Change,
    Committer,
    Follower,
    Intake,
    Manifest,
    Shard,
    Shards,
    build,
    usual_documents,
)
from asc_core.encoder import Encoder
from asc_core.model_threads import run_torch
from asc_core.search.terms import WeightedTerms

__all__ = ["EmbeddedTransport", "Intake", "build", "load_encoder", "run_torch", "usual_documents"]

log = logging.getLogger("asc_client")

STORE_POLL_SECONDS = 1.0
WROTE_NOTHING = "the writer, which wrote nothing,"
# A step of a search is quicker when it runs for several queries in a row. With more than these, a
# batch would be slow to notice Ctrl-C. The number divides QUERIES_AT_ONCE.
PLANS_AT_ONCE = 32

Opened = tuple[Topology, dict[int, Shards]]  # a generation, with its shards by number


class EmbeddedTransport:
    _current: Opened  # replaced whole, so that the two always agree

    def __init__(self, place: str, parent: Follower | None = None) -> None:
        self._place, self._used, self.written = place, UsedNumbers(), 0
        self._committer: Committer | None = None
        try:
            with forks.postponed(forks.IMPORTING):  # the first store imports obstore
                self._follower = Follower(place)
            if parent:
                self._follower.inherit_parts(parent)
            self._take(self._follower.open_current())
        except CoreError as error:
            raise IndexOpenError(str(error)) from error
        self._starting = Lock()
        self._loading, self._closed, self._is_local = Lock(), Event(), self._follower.place.is_local
        if not self._is_local:
            arguments = weakref.ref(self), self._closed
            Thread(target=_follow, args=arguments, name="asc-client", daemon=True).start()

    @property
    def topology(self) -> Topology:
        return self._current[0]

    def has_news(self) -> bool:
        return self._is_local and self._follower.poll()

    def catch_up(self) -> None:
        with self._loading:
            try:
                if not self._closed.is_set() and self._follower.has_news():
                    self._take(self._follower.open_current())
            except (CoreError, MemoryError) as error:
                log.warning("generation %d stays in use: %s", self.topology.generation, error)

    def snapshot(self, call: Call) -> "EmbeddedSnapshot":
        topology, shards = self._current
        if topology is not self._used.latest:
            self._used.note(topology)
        return EmbeddedSnapshot(call, topology, shards)

    async def numbered_snapshot(self, call: Call, number: int) -> "EmbeddedSnapshot":
        current, cache = self._current, self._follower.numbered
        if not current[1]:
            raise AscError("the client is closed")
        arguments = number, current[1][ALL_SHARDS].manifest, current
        if not (opened := cache.at_hand(*arguments)):
            with call.paused():
                opened = await call.offload(cache.find, *arguments, self._open)
        self._used.check(opened[0])
        return EmbeddedSnapshot(call, *opened)

    async def reach(self, call: Call) -> None:
        written = self.written
        with call.paused():
            await call.offload(self.catch_up)
        published, reached = self._follower.published, self.topology.generation
        is_restored = published and not self._follower.is_stuck and published.generation < written
        if is_restored and self.written == written:
            self.written = written = 0
        if reached < (least := max(written, call.min_generation)):
            raise GenerationNotFoundError(
                f"generation {least} does not exist, or cannot be opened. The latest is {reached}"
            )

    async def write(self, call: Call, write: Write, source: Source | None) -> Commit:
        known = self.topology.generation
        if not (write.key or self._is_local):  # a store's reply can be lost, too
            write = with_temporary_key(write)
        committer = self._committer or await call.offload(self._start_committer)
        with await call.offload(committer.begin, write) as change:
            if source:
                await _read(call, source, change, committer)
            if change.needs_parts:
                await call.offload(change.finish)
            else:
                change.finish()
            commit = await _outcome(call, committer.submit(change))
        with self._starting:
            self.written = max(self.written, commit.generation)
        if commit.generation <= known:  # the index may have been restored
            await call.offload(self.catch_up)
        return commit

    def daemons(self) -> dict[str, Description]:
        return {}

    def search_directly(self, call: Call, query: QueryLike, k: int) -> Result | None:
        topology, shards = self._current
        # `snapshot` takes the first search of each generation, to note its number.
        if topology is not self._used.latest or call.generation:
            return None
        if topology.generation < self.written or topology.generation < call.min_generation:
            return None
        if not shards or topology.query_model or self.has_news():
            return None
        try:
            hits = shards[ALL_SHARDS].search(query, k, 0.0, call.options, call.timeout)
            if call.time_left() < 0:
                raise TimeoutError
        except (InvalidQueryError, TimeoutError) as error:
            raise _failure(call, topology, ALL_SHARDS, None, error) from None
        return hits.result(topology.generation)

    def for_child(self) -> "EmbeddedTransport":
        return EmbeddedTransport(self._place, self._follower)

    def close(self) -> None:
        self._closed.set()
        self._current = self.topology, {}
        self._follower.numbered.clear()
        with self._starting:
            committer = self._committer
        if committer:
            committer.close()

    def _start_committer(self) -> Committer:
        with self._starting:
            if self._closed.is_set():
                raise AscError("the client is closed")
            self._committer = self._committer or Committer(self._place, known=self._follower.files)
            return self._committer

    def _take(self, shards: list[Shard]) -> None:
        self._current = _opened(shards)

    def _open(self, manifest: Manifest) -> Opened:
        with self._loading:
            return _opened(self._follower.open(manifest))


def _opened(shards: list[Shard]) -> Opened:
    by_number = {ALL_SHARDS: Shards.joined(shards), **dict(enumerate(shards))}
    return shards[0].manifest.topology(), by_number


async def _read(call: Call, source: Source, change: Change, committer: Committer) -> None:
    if await source.is_plain(call):
        origins = (f"record {number}" for number in count(1))
        async for batch in source.batches(call):
            _check_deadline(call)
            await call.offload(change.add_objects, [(next(origins), each) for each in batch])
    else:
        intake = await call.offload(Intake, AskedContents(committer.ask), source.reading)
        with closing(intake.records(source.documents, progress=True)) as records:
            await call.offload(change.add, _in_time(call, source.checked(records)))
        change.roots = intake.new_roots


def _check_deadline(call: Call) -> None:
    if call.time_left() < 0:
        raise call.expired(WROTE_NOTHING)


def _in_time(call: Call, records: Iterator[Item]) -> Iterator[Item]:
    for record in records:
        _check_deadline(call)
        yield record


async def _outcome(call: Call, future: Future[Commit]) -> Commit:
    """A deadline can only keep a commit from starting."""
    awaitable = asyncio.wrap_future(future) if call.is_async else None
    try:
        if awaitable:
            await asyncio.wait([awaitable], timeout=call.longest_wait())
        else:
            wait([future], call.longest_wait())
        if future.cancel():
            raise call.expired(WROTE_NOTHING)
        return await awaitable if awaitable else future.result()
    finally:
        future.cancel()  # if the caller has been cancelled, or interrupted by Ctrl-C


class EmbeddedSnapshot(msgspec.Struct, gc=False):
    is_remote: ClassVar[bool] = False

    call: Call
    topology: Topology
    shards: dict[int, Shards]
    # Each query's terms, by its position in the batch, so that only one shard has to analyse it.
    weighed: dict[int, WeightedTerms] = {}

    async def search(
        self, queries: Sequence[Query], requests: Sequence[ShardRequest], options: Options
    ) -> Replies:
        # This is `offload` written out, which spares every search a coroutine.
        if self.call.is_async:
            return await asyncio.to_thread(self._search, queries, requests, options)
        return self._search(queries, requests, options)

    async def get(self, ids: list[str]) -> list[Document]:
        return await self.call.offload(self._get, ids)

    async def pages(self, requests: Mapping[int, PageRequest]) -> list[Page | None]:
        return [await self.call.offload(self._page, *each) for each in requests.items()]

    async def schema_page(self, cursor: bytes) -> SchemaPage:
        if self.call.time_left() < 0:
            raise _failure(self.call, self.topology, ALL_SHARDS, None, TimeoutError())
        return await self.call.offload(self.shards[ALL_SHARDS].schema_page, cursor)

    async def continued(self, call: Call) -> "EmbeddedSnapshot":
        return EmbeddedSnapshot(call, self.topology, self.shards)

    async def successor(self, error: Exception) -> None:
        """There is never a reason to start again, as a snapshot keeps its own shards open."""

    def _search(
        self, queries: Sequence[Query], requests: Sequence[ShardRequest], options: Options
    ) -> Replies:
        call, replies = self.call, []
        for request in requests:
            results: list[Result] = []
            for start in range(0, len(request.positions), PLANS_AT_ONCE):
                if start % QUERIES_AT_ONCE == 0:
                    deadline = call.deadline or monotonic() + call.timeout
                results += self._search_some(queries, request, options, start, deadline)
            replies.append(results)
        return replies

    def _search_some(
        self,
        queries: Sequence[Query],
        request: ShardRequest,
        options: Options,
        start: int,
        deadline: float,
    ) -> list[Result]:
        some = slice(start, start + PLANS_AT_ONCE)
        positions, generation = request.positions[some], self.topology.generation
        try:
            found = self.shards[request.shard].search_many(
                [queries[position] for position in positions],
                request.k,
                request.thresholds[some],
                options,
                deadline - monotonic(),
                list(map(self.weighed.get, positions)),
            )
            if monotonic() > deadline:
                raise TimeoutError
        except (InvalidQueryError, TimeoutError) as error:
            position = positions[getattr(error, "query_index", 0)]
            raise _failure(self.call, self.topology, request.shard, position, error) from None
        if request.shard != ALL_SHARDS:
            self.weighed.update(zip(positions, [hits.terms for hits in found], strict=True))
        return [hits.result(generation) for hits in found]

    def _get(self, ids: list[str]) -> list[Document]:
        call, options, shards = self.call, self.call.options, self.shards[ALL_SHARDS]
        try:
            found, columns = shards.get(ids, options.fields, options.filter, call.time_left())
        except (InvalidQueryError, TimeoutError) as error:
            raise _failure(call, self.topology, ALL_SHARDS, None, error) from None
        return documents_of(found, columns.as_lists(0, len(found)))

    def _page(self, shard: int, request: PageRequest) -> Page:
        call = self.call
        try:
            page = self.shards[shard].scanner.page(request, call.options.filter, call.time_left())
        except (InvalidQueryError, TimeoutError) as error:
            raise _failure(call, self.topology, shard, None, error) from None
        documents = documents_of(page.ids, page.columns.as_lists(0, len(page.ids)))
        return Page(documents, page.vectors, page.next_id)


def _failure(
    call: Call, topology: Topology, shard: int, position: int | None, error: Exception
) -> AscError:
    """The core's error, as the SDK raises it."""
    if isinstance(error, InvalidQueryError):
        return call.invalid(None if isinstance(error, OptionError) else position, error)
    last = topology.shards - 1
    is_several = shard == ALL_SHARDS and last > 0
    return call.expired(f"shard {max(shard, 0)}" + f" to shard {last}" * is_several)


def _follow(reference: "weakref.ref[EmbeddedTransport]", closed: Event) -> None:
    while not closed.wait(STORE_POLL_SECONDS) and (transport := reference()):
        transport.catch_up()
        del transport


def load_encoder(model: Model | str) -> Callable[[Sequence[str]], list[dict[str, float]]]:
    if isinstance(model, str):
        return Encoder(model, "query").encode
    return Encoder.recorded(model, "query").encode
