"""Refuses an RPC before its message is read, if its token is wrong or the queue is full."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

import grpc

from asc_server.failures import CallError
from asc_server.monitor import CallMonitor
from asc_server.security import Metadata
from asc_server.service import abort
from asc_server.stream import Context

# Kubernetes' probes carry no token.
OPEN_TO_ALL = "/grpc.health.v1.Health/"
WRONG_TOKEN = CallError(grpc.StatusCode.UNAUTHENTICATED, "its bearer token is missing or wrong")

# Gets a call's path, the name of its method or "other", and its metadata.
Judge = Callable[[str, str, Metadata], CallError | None]


class Gate(grpc.aio.ServerInterceptor):
    def __init__(
        self, judge: Judge, service: str, methods: Iterable[str], monitor: CallMonitor
    ) -> None:
        self._judge, self._monitor = judge, monitor
        self._by_path = {f"/{service}/{method}": method for method in methods}

    async def intercept_service(self, continuation: Any, call: grpc.HandlerCallDetails) -> Any:
        path, method = call.method, self._by_path.get(call.method, "other")
        if path.startswith(OPEN_TO_ALL) or not (
            failure := self._judge(path, method, call.invocation_metadata)
        ):
            return await continuation(call)
        if failure.code is not grpc.StatusCode.UNIMPLEMENTED:  # by which clients find the writer
            self._monitor.failed(method, failure.code)
        return _refusal(failure)


@cache
def _refusal(failure: CallError) -> Any:
    """A streaming handler, because a unary one would first wait for the whole request."""

    async def refuse(_: object, context: Context) -> None:
        await abort(context, failure)

    return grpc.stream_unary_rpc_method_handler(refuse)
