"""One call of a client, as every layer under it sees it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from time import monotonic
from typing import Any, cast

import msgspec

from asc_client.topology import Topology
from asc_contract.errors import DeadlineExceededError, InvalidQueryError

# Also {"indices": [...], "values": [...]}, or a row of a SciPy matrix.
Query = str | Mapping[str, float] | Mapping[Any, Any]
Filter = Mapping[str, Any]

# A batch goes to a shard at most so many queries at a time.
QUERIES_AT_ONCE = 128


class Options(msgspec.Struct, gc=False):
    """What `Client.search` passes on to every shard, in the order that the core has them."""

    algorithm: str = "asc"
    mu: float = 1.0
    eta: float = 1.0
    time_budget: float | None = None
    cluster_budget: int | None = None
    postings_budget: int | None = None
    fields: Sequence[str] = ()
    explain: bool = False
    filter: Filter | None = None

    @property
    def has_budget(self) -> bool:
        return bool(self.time_budget or self.cluster_budget or self.postings_budget)


class Job(msgspec.Struct, gc=False):
    """One call of `search`, `search_batch` or `get`."""

    queries: Sequence[Any]  # each a Query or, in a lookup, a list of ids
    options: Options
    timeout: float
    deadline: float | None  # without one, each QUERIES_AT_ONCE have the whole timeout
    allow_partial: bool = False
    is_batch: bool = False
    is_lookup: bool = False
    topology: Topology = cast(Topology, None)  # the generation that all of it searches, once pinned
    prepared: Any = None  # what the transport makes once for all the job's requests
    has_settled: bool = False  # whether a partial job has waited for the shards to agree already

    def restart_clock(self) -> None:
        if self.deadline is not None:
            self.deadline = monotonic() + self.timeout

    @contextmanager
    def paused(self) -> Iterator[None]:
        """For loading and encoding, which a timeout does not cover."""
        start = monotonic()
        yield
        if self.deadline is not None:
            self.deadline += monotonic() - start

    def time_left(self) -> float:
        return self.timeout if self.deadline is None else self.deadline - monotonic()

    def patience(self) -> float | None:
        """How long the job may wait to start: without a deadline, for as long as it takes."""
        return None if self.deadline is None else self.time_left()

    def expired(self, who: str) -> DeadlineExceededError:
        return DeadlineExceededError(f"{who} did not answer within {self.timeout:g} s")

    def invalid(self, position: int | None, cause: object) -> InvalidQueryError:
        return InvalidQueryError(str(cause), position if self.is_batch else None)
