"""What a gateway tells its operator: Prometheus metrics, and logs of failures."""

import logging
from collections import Counter as Tally
from collections.abc import Iterable
from functools import partial

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from asc_gateway.failures import CODES_BY_STATUS, Code, HttpError
from asc_server.logs import log
from asc_server.monitor import SECONDS

OK = 200
CALLER_GONE = 499  # nginx's number for it


class Monitor:
    def __init__(self, routes: Iterable[str]) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        gauge = partial(Gauge, registry=registry, namespace="asc_http")
        self.ready = gauge("ready", "1 while the gateway can answer searches, and otherwise 0.")
        self.connections = gauge("connections", "Connections that are open.")
        self.queue_depth = gauge("queue_depth", "Calls that are waiting or running.")
        self.queue_limit = gauge("queue_limit", "The queue depth at which calls are refused.")
        self._requests = Counter(
            "asc_http_requests",
            "Finished requests, by route and status.",
            ["route", "status"],
            registry=registry,
        )
        seconds = Histogram(
            "asc_http_request_seconds",
            "Seconds from a request's arrival to its answer, for those that succeeded.",
            ["route"],
            registry=registry,
            buckets=SECONDS,
        )
        self._successes = {}
        for route in routes:
            self._successes[route] = self._requests.labels(route, OK), seconds.labels(route)
            # Each series starts at 0, as Prometheus's rate() misses a step from absent to 1.
            for status in (*CODES_BY_STATUS, CALLER_GONE):
                self._requests.labels(route, status)
        self._unlogged: Tally[tuple[str, Code]] = Tally()

    def answered(self, route: str, seconds: float) -> None:
        requests, latencies = self._successes[route]
        requests.inc()
        latencies.observe(seconds)

    def abandoned(self, route: str) -> None:
        self._requests.labels(route, CALLER_GONE).inc()

    def failed(self, route: str, error: HttpError) -> None:
        self._requests.labels(route, error.status).inc()
        if (key := (route, error.code)) in self._unlogged:
            self._unlogged[key] += 1
        else:
            self._unlogged[key] = 0
            _log_failures(route, error.code, 1, **error.logged)

    def flush(self) -> None:
        """Logs how many failures followed the first of their kind."""
        unlogged, self._unlogged = self._unlogged, Tally()
        for key, count in (+unlogged).items():
            _log_failures(*key, count)


def _log_failures(route: str, code: Code, count: int, **fields: object) -> None:
    level = logging.ERROR if code in CODES_BY_STATUS[500] else logging.WARNING
    log(level, "requests failed", route=route, code=code.value, count=count, **fields)
