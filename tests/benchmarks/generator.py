"""The process that puts one load on one engine, under the interpreter of the release measured."""

import asyncio
import gc
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from itertools import cycle
from time import perf_counter, process_time
from typing import Any

from calls import serve
from served.load import Condition, Hit, Load, Target, Turn

Tally = tuple[int, list[float]]  # the queries that one caller has had answered, and its latencies


class Generator:
    """The driver's calls."""

    def open(
        self, engine: str, target: Target, load: Load, queries: list[Any], condition: Condition
    ) -> None:
        self.load, self.queries = load, queries
        new = import_module(f"served.{engine}_caller").Caller
        if load.style == "clients":
            self.callers = [new(target, load, condition) for _ in range(load.callers)]
        else:
            self.callers = [new(target, load, condition)] * load.callers
        self.requests = cycle(self.callers[0].requests(queries))
        self.threads, self.loop = ThreadPoolExecutor(load.callers), asyncio.Runner()
        gc.freeze()  # collections stay on, but do not bill a query for the harness's heap

    def answers(self, count: int) -> list[list[Hit]]:
        """The hits of the first queries, got in the way that is timed."""
        caller = self.callers[0]
        requests = caller.requests(self.queries[:count])
        if self.load.style == "tasks":
            return [hits for each in requests for hits in self.loop.run(caller.call_async(each))]
        return [hits for each in requests for hits in caller.call(each)]

    def segments_scored(self) -> float:
        return self.callers[0].segments_scored(self.queries)

    def turn(self, seconds: float) -> Turn:
        """Start calls for so long, going on through the queries from where the last turn ended."""
        cpu, start = process_time(), perf_counter()
        end = start + seconds
        if self.load.style == "tasks":
            tallies = self.loop.run(self._run_tasks(end))
        else:
            tallies = list(self.threads.map(lambda c: self._run_thread(c, end), self.callers))
        elapsed, cpu = perf_counter() - start, process_time() - cpu
        latencies = [latency for _, each in tallies for latency in each]
        return Turn(sum(queries for queries, _ in tallies), elapsed, cpu, latencies)

    def _run_thread(self, caller: Any, end: float) -> Tally:
        queries, latencies = 0, []
        while (start := perf_counter()) < end:
            queries += len(caller.call(next(self.requests)))
            latencies.append(perf_counter() - start)
        return queries, latencies

    async def _run_tasks(self, end: float) -> list[Tally]:
        return await asyncio.gather(*(self._run_task(caller, end) for caller in self.callers))

    async def _run_task(self, caller: Any, end: float) -> Tally:
        queries, latencies = 0, []
        while (start := perf_counter()) < end:
            queries += len(await caller.call_async(next(self.requests)))
            latencies.append(perf_counter() - start)
        return queries, latencies


if __name__ == "__main__":
    serve(Generator(), int(sys.argv[1]))
