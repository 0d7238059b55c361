"""Refuses a call before its message is read, if its token is wrong or the queue is full."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Any, ParamSpec, TypeVar

import grpc
from grpc import StatusCode

from asc_server.monitor import Monitor
from asc_server.security import Security
from asc_server.service import GET, SEARCH, SEARCH_BATCH, SERVICE

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")

# Kubernetes' probes carry no token.
OPEN_TO_ALL = "/grpc.health.v1.Health/"
# Batches may fill this share of the queue. The rest is kept for single queries.
BATCH_SHARE = 0.75


class SearchQueue(ThreadPoolExecutor):
    """A thread for each queued call, so that calls wait only for their turn on the shard."""

    def __init__(self, limit: int) -> None:
        super().__init__(limit, "search")
        self.limit = limit
        self.calls: set[Future[Any]] = set()

    def submit(
        self,
        function: Callable[Arguments, Returned],
        /,
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Future[Returned]:
        self.calls.add(call := super().submit(function, *args, **kwargs))
        call.add_done_callback(self.calls.discard)
        return call


class Gate(grpc.ServerInterceptor):
    """gRPC runs this in its one accepting thread, so two calls never race to fill the queue."""

    def __init__(self, security: Security, queue: SearchQueue, monitor: Monitor) -> None:
        self._security, self._queue, self._monitor = security, queue, monitor
        self._limits = {
            f"/{SERVICE}/{SEARCH}": (SEARCH, queue.limit),
            f"/{SERVICE}/{GET}": (GET, queue.limit),
            f"/{SERVICE}/{SEARCH_BATCH}": (SEARCH_BATCH, BATCH_SHARE * queue.limit),
        }

    def intercept_service(self, continuation: Any, call: grpc.HandlerCallDetails) -> Any:
        method, limit = self._limits.get(call.method, ("other", None))
        if not (
            call.method.startswith(OPEN_TO_ALL) or self._security.admits(call.invocation_metadata)
        ):
            self._monitor.failed(method, StatusCode.UNAUTHENTICATED)
            return _refusal(StatusCode.UNAUTHENTICATED, "its bearer token is missing or wrong")
        if limit and len(self._queue.calls) >= limit:
            self._monitor.failed(method, StatusCode.RESOURCE_EXHAUSTED)
            return _refusal(StatusCode.RESOURCE_EXHAUSTED, "the daemon's queue is full")
        return continuation(call)


@cache
def _refusal(code: StatusCode, details: str) -> Any:
    """A streaming handler, because a unary one would first wait for the whole request."""
    return grpc.stream_unary_rpc_method_handler(lambda _, context: context.abort(code, details))
