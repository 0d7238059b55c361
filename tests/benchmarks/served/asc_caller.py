"""Calls ASC as its documentation shows, through only what release 0.1.0 already had."""

from itertools import count
from typing import Any

from asc_client import AsyncClient, Client, Result, Tls
from served.load import Condition, Hit, Load, Target

BATCH = 100


class Caller:
    """One client. `call` takes one of the `requests`, and returns the hits for each query in it."""

    _calls = count(2)

    def __init__(self, target: Target, load: Load, condition: Condition | None) -> None:
        self.load, self.condition = load, condition
        self.options: dict[str, Any] = {"k": load.k}
        if load.text:
            self.options["fields"] = ["text"]
        if load.fanout:
            self.options["fanout"] = load.fanout
        kind = AsyncClient if load.style == "tasks" else Client
        if load.is_embedded:
            self.client = kind.open(target.address)
        elif load.tls:
            self.client = kind.connect(target.address, tls=Tls(ca=target.certificate))
        else:
            self.client = kind.connect(target.address)
        self.call = getattr(self, f"_{load.call}")

    def requests(self, queries: list[Any]) -> list[Any]:
        if self.load.call == "search_batch":
            return [queries[start : start + BATCH] for start in range(0, len(queries), BATCH)]
        if self.load.call == "get":
            return [result.ids for result in self.client.search_batch(queries, k=self.load.k)]
        return queries

    def segments_scored(self, queries: list[Any]) -> float:
        results = self.client.search_batch(queries, **self._options())
        return sum(result.stats.segments_scored for result in results) / len(results)

    async def call_async(self, query: Any) -> list[list[Hit]]:
        return [self._read(await self.client.search(query, **self._options()))]

    def _search(self, query: Any) -> list[list[Hit]]:
        return [self._read(self.client.search(query, **self._options()))]

    def _search_batch(self, queries: list[Any]) -> list[list[Hit]]:
        return list(map(self._read, self.client.search_batch(queries, **self._options())))

    def _get(self, ids: list[str]) -> list[list[Hit]]:
        return [[(document.id, None, document.text) for document in self.client.get(ids)]]

    def _options(self) -> dict[str, Any]:
        if not self.load.filter:
            return self.options
        field, limit = self.condition
        if self.load.filter == "new":  # a unique fraction admits the same, but defeats the cache
            limit += 1 / next(self._calls)
        return self.options | {"filter": {field: {"$lte": limit}}}

    def _read(self, result: Result) -> list[Hit]:
        """Touch all that was asked for, so that nothing is saved by making it lazily."""
        if self.load.text:
            return [(hit.id, hit.score, hit.text) for hit in result]
        return [(id_, score, None) for id_, score in zip(result.ids, result.scores, strict=True)]
