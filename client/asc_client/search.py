"""One call of `search` or `search_batch`, apart from its I/O: whom to ask, and what came back."""

from collections.abc import Iterable, Sequence
from itertools import repeat

from asc_client.checks import checked_count
from asc_client.fanout import FANOUTS, choose_fanout
from asc_client.job import Job
from asc_client.merge import Merge, sole_result
from asc_client.results import Result
from asc_client.transport import Replies, Request, Transport
from asc_contract.errors import InvalidQueryError


class Search:
    __slots__ = ("_generation", "_merges", "_results", "rounds")

    def __init__(self, k: int, fanout: str | None, transport: Transport, job: Job) -> None:
        topology, count = job.topology, len(job.queries)
        self._generation = topology.generation
        # A larger k could return no more.
        k = min(checked_count("k", k), topology.documents + 1)
        if k > transport.max_k:
            raise InvalidQueryError(f"k is {k}; the limit through daemons is {transport.max_k}")
        if fanout is not None and str(fanout) not in FANOUTS:
            raise InvalidQueryError(f"fanout must be one of {', '.join(FANOUTS)}, not {fanout!r}")
        self.rounds: Iterable[Sequence[Request]]
        self._merges: Sequence[Merge] = ()
        self._results: list[Result] = []
        if not count:
            self.rounds = ()
        elif topology.shards == 1 and not job.allow_partial:
            self.rounds = ((Request(0, range(count), k, (0.0,) * count),),)
        else:
            self._merges = [Merge(k, job.options) for _ in job.queries]
            once = job.options.has_budget or job.allow_partial
            rounds = choose_fanout(fanout, k, transport.is_parallel, once)
            self.rounds = filter(None, rounds(self._merges, k, topology.shards))

    def add(self, requests: Sequence[Request], replies: Replies) -> None:
        if not self._merges:
            self._results = list(map(sole_result, replies[0], repeat(self._generation)))
            return
        for request, answers in zip(requests, replies, strict=True):
            for position, answer in zip(request.positions, answers, strict=True):
                self._merges[position].add(request.shard, answer)

    def results(self) -> list[Result]:
        return self._results or [merge.result(self._generation) for merge in self._merges]
