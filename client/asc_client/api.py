"""The calls that `Client` and `AsyncClient` share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from functools import partial
from time import monotonic
from typing import Any, Generic, Literal, TypedDict, TypeVar, Unpack
from uuid import UUID

from asc_client.checks import (
    checked_ids,
    checked_options,
    checked_queries,
    checked_timeout,
    listed_queries,
)
from asc_client.encoding import EncoderChoice, QueryEncoder
from asc_client.job import Filter, Job, Options, Query
from asc_client.link import Link, Opener
from asc_client.lookup import IDS_AT_ONCE, Lookup
from asc_client.results import Document, Result
from asc_client.search import Search
from asc_client.transport import Call, Outcome, Transport

One = TypeVar("One")
Many = TypeVar("Many")
Documents = TypeVar("Documents")
MakeCall = Callable[[Transport, Job], Call[Outcome]]

# A job starts again if its generation leaves service under it.
MOST_RESTARTS = 3
PLAIN = Options()


class SearchOptions(TypedDict, total=False):
    """docs/searching.md explains them. An algorithm refuses those that it cannot honour."""

    filter: Filter | None  # as for MongoDB: only the documents that pass it are hits
    fields: Sequence[str]  # to return with each hit: "title", "text", "metadata"
    explain: bool  # adds each term's share of each score
    algorithm: str
    mu: float  # below 1, the i-th score is at least mu times the exact one
    eta: float  # from mu to 1; below 1, single segments are skipped as well
    time_budget: float | None  # these three end the search of each shard early
    cluster_budget: int | None
    postings_budget: int | None
    fanout: Literal["quota", "chain", "broadcast"] | None
    timeout: float | None
    allow_partial: bool | None  # answer without a shard that is down, and name it


class Searches(ABC, Generic[One, Many, Documents]):
    def __init__(
        self, opener: Opener, timeout: float, allow_partial: bool, encoder: EncoderChoice
    ) -> None:
        self._link = Link(opener)
        self._timeout, self._allow_partial = checked_timeout(timeout), allow_partial
        self._encoder = QueryEncoder(encoder)

    def __repr__(self) -> str:
        closed = ", closed" if self._link.is_closed else ""
        return f"<{type(self).__name__} of {self._link.opener}{closed}>"

    def search(self, query: Query, k: int = 10, **options: Unpack[SearchOptions]) -> One:
        """The k best documents for a text, or for a mapping of terms to weights.

        The answer is exact unless an option says otherwise. `SearchOptions` lists them.
        """
        return self._one(*self._search((query,), k, False, **options))

    def search_batch(
        self, queries: Iterable[Query], k: int = 10, **options: Unpack[SearchOptions]
    ) -> Many:
        """As `search`, for any number of queries, and much faster through daemons.

        A `timeout` covers the whole batch. Without one, each 128 queries have the client's.
        """
        return self._many(*self._search(listed_queries(queries), k, True, **options))

    def get(
        self,
        ids: Iterable[str | int | UUID | Decimal],
        *,
        filter: Filter | None = None,
        timeout: float | None = None,
    ) -> Documents:
        """The stored document for each id, in order; None if there is none or it fails `filter`."""
        listed = checked_ids(ids)
        timeout = self._timeout if timeout is None else checked_timeout(timeout)
        distinct = list(dict.fromkeys(listed))
        chunks = [distinct[i : i + IDS_AT_ONCE] for i in range(0, len(distinct), IDS_AT_ONCE)]
        if filter is not None and not chunks:
            chunks = [[]]  # so that the shards still check the filter
        options = Options(fields=("title", "text", "metadata"), filter=filter)
        job = Job(chunks, options, timeout, monotonic() + timeout, is_lookup=True)
        return self._documents(job, partial(Lookup, listed))

    def _search(
        self,
        queries: Sequence[Query],
        k: int,
        is_batch: bool,
        fanout: str | None = None,
        timeout: float | None = None,
        allow_partial: bool | None = None,
        **options: Any,
    ) -> tuple[Job, MakeCall[list[Result]]]:
        seconds = self._timeout if timeout is None else checked_timeout(timeout)
        job = Job(
            checked_queries(queries, is_batch),
            checked_options(options) if options else PLAIN,
            seconds,
            None if is_batch and timeout is None else monotonic() + seconds,
            self._allow_partial if allow_partial is None else allow_partial,
            is_batch,
        )
        return job, partial(Search, k, fanout)

    @abstractmethod
    def _one(self, job: Job, make_call: MakeCall[list[Result]]) -> One: ...

    @abstractmethod
    def _many(self, job: Job, make_call: MakeCall[list[Result]]) -> Many: ...

    @abstractmethod
    def _documents(self, job: Job, make_call: MakeCall[list[Document | None]]) -> Documents: ...
