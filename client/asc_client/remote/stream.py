"""One open stream to a daemon, which all of a client's calls to that daemon share.

Callers only put work in its queue. The event loop sends and receives, and ends each RPC.
"""

import asyncio
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from time import monotonic
from typing import Any, Literal

import grpc
import msgspec
from grpc import StatusCode

from asc_contract.limits import MAX_MESSAGE_CALLS
from asc_protos.event_loop import doorbell, start_on_loop
from asc_protos.v1 import search_pb2 as pb

# As the fields of a Call and a Reply are named.
Kind = Literal["search", "batch", "get", "scan", "schema"]
GrpcStream = grpc.aio.StreamStreamCall[pb.StreamRequest, pb.StreamResponse]

FAILURE_CODES = {code.value[0]: code for code in StatusCode if code is not StatusCode.OK}
OK = StatusCode.OK  # looking up a member of an enum is slow
CLOSED = StatusCode.CANCELLED, "the connection is closed"
NO_ID = 0
ID_BYTES = 10  # at most, as a varint

# Requests are joined into messages of up to this size.
MESSAGE_BYTES = 1 << 20
# A message costs more than several searches. So while this many are unanswered, calls gather for
# the next one. They wait no longer than HOLD_SECONDS, in case the daemon is busy with slow ones.
MESSAGES_IN_FLIGHT = 2
HOLD_SECONDS = 0.002
GATHERED_CALLS = 8  # half of a client's usual calls, so that the daemon works while the rest gather


class Rpc(msgspec.Struct, eq=False, gc=False):
    """One try of a request at one daemon. It has ended once it has a `code`."""

    kind: Kind
    request: bytes
    start: float
    deadline: float
    on_end: Callable[[bool], object]  # told whether it succeeded; it must not block
    id: int = NO_ID
    code: StatusCode | None = None
    response: Any = None
    end: float = 0.0
    details: str = ""
    query_index: int | None = None

    def succeed(self, response: Any, now: float) -> None:
        self.response, self.end = response, now
        self.code = OK
        self.on_end(True)

    def fail(self, code: StatusCode, details: str = "", query_index: int | None = None) -> None:
        self.details, self.query_index = details, query_index
        self.code = code
        self.on_end(False)


class Stream:
    """When the stream ends, so do its RPCs, with its status. Later ones need a new stream."""

    _ids = count(NO_ID + 1)  # shared, so that an RPC is never taken for another on a later stream

    def __init__(self, open_: Callable[[], GrpcStream]) -> None:
        self.rpcs: dict[int, Rpc] = {}  # those that have not ended. Whoever pops one ends it.
        self.status: tuple[StatusCode, str] | None = None
        self._unsent: deque[Rpc | int] = deque()  # an RPC is to be sent, and an id to be cancelled
        self._last_ids = deque([NO_ID], MESSAGES_IN_FLIGHT)  # one from each of the latest messages
        self._is_holding, self._has_news, self._doorbell = False, asyncio.Event(), doorbell()
        self._has_callers_on_loop = False
        self._writing: asyncio.Task[None] | None = None
        self._grpc_stream: GrpcStream | None = None
        start_on_loop(self._run(open_))

    def send(self, rpc: Rpc) -> None:
        rpc.id = next(self._ids)
        self.rpcs[rpc.id] = rpc
        self._unsent.append(rpc)
        self._has_callers_on_loop = self._doorbell.is_on_loop()
        if self.status:
            self._fail_all(*self.status)
        elif not self._is_holding:
            self._doorbell.ring(self._has_news.set)

    def cancel(self, rpc: Rpc) -> None:
        if self.rpcs.pop(rpc.id, None):
            rpc.request = b""  # it may wait long in the queue of a stream that is stuck
            self._unsent.append(rpc.id)
            self._doorbell.ring(self._has_news.set)

    def close(self) -> None:
        """Only the event loop may call this."""
        self._end(*CLOSED)

    async def _run(self, open_: Callable[[], GrpcStream]) -> None:
        code, details = StatusCode.UNAVAILABLE, "the daemon ended the stream"
        try:
            self._grpc_stream = stream = open_()
            # A refusal comes in place of the metadata. A write that raced it could hide its cause.
            await stream.initial_metadata()
            self._writing = asyncio.create_task(self._write(stream))
            while isinstance(response := await stream.read(), pb.StreamResponse):
                self._deliver(response)
                del response  # it may be large, and the next may be long in coming
        except grpc.aio.AioRpcError as error:
            # grpcio reports INTERNAL if a write finds that the stream has broken.
            code = code if error.code() is StatusCode.INTERNAL else error.code()
            details = error.details() or ""
        except grpc.aio.UsageError:
            code, details = CLOSED
        finally:
            self._end(code, details)

    async def _write(self, stream: GrpcStream) -> None:
        with suppress(grpc.RpcError, asyncio.InvalidStateError):  # `_run` reports why it has ended
            while True:
                if self._has_enough_in_flight():
                    await self._hold()
                while not self._unsent:
                    self._has_news.clear()
                    await self._has_news.wait()
                if self._has_callers_on_loop and len(self.rpcs) > 1:
                    await self._gather()
                await stream.write(self._next_message())

    async def _gather(self) -> None:
        """Callers that share the loop, as a gateway's do, can only add calls while this yields.

        It yields while that brings more. A request takes a turn to be read, and one to be run.
        """
        gathered = 0
        while gathered < len(self._unsent) < GATHERED_CALLS:
            gathered = len(self._unsent)
            await asyncio.sleep(0)
            await asyncio.sleep(0)

    def _has_enough_in_flight(self) -> bool:
        """A message counts as unanswered while its last call is."""
        return all(map(self.rpcs.__contains__, self._last_ids))

    async def _hold(self) -> None:
        """Lets calls gather until a response comes, or something is cancelled."""
        self._is_holding = True
        self._has_news.clear()
        timer = self._doorbell.loop.call_later(HOLD_SECONDS, self._has_news.set)
        await self._has_news.wait()
        timer.cancel()
        self._is_holding = False

    def _next_message(self) -> pb.StreamRequest:
        message, size, now, last_id = pb.StreamRequest(), 0, monotonic(), NO_ID
        for _ in range(min(len(self._unsent), MAX_MESSAGE_CALLS)):
            item = self._unsent[0]
            request = b"" if isinstance(item, int) else item.request
            if size and size + len(request) > MESSAGE_BYTES:
                break
            self._unsent.popleft()
            size += ID_BYTES + len(request)
            if isinstance(item, int):
                message.cancelled.append(item)
            elif request:
                call = message.calls.add(id=item.id, timeout=item.deadline - now)
                getattr(call, item.kind).MergeFromString(request)
                last_id = item.id
        self._last_ids.append(last_id)
        return message

    def _deliver(self, response: pb.StreamResponse) -> None:
        now, rpcs = monotonic(), self.rpcs
        for reply in response.replies[:]:
            if rpc := rpcs.pop(reply.id, None):
                if reply.HasField(rpc.kind):
                    rpc.succeed(getattr(reply, rpc.kind), now)
                else:
                    failure = reply.failure
                    index = failure.query_index if failure.HasField("query_index") else None
                    code = FAILURE_CODES.get(failure.code, StatusCode.UNKNOWN)
                    rpc.fail(code, failure.details, index)
        if self._is_holding:
            self._has_news.set()

    def _end(self, code: StatusCode, details: str) -> None:
        self.status = self.status or (code, details)
        self._fail_all(*self.status)
        if self._writing:
            self._writing.cancel()
        if self._grpc_stream:
            self._grpc_stream.cancel()
        # The connection stays open for as long as anything refers to gRPC's stream.
        self._writing = self._grpc_stream = None

    def _fail_all(self, code: StatusCode, details: str) -> None:
        with suppress(KeyError):
            while True:
                self.rpcs.popitem()[1].fail(code, details)
