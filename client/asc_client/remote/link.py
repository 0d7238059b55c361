"""A client's connection to one daemon: its stream for searches, and its Describe calls."""

import asyncio
from functools import cached_property
from threading import Lock
from typing import Any, cast

import grpc

from asc_client.remote.dialler import Dialler, Endpoint
from asc_client.remote.stream import GrpcStream, Rpc, Stream
from asc_contract.schema import Description
from asc_contract.wire import read_description
from asc_protos.v1 import search_pb2 as pb
from asc_protos.v1.search_pb2_grpc import SearchServiceStub

RpcError = grpc.aio.AioRpcError
CLOSED = RpcError(grpc.StatusCode.CANCELLED, grpc.aio.Metadata(), grpc.aio.Metadata(), "closed")


class Link:
    """Any thread may send and cancel. Its coroutines, which call gRPC, are for the event loop."""

    def __init__(self, endpoint: Endpoint, dialler: Dialler) -> None:
        self._dial, self._metadata = dialler.dial(endpoint), dialler.metadata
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
        self, generation_ids: list[str], timeout: float, number: int = 0
    ) -> Description | RpcError:
        request = pb.DescribeRequest(generation_ids=generation_ids, generation_number=number)
        try:
            response = await self._stub.Describe(request, timeout=timeout, metadata=self._metadata)
        except RpcError as error:
            return error.with_traceback(None)  # whose frames would keep the connection open
        except grpc.aio.UsageError:
            return CLOSED
        except asyncio.CancelledError:
            if cast(asyncio.Task[Any], asyncio.current_task()).cancelling():
                raise
            return CLOSED  # closing the channel cancels its calls
        return read_description(response)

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
