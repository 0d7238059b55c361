"""What a server tells its operator about its calls: Prometheus metrics, and logs of failures."""

import logging
from bisect import bisect_left
from collections import Counter as Tally
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import accumulate, product
from threading import Lock, Timer

from grpc import StatusCode
from prometheus_client import CollectorRegistry, Gauge, Info, Metric, ProcessCollector
from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector

from asc_server.logs import log

METHODS = "Search", "SearchBatch", "Get", "Scan", "Schema"
SEARCH, SEARCH_BATCH, GET, SCAN, SCHEMA = METHODS
SECONDS = (*(round(step * 10.0**power, 6) for power in range(-4, 1) for step in (1, 2.5, 5)), 10.0)
# Within this many seconds, repeats of one failure are logged as a single count.
LOG_INTERVAL = 1.0
LEVELS = {StatusCode.INTERNAL: logging.ERROR, StatusCode.CANCELLED: logging.DEBUG}
CODES = (
    "CANCELLED DEADLINE_EXCEEDED FAILED_PRECONDITION INTERNAL INVALID_ARGUMENT "
    "RESOURCE_EXHAUSTED UNAUTHENTICATED"
).split()


class _Counts(Collector):
    """Plain numbers, which only the event loop changes. Prometheus's own take a lock each time."""

    def __init__(self, methods: Sequence[str]) -> None:
        # Each series starts at 0, as Prometheus's rate() misses a step from absent to 1.
        self.failures = Tally(dict.fromkeys(product(methods, CODES), 0))
        self.by_bucket = {method: [0] * (len(SECONDS) + 1) for method in methods}
        self.seconds = dict.fromkeys(methods, 0.0)

    def collect(self) -> Iterator[Metric]:
        counter, edges = CounterMetricFamily, [*map(str, SECONDS), "+Inf"]
        calls = counter(
            "asc_calls", "Finished calls, by method and status.", labels=["method", "code"]
        )
        seconds = HistogramMetricFamily(
            "asc_call_seconds",
            "Seconds from a call's arrival to its answer, for calls that succeeded.",
            labels=["method"],
        )
        for method, by_bucket in self.by_bucket.items():
            totals = list(accumulate(by_bucket))
            calls.add_metric([method, "OK"], totals[-1])
            seconds.add_metric(
                [method], list(zip(edges, totals, strict=True)), self.seconds[method]
            )
        for labels, count in list(self.failures.items()):
            calls.add_metric(labels, count)
        yield from (calls, seconds)


class _Searches(Collector):
    def __init__(self) -> None:
        self.queries = self.scored = self.skipped = 0

    def collect(self) -> Iterator[Metric]:
        counter = CounterMetricFamily
        yield counter("asc_queries", "Queries searched, each of a batch included.", self.queries)
        yield counter("asc_segments_scored", "Segments that searches entered.", self.scored)
        yield counter("asc_segments_skipped", "Segments that searches skipped.", self.skipped)


class CallMonitor:
    def __init__(self, methods: Sequence[str], **identity: object) -> None:
        self.identity = identity  # which server this is, for each line of the log
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        gauge = partial(Gauge, registry=registry)
        self.ready = gauge("asc_ready", "1 while the server accepts calls, and otherwise 0.")
        self.queue_depth = gauge("asc_queue_depth", "Calls that are waiting or running.")
        self._counts = _Counts(methods)
        registry.register(self._counts)
        self._unlogged: Tally[tuple[str, StatusCode]] = Tally()
        self._timer: Timer | None = None
        self._lock = Lock()

    def answered(self, method: str, seconds: float) -> None:
        counts = self._counts
        counts.by_bucket[method][bisect_left(SECONDS, seconds)] += 1
        counts.seconds[method] += seconds

    def failed(self, method: str, code: StatusCode, **fields: object) -> None:
        self._counts.failures[method, code.name] += 1
        with self._lock:
            is_first = (key := (method, code)) not in self._unlogged
            self._unlogged[key] += not is_first
            if not self._timer:
                self._timer = Timer(LOG_INTERVAL, self.flush)
                self._timer.daemon = True
                self._timer.start()
        if is_first:
            self._log(method, code, 1, **fields)

    def flush(self) -> None:
        """Logs how many failures followed the first of their kind."""
        with self._lock:
            unlogged, self._unlogged, self._timer = self._unlogged, Tally(), None
        for (method, code), count in (+unlogged).items():
            self._log(method, code, count)

    def _log(self, method: str, code: StatusCode, count: int, **fields: object) -> None:
        fields |= {"method": method, "code": code.name, "count": count}
        log(LEVELS.get(code, logging.WARNING), "calls failed", **self.identity, **fields)


class Monitor(CallMonitor):
    """A daemon's."""

    def __init__(self, shard: int) -> None:
        super().__init__(METHODS, shard=shard)
        gauge = partial(Gauge, registry=(registry := self.registry))
        self.index = Info("asc_index", "The index and shard that are served.", registry=registry)
        self.generation = gauge("asc_generation", "The latest generation that is served.")
        self.generation_lag = gauge("asc_generation_lag", "Generations published but not served.")
        self.generation_in_use = gauge(
            "asc_generation_in_use", "The oldest generation that clients still ask for."
        )
        self.generations_held = gauge("asc_generations_held", "Generations held in memory.")
        self.queue_limit = gauge("asc_queue_limit", "The queue depth at which calls are refused.")
        self._searches = _Searches()
        registry.register(self._searches)

    def searched(self, queries: int, segments_scored: int, segments_skipped: int) -> None:
        counts = self._searches
        counts.queries += queries
        counts.scored += segments_scored
        counts.skipped += segments_skipped
