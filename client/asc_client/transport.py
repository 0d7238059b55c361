"""What a client needs from a way to reach the shards, whether embedded or through daemons."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from time import monotonic
from typing import Protocol, TypeVar

import msgspec

from asc_contract.answer import Document, Result
from asc_contract.errors import DeadlineExceededError, InvalidQueryError
from asc_contract.options import Options
from asc_contract.query import Query, QueryLike
from asc_contract.schema import Topology

Returned = TypeVar("Returned")

# A batch goes to a shard at most this many queries at a time.
QUERIES_AT_ONCE = 128
# In place of a shard's number, this asks embedded shards to merge their hits themselves.
ALL_SHARDS = -1


class Call(msgspec.Struct, gc=False):
    """The settings of one `search`, `search_batch` or `get`. Only the deadline ever changes."""

    options: Options
    timeout: float
    deadline: float | None  # if None, each QUERIES_AT_ONCE queries have the whole timeout
    allow_partial: bool
    is_batch: bool
    is_async: bool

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

    async def successor(self, error: Exception) -> "Snapshot | None":
        """A snapshot on which a call that failed with this error could succeed, if there is one."""


class Transport(Protocol):
    @property
    def topology(self) -> Topology: ...

    def has_news(self) -> bool:
        """Whether to `catch_up` with a commit before the next call. It must be quick."""

    def catch_up(self) -> None: ...

    def snapshot(self, call: Call) -> Snapshot:
        """The latest generation."""

    def search_directly(self, call: Call, query: QueryLike, k: int) -> Result | None:
        """Answers at once if the shards are in this process and nothing has to be loaded first."""

    def for_child(self) -> "Transport":
        """Makes a forked child its own transport, without using any lock of this one."""

    def close(self) -> None: ...
