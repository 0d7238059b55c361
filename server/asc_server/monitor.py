"""What a daemon tells its operator about its calls: Prometheus metrics, and logs of failures."""

import logging
from collections import Counter as Tally
from functools import cache, partial
from threading import Lock, Timer

from grpc import StatusCode
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Info, ProcessCollector

from asc_server.logs import log

SECONDS = (*(step * 10.0**power for power in range(-4, 1) for step in (1, 2.5, 5)), 10)
# Within this many seconds, repeats of one failure are logged as a single count.
LOG_INTERVAL = 1.0
LEVELS = {StatusCode.INTERNAL: logging.ERROR, StatusCode.CANCELLED: logging.DEBUG}
CODES = (
    "OK CANCELLED DEADLINE_EXCEEDED FAILED_PRECONDITION INTERNAL INVALID_ARGUMENT "
    "RESOURCE_EXHAUSTED UNAUTHENTICATED"
).split()


class Monitor:
    def __init__(self, shard: int) -> None:
        self._shard = shard
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        gauge, counter = partial(Gauge, registry=registry), partial(Counter, registry=registry)
        self.index = Info("asc_index", "The index and shard that are served.", registry=registry)
        self.ready = gauge("asc_ready", "1 while the daemon accepts calls, and otherwise 0.")
        self.generation = gauge("asc_generation", "The latest generation that is served.")
        self.generation_lag = gauge("asc_generation_lag", "Generations published but not served.")
        self.generation_in_use = gauge(
            "asc_generation_in_use", "The oldest generation that clients still ask for."
        )
        self.generations_held = gauge("asc_generations_held", "Generations held in memory.")
        self.queue_depth = gauge("asc_queue_depth", "Calls that are waiting or running.")
        self.queue_limit = gauge("asc_queue_limit", "The queue depth at which calls are refused.")
        calls = counter("asc_calls", "Finished calls, by method and status.", ["method", "code"])
        seconds = Histogram(
            "asc_call_seconds",
            "Seconds from a call's arrival to its answer, for calls that succeeded.",
            ["method"],
            buckets=[round(edge, 6) for edge in SECONDS],
            registry=registry,
        )
        self._calls, self._seconds = cache(calls.labels), cache(seconds.labels)
        self._queries = counter("asc_queries", "Queries searched, each of a batch included.")
        self._scored = counter("asc_segments_scored", "Segments that searches entered.")
        self._skipped = counter("asc_segments_skipped", "Segments that searches skipped.")
        self._unlogged: Tally[tuple[str, StatusCode]] = Tally()
        self._timer: Timer | None = None
        self._lock = Lock()

    def expect(self, method: str) -> None:
        """Starts a method's series at 0, as Prometheus's rate() misses a step from absent to 1."""
        self._seconds(method)
        for code in CODES:
            self._calls(method, code)

    def answered(self, method: str, seconds: float) -> None:
        self._calls(method, "OK").inc()
        self._seconds(method).observe(seconds)

    def searched(self, queries: int, segments_scored: int, segments_each: int) -> None:
        self._queries.inc(queries)
        self._scored.inc(segments_scored)
        self._skipped.inc(max(0, queries * segments_each - segments_scored))

    def failed(self, method: str, code: StatusCode, **fields: object) -> None:
        self._calls(method, code.name).inc()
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
        log(LEVELS.get(code, logging.WARNING), "calls failed", shard=self._shard, **fields)
