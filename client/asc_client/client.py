"""`Client` and `AsyncClient`.

Each call is written once, as a coroutine. `AsyncClient` returns it for the caller to await.
`Client` runs it to its end in one step, which works because its waits block and never suspend.
"""

import asyncio
import os
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Coroutine, Generator, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from time import monotonic
from typing import Any, ClassVar, Generic, Self, TypeVar, Unpack, cast

from msgspec.structs import replace

from asc_client.connection import Connection, EmbeddedOpener, Opener, RemoteOpener, Tls
from asc_client.fanout import Fanout, checked_fanout, search_shards
from asc_client.generations import checked_generation
from asc_client.query_encoder import EncoderChoice, QueryEncoder
from asc_client.scanning import AsyncScan, BaseScan, Round, Scan, Work
from asc_client.schema import read_schema
from asc_client.sources import Source
from asc_client.transport import Call, Snapshot, Transport, run_blocking
from asc_contract.answer import Document, Result
from asc_contract.commit import Commit
from asc_contract.errors import AscError, InvalidQueryError
from asc_contract.options import (
    DEFAULT_K,
    DEFAULT_OPTIONS,
    STORED_FIELDS,
    Options,
    SearchOptions,
    checked_count,
    checked_seconds,
)
from asc_contract.query import Query, QueryLike, as_query, listed_queries
from asc_contract.schema import Description, IndexSchema, Topology
from asc_contract.values import Id, listed_ids
from asc_contract.writes import (
    Write,
    checked_deletion,
    checked_key,
    checked_update,
    filter_to_delete,
    ids_to_delete,
)

# What `search`, `search_batch`, `get` and `schema` return: a value, or a coroutine that gives it.
One = TypeVar("One")
Many = TypeVar("Many")
Documents = TypeVar("Documents")
Schema = TypeVar("Schema")
Written = TypeVar("Written")  # and what `add`, `delete` and `update` do
Stream = TypeVar("Stream", bound=BaseScan)  # what `scan` returns

Outcome = TypeVar("Outcome")
Later = Coroutine[Any, Any, Outcome]

DEFAULT_TIMEOUT = 30.0
DEFAULT_CONCURRENCY = 16  # which fits well within a daemon's default queue
MOST_RESTARTS = 3  # a call starts again if its generation leaves service while it runs
IDS_AT_ONCE = 256  # documents can be long, and a shard returns these in one message


class BaseClient(ABC, Generic[One, Many, Documents, Schema, Written, Stream]):
    _is_async: ClassVar[bool]
    _scan_type: type[Stream]

    def __init__(
        self,
        opener: Opener,
        timeout: float = DEFAULT_TIMEOUT,
        allow_partial: bool = False,
        encoder: EncoderChoice = False,
    ) -> None:
        if not callable(opener):
            name = type(self).__name__
            raise TypeError(f"make a client with {name}.open(folder) or {name}.connect(addresses)")
        self._timeout, self._allow_partial = checked_seconds("timeout", timeout), allow_partial
        self._connection, self._encoder = Connection(opener), QueryEncoder(encoder)
        if not self._is_async:
            self._connection.open()

    @classmethod
    def open(
        cls,
        place: str | os.PathLike[str],
        *,
        timeout: float = DEFAULT_TIMEOUT,
        encoder: EncoderChoice = True,
    ) -> Self:
        """Searches a folder or a store's URL in this process, and follows its commits.

        `timeout` is the default for each call, in seconds. Text queries are encoded with the model
        that the index records, unless `encoder` names one.
        """
        return cls(EmbeddedOpener(place), timeout, False, encoder)

    @classmethod
    def connect(
        cls,
        addresses: str | Iterable[str],
        *,
        timeout: float = DEFAULT_TIMEOUT,
        allow_partial: bool = False,
        tls: Tls | bool | None = None,
        token: str | None = None,
        write_token: str | None = None,
        pickle_token: bool = False,
        concurrency: int = DEFAULT_CONCURRENCY,
        encoder: EncoderChoice = False,
    ) -> Self:
        """Searches through daemons, each "host:port", in any order, listed or with commas.

        Daemons of one shard are replicas, and a host name adds a daemon for each address.
        `allow_partial` connects even if a shard is missing, and is the default for each call.
        Calls beyond `concurrency` wait their turn in the client. Text queries for an index of
        vectors need `encoder`: a model's name or folder, or True to load the one the daemons name.
        To write, list the writer's address too. It gets `write_token`, or else `token`.
        A pickle of the client holds the tokens only if `pickle_token` is set.
        """
        timeout = checked_seconds("timeout", timeout)
        opener = RemoteOpener(
            addresses, timeout, allow_partial, tls, token, write_token, pickle_token, concurrency
        )
        return cls(opener, timeout, allow_partial, encoder)

    def search(self, query: QueryLike, k: int = DEFAULT_K, **options: Unpack[SearchOptions]) -> One:
        """The k best documents for a text, or for a mapping of terms to weights.

        The answer is exact unless an option says otherwise. `SearchOptions` lists the options.
        """
        result: One = self._search_one(query, k, options)
        return result

    def search_batch(
        self, queries: Iterable[QueryLike], k: int = DEFAULT_K, **options: Unpack[SearchOptions]
    ) -> Many:
        """As `search`, for any number of queries, and much faster through daemons.

        A `timeout` covers the whole batch. Without one, each 128 queries get the client's default.
        """
        return cast(Many, self._deliver(self._search(listed_queries(queries), k, True, options)))

    def get(
        self,
        ids: Iterable[Id],
        *,
        filter: Mapping[str, Any] | None = None,
        generation: int | None = None,
        min_generation: int | None = None,
        timeout: float | None = None,
    ) -> Documents:
        """The stored document for each id, in order; None if there is none or it fails `filter`."""
        try:
            listed = listed_ids(ids)
        except ValueError as error:
            raise InvalidQueryError(f"cannot get: {error}") from None
        return cast(
            Documents, self._deliver(self._get(listed, filter, generation, min_generation, timeout))
        )

    def scan(
        self,
        filter: Mapping[str, Any] | None = None,
        *,
        vectors: bool = False,
        generation: int | None = None,
        min_generation: int | None = None,
        timeout: float | None = None,
        allow_partial: bool = False,
    ) -> Stream:
        """The stored documents of one generation that pass `filter`, by ascending id.

        With `vectors`, each is a `VectorDocument`. `timeout` applies to each page. A scan never
        takes `allow_partial` from `connect`; if you pass it here, read the scan's `missing_shards`.
        """
        options = Options.of({"filter": filter})
        new_call = partial(
            self._reading_call, options, generation, min_generation, timeout, bool(allow_partial)
        )
        new_call()  # which checks the arguments now, even if the scan begins later

        def run(work: Work, earlier: Snapshot | None) -> Later[Round]:
            return self._run(new_call(), work, earlier=earlier)

        return self._scan_type(run, bool(vectors))

    def schema(
        self,
        *,
        generation: int | None = None,
        min_generation: int | None = None,
        timeout: float | None = None,
    ) -> Schema:
        """The search fields, and the metadata's fields with their types. Any one shard can tell."""
        return cast(Schema, self._deliver(self._schema(generation, min_generation, timeout)))

    def add(
        self,
        documents: Any,
        *,
        delete_where: Mapping[str, Any] | None = None,
        delete_ids: Iterable[Id] | Id = (),
        idempotency_key: str | None = None,
        timeout: float | None = None,
        **reading: Any,
    ) -> Written:
        """Adds documents, each in place of any that has its id, after making the deletions.

        `documents` and the `reading` options are those of `build`; `AsyncClient` also takes an
        async iterable. Like every write, it is applied whole or not at all, and returns once it is
        durable. This client's later calls see it. A write with the `idempotency_key` of an earlier
        one changes nothing, and returns that one's answer.
        """
        write = Write(
            delete_ids=ids_to_delete(delete_ids), delete_where=filter_to_delete(delete_where)
        )
        return self._submit(
            write, Source(documents, reading, self._is_async), idempotency_key, timeout
        )

    def delete(
        self,
        ids: Iterable[Id] | Id = (),
        *,
        filter: Mapping[str, Any] | None = None,
        idempotency_key: str | None = None,
        timeout: float | None = None,
    ) -> Written:
        """Deletes by ids, or else by a filter. Ids that are not in the index are only reported."""
        checked, parsed = checked_deletion(ids, filter)
        return self._submit(
            Write(delete_ids=checked, delete_where=parsed), None, idempotency_key, timeout
        )

    def update(
        self,
        id: Id,
        *,
        metadata: Mapping[str, Any],
        idempotency_key: str | None = None,
        timeout: float | None = None,
    ) -> Written:
        """Merges these keys into a document's metadata. A value of None removes its key.

        Raises DocumentNotFoundError if no document has the id.
        """
        return self._submit(
            Write(update=checked_update(id, metadata)), None, idempotency_key, timeout
        )

    @property
    def daemons(self) -> dict[str, Description]:
        """By address, what each daemon that is in use last said of itself."""
        transport = self._connection.current()
        return transport.daemons() if transport else {}

    def __repr__(self) -> str:
        closed = ", closed" if self._connection.is_closed else ""
        return f"<{type(self).__name__} of {self._connection.opener}{closed}>"

    def _call(self, is_batch: bool, keywords: Any) -> tuple[Call, Fanout | None]:
        options = DEFAULT_OPTIONS
        timeout = allow_partial = fanout = number = least = None
        if keywords:  # five are for the client itself, and the rest are for the shards
            if "generation" in keywords:
                number = checked_generation(keywords.pop("generation"))
            if "min_generation" in keywords:
                least = _checked_least(keywords.pop("min_generation"), number)
            timeout, fanout = keywords.pop("timeout", None), keywords.pop("fanout", None)
            allow_partial, options = keywords.pop("allow_partial", None), Options.of(keywords)
        seconds = self._timeout if timeout is None else checked_seconds("timeout", timeout)
        deadline = None if is_batch and timeout is None else monotonic() + seconds
        allow_partial = self._allow_partial if allow_partial is None else allow_partial
        call = Call(
            options, seconds, deadline, allow_partial, is_batch, self._is_async, number, least or 0
        )
        return call, None if fanout is None else checked_fanout(fanout)

    def _reading_call(
        self,
        options: Options,
        generation: Any,
        least: Any,
        timeout: Any,
        allow_partial: bool = False,
    ) -> Call:
        """For a call that searches nothing."""
        seconds = self._timeout if timeout is None else checked_seconds("timeout", timeout)
        deadline, number = monotonic() + seconds, checked_generation(generation)
        least = _checked_least(least, number)
        return Call(options, seconds, deadline, allow_partial, False, self._is_async, number, least)

    def _submit(self, write: Write, source: Source | None, key: Any, timeout: Any) -> Written:
        write = write if key is None else replace(write, key=checked_key(key))
        timeout = None if timeout is None else checked_seconds("timeout", timeout)
        return cast(Written, self._deliver(self._write(write, source, timeout)))

    async def _write(self, write: Write, source: Source | None, timeout: float | None) -> Commit:
        deadline = timeout and monotonic() + timeout
        call = Call(
            DEFAULT_OPTIONS, timeout or self._timeout, deadline, False, False, self._is_async
        )
        transport = self._connection.current() or await self._open_for(call)
        if self._connection.is_closed:
            raise AscError("the client is closed")
        return await transport.write(call, write, source)

    async def _search(
        self, given: Sequence[QueryLike], k: int, is_batch: bool, keywords: Any
    ) -> Result | list[Result]:
        return await self._fan_out(given, k, *self._call(is_batch, keywords))

    async def _fan_out(
        self, given: Sequence[QueryLike], k: int, call: Call, fanout: Fanout | None
    ) -> Result | list[Result]:
        queries: list[Query] = []
        try:
            for query in given:
                queries.append(as_query(query))
        except InvalidQueryError as error:
            raise call.invalid(len(queries), error) from None
        k = checked_count("k", k)
        results = await self._run(call, search_shards, self._encoder, queries, k, fanout)
        return results if call.is_batch else results[0]

    async def _get(
        self, ids: list[str], filter_: Any, generation: Any, least: Any, timeout: Any
    ) -> list[Document | None]:
        options = Options(fields=STORED_FIELDS, filter=filter_)
        return await self._run(
            self._reading_call(options, generation, least, timeout), _get_documents, ids
        )

    async def _schema(self, generation: Any, least: Any, timeout: Any) -> IndexSchema:
        call = self._reading_call(DEFAULT_OPTIONS, generation, least, timeout)
        return await self._run(call, read_schema)

    async def _run(
        self,
        call: Call,
        work: Callable[..., Awaitable[Outcome]],
        *arguments: object,
        earlier: Snapshot | None = None,
    ) -> Outcome:
        """Does the work on one generation, and again on another if the first leaves service.

        A call that names its generation, or goes on from an `earlier` snapshot, keeps to that one.
        """
        connection, restarts = self._connection, 0
        transport = connection.current() or await self._open_for(call)
        if not (connection.is_closed or earlier) and transport.has_news():
            with call.paused():
                await call.offload(transport.catch_up)
        if connection.is_closed:
            raise AscError("the client is closed")
        if earlier:
            snapshot = await earlier.continued(call)
        elif call.generation:
            snapshot = await transport.numbered_snapshot(call, call.generation)
        else:
            snapshot = transport.snapshot(call)
        is_latest = not (earlier or call.generation)
        while not connection.is_closed:
            number = snapshot.topology.generation
            if is_latest and (number < transport.written or number < call.min_generation):
                await transport.reach(call)
                snapshot = transport.snapshot(call)
                continue
            try:
                return await work(snapshot, *arguments)
            except Exception as error:
                if connection.is_closed:  # another thread or task closed it during this call
                    break
                if restarts == MOST_RESTARTS or not (successor := await snapshot.successor(error)):
                    raise
                snapshot, restarts = successor, restarts + 1
        raise AscError("the client is closed")

    @abstractmethod
    def _search_one(self, query: QueryLike, k: int, keywords: Any) -> Any: ...

    @abstractmethod
    def _deliver(self, coroutine: Later[Any]) -> Any: ...

    @abstractmethod
    async def _open_for(self, call: Call) -> Transport: ...


def _checked_least(given: Any, generation: int | None) -> int:
    if (least := checked_generation(given, "min_generation")) and generation and generation < least:
        raise InvalidQueryError(f"generation {generation} is below min_generation, {least}")
    return least or 0


async def _get_documents(snapshot: Snapshot, ids: list[str]) -> list[Document | None]:
    distinct, found = list(dict.fromkeys(ids)), dict[str, Document]()
    # Even with no ids, the shards are asked once if there is a filter, so that they check it.
    for start in range(0, len(distinct) or bool(snapshot.call.options.filter), IDS_AT_ONCE):
        chunk = distinct[start : start + IDS_AT_ONCE]
        found |= {each.id: each for each in await snapshot.get(chunk)}
    return list(map(found.get, ids))


class Client(BaseClient[Result, list[Result], list[Document | None], IndexSchema, Commit, Scan]):
    """Searches and changes one index. Make one with `open` or `connect`, and share it."""

    _is_async = False
    _scan_type = Scan

    @property
    def topology(self) -> Topology:
        """Describes the generation that the next call would search."""
        transport = self._connection.current() or self._connection.open()
        if transport.has_news():
            transport.catch_up()
        return transport.topology

    def close(self) -> None:
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _search_one(self, query: QueryLike, k: int, keywords: Any) -> Any:
        """The coroutines would be a fifth of a short query's time, so it tries without them."""
        call, fanout = self._call(False, keywords)
        transport = self._connection.current()
        if transport and not (fanout or self._encoder.name):
            result = transport.search_directly(call, query, checked_count("k", k))
            if result is not None:
                return result
        return self._deliver(self._fan_out((query,), k, call, fanout))

    _deliver = staticmethod(run_blocking)

    async def _open_for(self, call: Call) -> Transport:
        with call.paused():
            return self._connection.open()


class AsyncClient(
    BaseClient[
        Later[Result],
        Later[list[Result]],
        Later[list[Document | None]],
        Later[IndexSchema],
        Later[Commit],
        AsyncScan,
    ]
):
    """`Client` for one event loop. It opens when it is awaited, entered or first searched.

    Embedded searches run in the loop's threads. Cancelling a remote one cancels its gRPC calls.
    """

    _is_async = True
    _scan_type = AsyncScan
    _opening: asyncio.Task[Transport] | None = None

    @property
    def topology(self) -> Topology:
        if not (transport := self._connection.current()):
            raise AscError("the client is not open yet; await it first")
        return transport.topology

    async def close(self) -> None:
        self._connection.is_closed = True
        if opening := self._opening_under_way():
            with suppress(AscError):
                await opening
        if self._connection.current():
            await asyncio.to_thread(self._connection.close)

    def __await__(self) -> Generator[Any, None, Self]:
        return self.__aenter__().__await__()

    async def __aenter__(self) -> Self:
        await self._opened()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_opening": None}

    def _search_one(self, query: QueryLike, k: int, keywords: Any) -> Any:
        return self._search((query,), k, False, keywords)

    def _deliver(self, coroutine: Later[Any]) -> Any:
        return coroutine

    async def _open_for(self, call: Call) -> Transport:
        try:
            async with asyncio.timeout(call.longest_wait()):
                return await self._opened()
        except TimeoutError:
            raise call.expired("the index") from None

    async def _opened(self) -> Transport:
        """Callers that wait share one task. If that fails, the next caller starts another."""
        if self._connection.is_closed:
            raise AscError("the client is closed")
        if transport := self._connection.current():
            return transport
        if not (opening := self._opening_under_way()):
            self._opening = opening = asyncio.create_task(asyncio.to_thread(self._connection.open))
        return await asyncio.shield(opening)

    def _opening_under_way(self) -> asyncio.Task[Transport] | None:
        """A task that a forked child inherits belongs to another loop, and would never end."""
        task = self._opening
        is_ours = task and not task.done() and task.get_loop() is asyncio.get_running_loop()
        return task if is_ours else None
