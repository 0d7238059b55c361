"""Refuses an RPC before its message is read, if its token is wrong or the queue is full."""

from functools import cache
from typing import Any

import grpc

from asc_server.failures import QUEUE_IS_FULL, CallError
from asc_server.monitor import METHODS, Monitor
from asc_server.scheduler import Scheduler
from asc_server.security import Security
from asc_server.service import SEARCH_STREAM, SERVICE, abort
from asc_server.stream import Context

# Kubernetes' probes carry no token.
OPEN_TO_ALL = "/grpc.health.v1.Health/"
BY_PATH = {f"/{SERVICE}/{method}": method for method in (*METHODS, SEARCH_STREAM)}
WRONG_TOKEN = CallError(grpc.StatusCode.UNAUTHENTICATED, "its bearer token is missing or wrong")


class Gate(grpc.aio.ServerInterceptor):
    def __init__(self, security: Security, scheduler: Scheduler, monitor: Monitor) -> None:
        self._security, self._scheduler, self._monitor = security, scheduler, monitor

    async def intercept_service(self, continuation: Any, call: grpc.HandlerCallDetails) -> Any:
        method = BY_PATH.get(call.method, "other")
        if not (
            call.method.startswith(OPEN_TO_ALL) or self._security.admits(call.invocation_metadata)
        ):
            failure = WRONG_TOKEN
        elif method in METHODS and self._scheduler.is_full(method):
            failure = QUEUE_IS_FULL
        else:
            return await continuation(call)
        self._monitor.failed(method, failure.code)
        return _refusal(failure)


@cache
def _refusal(failure: CallError) -> Any:
    """A streaming handler, because a unary one would first wait for the whole request."""

    async def refuse(_: object, context: Context) -> None:
        await abort(context, failure)

    return grpc.stream_unary_rpc_method_handler(refuse)
