"""A client's connection to one address: a daemon's stream and Describe calls, or the writer's."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from threading import Lock
from typing import Any, cast

import grpc

from asc_client.remote.dialler import Dialler, Endpoint
from asc_client.remote.stream import GrpcStream, Rpc, Stream
from asc_contract.schema import Description
from asc_contract.wire import read_description
from asc_protos import ROLE_KEY, WRITER_ROLE
from asc_protos.v1 import search_pb2 as pb
from asc_protos.v1.search_pb2_grpc import SearchServiceStub

RpcError = grpc.aio.AioRpcError
CLOSED = "the client has closed the connection"
WRITE_SERVICE = "/asc.v1.WriteService/"


def trailer(error: RpcError, key: str) -> object:
    return next((value for name, value in error.trailing_metadata() or () if name == key), None)


def is_from_writer(error: RpcError) -> bool:
    """The writer answers Describe with an error, so that earlier releases take it for no daemon."""
    return trailer(error, ROLE_KEY) == WRITER_ROLE


def failure(code: grpc.StatusCode, details: str) -> RpcError:
    return RpcError(code, grpc.aio.Metadata(), grpc.aio.Metadata(), details)


@contextmanager
def closing_as_failure() -> Iterator[None]:
    """Closing a channel cancels its calls, which must not look like the caller's own cancelling."""
    try:
        yield
    except (grpc.aio.UsageError, asyncio.CancelledError):
        if cast(asyncio.Task[Any], asyncio.current_task()).cancelling():
            raise
        raise failure(grpc.StatusCode.CANCELLED, CLOSED) from None


class Link:
    """Any thread may send and cancel. Its coroutines, which call gRPC, are for the event loop."""

    def __init__(self, endpoint: Endpoint, dialler: Dialler) -> None:
        self._dial, self._metadata = dialler.dial(endpoint), dialler.metadata
        self._write_metadata = dialler.write_metadata
        self._stream: Stream | None = None
        self._opening = Lock()

    def send(self, rpc: Rpc) -> None:
        if not (stream := self._stream) or stream.status:
            with self._opening:
                if not (stream := self._stream) or stream.status:
                    self._stream = stream = Stream(self._open_stream)
        stream.send(rpc)

    def cancel(self, rpc: Rpc) -> None:
        if self._stream:
            self._stream.cancel(rpc)

    def rpcs(self) -> int:
        """How many are in flight."""
        return len(self._stream.rpcs) if self._stream else 0

    async def describe(
        self, generation_ids: list[str], timeout: float, number: int = 0, refresh: bool = False
    ) -> Description | RpcError:
        request = pb.DescribeRequest(
            generation_ids=generation_ids, generation_number=number, refresh=refresh
        )
        try:
            with closing_as_failure():
                response = await self._stub.Describe(
                    request, timeout=timeout, metadata=self._metadata
                )
        except RpcError as error:
            return error.with_traceback(None)  # whose frames would keep the connection open
        return read_description(response)

    async def ask_writer(self, method: str, request: bytes) -> bytes:
        """Raises RpcError."""
        with closing_as_failure():
            rpc: Any = self._channel.unary_unary(WRITE_SERVICE + method)
            response: bytes = await rpc(request, metadata=self._write_metadata)
        return response

    async def open_write_stream(self) -> Any:
        with closing_as_failure():
            rpc: Any = self._channel.stream_stream(WRITE_SERVICE + "WriteStream")
            return rpc(metadata=self._write_metadata)

    async def close(self) -> None:
        if self._stream:
            self._stream.close()
        await self._channel.close()

    @cached_property
    def _channel(self) -> grpc.aio.Channel:
        return self._dial()

    @cached_property
    def _stub(self) -> Any:
        return SearchServiceStub(self._channel)

    def _open_stream(self) -> GrpcStream:
        stream: GrpcStream = self._stub.SearchStream(metadata=self._metadata)
        return stream
