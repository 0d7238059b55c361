"""What a fan-out needs of the way to the shards."""

from collections.abc import Iterable, Sequence
from typing import Protocol, TypeVar

import msgspec

from asc_client.job import Job
from asc_client.results import Explanation
from asc_client.topology import Topology


class Request(msgspec.Struct, gc=False):
    """Asks one shard for the top k of some of a job's queries, each from its own threshold up."""

    shard: int
    positions: Sequence[int]
    k: int
    thresholds: Sequence[float]


class ShardExplanation(Protocol):
    terms: list[str]
    unmatched: list[str]  # in this shard
    shares: list[dict[str, float]]


class Answer(Protocol):
    """One shard's hits for one query, best first."""

    fields: dict[str, list[str]]
    missed_bound: float
    clusters_scored: int
    segments_scored: int
    documents_scored: int

    @property
    def ids(self) -> list[str]: ...
    @property
    def scores(self) -> list[float]: ...
    @property
    def explanation(self) -> ShardExplanation | None: ...


class PlainAnswer(msgspec.Struct, gc=False):
    ids: list[str]
    scores: list[float]
    fields: dict[str, list[str]]
    missed_bound: float = 0.0
    clusters_scored: int = 0
    segments_scored: int = 0
    documents_scored: int = 0
    explanation: Explanation | None = None


# For each request, an answer for each of its queries. Only in a partial job can one be None.
Replies = Sequence[Sequence[Answer | None]]


Outcome = TypeVar("Outcome", covariant=True)


class Call(Protocol[Outcome]):
    """A job apart from its I/O. Exchange a round and `add` its replies, before drawing the next."""

    @property
    def rounds(self) -> Iterable[Sequence[Request]]: ...

    def add(self, requests: Sequence[Request], replies: Replies) -> None: ...

    def results(self) -> Outcome: ...


class Transport(Protocol):
    is_parallel: bool  # whether the requests of one exchange run at the same time
    max_k: int

    @property
    def topology(self) -> Topology: ...

    def has_news(self) -> bool:
        """Quickly, whether to `catch_up` before the next job."""

    def catch_up(self) -> None: ...

    def pin(self, job: Job) -> None:
        """Has the job use the latest generation, to its end."""

    def has_moved_on(self, job: Job, error: Exception) -> bool:
        """Whether a job that failed so could succeed if it were pinned anew. This may wait."""

    def exchange(self, job: Job, requests: Sequence[Request]) -> Replies: ...

    async def exchange_async(self, job: Job, requests: Sequence[Request]) -> Replies: ...

    def for_child(self) -> "Transport":
        """Makes a forked child its own transport, without using any lock of this one."""

    def close(self) -> None: ...
