"""A client's connection to one daemon: its stream for searches, and its Describe calls."""

from concurrent.futures import CancelledError, Future
from functools import cached_property
from threading import Lock
from typing import Any

import grpc

from asc_client.remote.dialler import Dialler, Endpoint
from asc_client.remote.stream import GrpcStream, Rpc, Stream
from asc_contract.schema import Description
from asc_contract.wire import read_description
from asc_protos.event_loop import start_on_loop
from asc_protos.v1 import search_pb2 as pb
from asc_protos.v1.search_pb2_grpc import SearchServiceStub

# What a future of `describe` raises: the daemon's refusal, or that the link has been closed.
NO_DESCRIPTION = (grpc.aio.AioRpcError, grpc.aio.UsageError, CancelledError)


class Link:
    """Any thread may use it. Only its private methods call gRPC, and they run on the event loop."""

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

    def describe(self, generation_ids: list[str], timeout: float) -> Future[Description]:
        request = pb.DescribeRequest(generation_ids=generation_ids)
        return start_on_loop(self._describe(request, timeout))

    def close(self) -> Future[None]:
        return start_on_loop(self._close())

    @cached_property
    def _channel(self) -> grpc.aio.Channel:
        return self._dial()

    @cached_property
    def _stub(self) -> Any:
        return SearchServiceStub(self._channel)

    def _open_stream(self) -> GrpcStream:
        stream: GrpcStream = self._stub.SearchStream(metadata=self._metadata)
        return stream

    async def _describe(self, request: pb.DescribeRequest, timeout: float) -> Description:
        response = await self._stub.Describe(request, timeout=timeout, metadata=self._metadata)
        return read_description(response)

    async def _close(self) -> None:
        if self._stream:
            self._stream.close()
        await self._channel.close()
