import os
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from operator import index
from pathlib import Path
from reprlib import repr as brief
from time import monotonic
from typing import Literal, Self

from asc_client.errors import AscError, InvalidQueryError
from asc_client.fanout import FANOUTS, default_fanout
from asc_client.merge import Merge, sole_result
from asc_client.results import Result
from asc_client.transport import Job, Query, Request, Topology, Transport

DEFAULT_TIMEOUT = 30.0
MAX_TIMEOUT = 1e6  # gRPC takes a deadline that overflows as already passed

FanoutName = Literal["quota", "chain"]


class Client:
    """Searches all the shards of one index. Make one with `open` or `connect`."""

    def __init__(self, transport: Transport, timeout: float) -> None:
        self._transport = transport
        self._timeout = timeout
        self._closed = False

    @classmethod
    def open(cls, folder: str | os.PathLike[str], *, timeout: float = DEFAULT_TIMEOUT) -> Self:
        """Searches in this process. `timeout` is the default for each call, in seconds."""
        from asc_client.embedded import EmbeddedTransport  # each transport is slow to import

        return cls(EmbeddedTransport(Path(folder)), _checked_timeout(timeout))

    @classmethod
    def connect(cls, addresses: str | Iterable[str], *, timeout: float = DEFAULT_TIMEOUT) -> Self:
        """Searches through daemons: a "host:port" a shard, in any order, listed or with commas."""
        from asc_client.remote import RemoteTransport

        listed = addresses.split(",") if isinstance(addresses, str) else addresses
        stripped = (str(address).strip() for address in listed)
        timeout = _checked_timeout(timeout)
        return cls(RemoteTransport(list(filter(None, stripped)), timeout), timeout)

    @property
    def topology(self) -> Topology:
        return self._transport.topology

    def search(
        self,
        query: Query,
        k: int = 10,
        *,
        mu: float = 1.0,
        eta: float = 1.0,
        algorithm: str = "asc",
        fields: Sequence[str] = (),
        fanout: FanoutName | None = None,
        timeout: float | None = None,
    ) -> Result:
        """The k best documents for a text, or for a mapping of terms to weights.

        The answer is exact unless `mu` < 1, and then the i-th score is at least `mu` times the
        exact one; `eta`, from `mu` to 1, lets single segments be skipped as well. `fields` names
        what to return with each hit: "title", "text", "metadata". `fanout` is "quota" (all shards
        at once) or "chain" (one after another), and does not change an exact answer.
        """
        timeout = self._timeout if timeout is None else _checked_timeout(timeout)
        job = Job((query,), algorithm, mu, eta, fields, timeout, deadline=monotonic() + timeout)
        return self._run(job, k, fanout)[0]

    def search_batch(
        self,
        queries: Iterable[Query],
        k: int = 10,
        *,
        mu: float = 1.0,
        eta: float = 1.0,
        algorithm: str = "asc",
        fields: Sequence[str] = (),
        fanout: FanoutName | None = None,
        timeout: float | None = None,
    ) -> list[Result]:
        """As `search`, for any number of queries, and much faster through daemons.

        A `timeout` covers the whole batch. Without one, each 128 queries have the client's.
        """
        if isinstance(queries, str | Mapping) or not isinstance(queries, Iterable):
            raise InvalidQueryError(f"queries must be a list of queries, not {brief(queries)}")
        deadline = None
        if timeout is None:
            timeout = self._timeout
        else:
            timeout = _checked_timeout(timeout)
            deadline = monotonic() + timeout
        job = Job(list(queries), algorithm, mu, eta, fields, timeout, deadline, is_batch=True)
        return self._run(job, k, fanout) if job.queries else []

    def close(self) -> None:
        self._closed = True
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _run(self, job: Job, k: int, fanout: str | None) -> list[Result]:
        try:
            if not self._closed:
                return self._fan_out(job, k, fanout)
        except Exception:
            if not self._closed:  # by another thread, under this call
                raise
        raise AscError("the client is closed")

    def _fan_out(self, job: Job, k: int, fanout: str | None) -> list[Result]:
        transport, count = self._transport, len(job.queries)
        _check_types(job)
        # A larger k could return no more, and this one fits the wire.
        k = min(_checked_k(k), transport.topology.documents + 1)
        if fanout is None:
            fanout = default_fanout(k, transport.is_parallel)
        elif str(fanout) not in FANOUTS:
            raise InvalidQueryError(f"fanout must be {' or '.join(FANOUTS)}, not {fanout!r}")
        if transport.topology.shards == 1:
            (answers,) = transport.exchange(job, (Request(0, range(count), k, (0.0,) * count),))
            return list(map(sole_result, answers))
        merges = [Merge(k) for _ in job.queries]
        for requests in FANOUTS[fanout](merges, k, transport.topology.shards):
            for request, answers in zip(requests, transport.exchange(job, requests), strict=True):
                for position, answer in zip(request.positions, answers, strict=True):
                    merges[position].add(request.shard, answer)
        return [merge.result() for merge in merges]


def _check_types(job: Job) -> None:
    """The shards check the values, so that every client gets the same messages."""
    for position, query in enumerate(job.queries):
        if isinstance(query, str):
            try:
                query.encode()
            except UnicodeEncodeError as error:
                raise job.invalid(position, f"a query is not valid text: {error}") from None
        elif not isinstance(query, (dict, Mapping)):
            raise job.invalid(position, f"a query must be text or a mapping, not {brief(query)}")
    try:
        job.mu, job.eta = float(job.mu), float(job.eta)
    except (TypeError, ValueError):
        raise InvalidQueryError(f"mu and eta must be numbers: {job.mu!r}, {job.eta!r}") from None
    if not (job.algorithm and isinstance(job.algorithm, str)):
        raise InvalidQueryError(f"algorithm must be a name, not {job.algorithm!r}")
    if type(job.fields) is not tuple or job.fields:
        listed = isinstance(job.fields, Iterable) and not isinstance(job.fields, str)
        job.fields = list(map(str, job.fields if listed else filter(None, [job.fields])))


def _checked_k(k: int) -> int:
    try:
        if index(k) >= 1:
            return index(k)
    except TypeError:
        pass
    raise InvalidQueryError(f"k must be an integer, 1 or more, not {k!r}")


def _checked_timeout(timeout: float) -> float:
    if not (isinstance(timeout, (float, int, Real)) and timeout > 0):
        raise InvalidQueryError(f"timeout must be a number of seconds above 0, not {timeout!r}")
    return min(float(timeout), MAX_TIMEOUT)
