"""What a client needs from a way to reach the shards, whether embedded or through daemons."""

import asyncio
from collections.abc import Callable, Coroutine, Iterator, Mapping, Sequence
from contextlib import contextmanager
from time import monotonic
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

import msgspec

from asc_contract.answer import Document, Result
from asc_contract.commit import Commit
from asc_contract.errors import DeadlineExceededError, InvalidQueryError
from asc_contract.options import Options
from asc_contract.pages import Page, PageRequest, SchemaPage
from asc_contract.query import Query, QueryLike
from asc_contract.schema import Description, Topology
from asc_contract.writes import Write

if TYPE_CHECKING:
    from asc_client.sources import Source

Returned = TypeVar("Returned")

# A batch goes to a shard at most this many queries at a time.
QUERIES_AT_ONCE = 128
# In place of a shard's number, this asks embedded shards to merge their hits themselves.
ALL_SHARDS = -1


def run_blocking(coroutine: Coroutine[Any, Any, Returned]) -> Returned:
    """Runs a `Client`'s coroutine to its end in one step, as its waits block and never suspend."""
    try:
        coroutine.send(None)
    except StopIteration as end:
        returned: Returned = end.value
        return returned
    raise AssertionError("a blocking call was suspended")


class Call(msgspec.Struct, gc=False):
    """The settings of one call, or of one round of a scan. Only the deadline ever changes."""

    options: Options
    timeout: float
    deadline: float | None  # if None, each QUERIES_AT_ONCE queries have the whole timeout
    allow_partial: bool
    is_batch: bool
    is_async: bool
    generation: int | None = None  # the number of the commit to read, if not the latest
    min_generation: int = 0

    async def offload(self, work: Callable[..., Returned], *arguments: object) -> Returned:
        """Runs blocking work: in another thread for `AsyncClient`, and in this one for `Client`."""
        return await asyncio.to_thread(work, *arguments) if self.is_async else work(*arguments)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Stops the clock while an index or a model loads or runs, which no timeout covers."""
        start = monotonic()
        yield
        if self.deadline is not None:
            self.deadline += monotonic() - start

    def time_left(self) -> float:
        return self.timeout if self.deadline is None else self.deadline - monotonic()

    def longest_wait(self) -> float | None:
        """How long the call may wait to start. Without a deadline there is no limit."""
        return None if self.deadline is None else self.time_left()

    def expired(self, who: str) -> DeadlineExceededError:
        return DeadlineExceededError(f"{who} did not answer within {self.timeout:g} s")

    def invalid(self, position: int | None, cause: object) -> InvalidQueryError:
        return InvalidQueryError(str(cause), position if self.is_batch else None)


class ShardRequest(msgspec.Struct, gc=False):
    """Asks one shard for the top k of some of a call's queries, each with its own threshold."""

    shard: int
    positions: Sequence[int]
    k: int
    thresholds: Sequence[float]


# For each request, a result for each of its queries. None marks a shard that `allow_partial` skips.
Replies = Sequence[Sequence[Result | None]]


class Snapshot(Protocol):
    """One generation of the index, as one call reads it from start to end."""

    call: Call
    topology: Topology

    @property
    def is_remote(self) -> bool: ...

    async def search(
        self, queries: Sequence[Query], requests: Sequence[ShardRequest], options: Options
    ) -> Replies:
        """The options are the call's, less those that a merge will apply."""

    async def get(self, ids: list[str]) -> list[Document]:
        """Asks every shard for every id, as a lookup takes only a microsecond."""

    async def pages(self, requests: Mapping[int, PageRequest]) -> list[Page | None]:
        """A page from each of these shards. None marks one that `allow_partial` skips."""

    async def schema_page(self, cursor: bytes) -> SchemaPage: ...

    async def continued(self, call: Call) -> "Snapshot":
        """The same generation, for a later call. Raises GenerationNotFoundError."""

    async def successor(self, error: Exception) -> "Snapshot | None":
        """A snapshot on which a call that failed with this error could succeed, if there is one."""


class Transport(Protocol):
    written: int  # the generation of this client's latest write, which it never goes back behind

    @property
    def topology(self) -> Topology: ...

    def has_news(self) -> bool:
        """Whether to `catch_up` with a commit before the next call. It must be quick."""

    def catch_up(self) -> None: ...

    def snapshot(self, call: Call) -> Snapshot:
        """The latest generation."""

    async def numbered_snapshot(self, call: Call, number: int) -> Snapshot:
        """The generation with this number. Raises GenerationNotFoundError."""

    async def reach(self, call: Call) -> None:
        """Waits until the latest generation is at least `written` and the call's `min_generation`.

        It lowers `written` if the index has been restored since. Raises GenerationNotFoundError.
        """

    async def write(self, call: Call, write: Write, source: "Source | None") -> Commit: ...

    def daemons(self) -> dict[str, Description]:
        """By address, what each daemon that is in use last said of itself."""

    def search_directly(self, call: Call, query: QueryLike, k: int) -> Result | None:
        """Answers at once if the shards are in this process and nothing has to be loaded first."""

    def for_child(self) -> "Transport":
        """Makes a forked child its own transport, without using any lock of this one."""

    def close(self) -> None: ...
