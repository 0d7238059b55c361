"""One open stream to a daemon, which all of a client's calls to that daemon share.

Callers only put work in a queue. gRPC is called from the stream's own threads, so a caller never
waits for the network, and Ctrl-C cannot interrupt gRPC halfway.
"""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import count
from queue import Empty, SimpleQueue
from threading import Thread
from time import monotonic
from typing import Any

import grpc
import msgspec
from grpc import StatusCode

from asc_contract.limits import MAX_MESSAGE_CALLS
from asc_protos.v1 import search_pb2 as pb

Open = Callable[[Iterator[pb.StreamRequest]], Iterator[pb.StreamResponse]]

CODES = {code.value[0]: code for code in StatusCode}
OK = StatusCode.OK  # looking up a member of an enum is slow
NO_ID = 0

# Requests are joined into messages of up to this size.
MESSAGE_BYTES = 1 << 20
# A message costs more than several searches. So while this many are unanswered, calls gather for
# the next one. They wait no longer than HOLD_SECONDS, in case the daemon is busy with slow ones.
MESSAGES_IN_FLIGHT = 2
HOLD_SECONDS = 0.002


class Rpc(msgspec.Struct, eq=False, gc=False):
    """One try of a request at one daemon. It has ended once it has a `code`."""

    kind: str  # "search", "batch" or "get", as the fields of a Call and a Reply are named
    request: bytes
    start: float
    deadline: float
    on_end: Callable[[bool], None]  # told whether it succeeded, in the stream's thread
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

    def __init__(self, open_: Open) -> None:
        self.rpcs: dict[int, Rpc] = {}  # those that have not ended. Whoever pops one ends it.
        self.status: tuple[StatusCode, str] | None = None
        # An RPC in this queue is to be sent, and an id is to be cancelled.
        self._unsent: SimpleQueue[Rpc | int] = SimpleQueue()
        self._is_holding, self._answered = False, SimpleQueue[None]()
        Thread(target=self._receive, args=(open_,), name="asc-stream", daemon=True).start()

    def send(self, rpc: Rpc) -> None:
        rpc.id = next(self._ids)
        self.rpcs[rpc.id] = rpc
        self._unsent.put(rpc)
        if self.status:
            self._fail_all(*self.status)

    def cancel(self, rpc: Rpc) -> None:
        if self.rpcs.pop(rpc.id, None):
            self._unsent.put(rpc.id)

    def _messages(self) -> Iterator[pb.StreamRequest]:
        """gRPC runs this in a thread of its own."""
        last_ids: deque[int] = deque(maxlen=MESSAGES_IN_FLIGHT)  # of the latest messages' calls
        waiting: deque[Rpc | int] = deque()
        while not self.status:
            if not waiting:
                waiting.append(self._unsent.get())
            if len(last_ids) == MESSAGES_IN_FLIGHT:
                self._hold(last_ids)
            while not self._unsent.empty():
                waiting.append(self._unsent.get())
            yield self._message_of(waiting, last_ids)

    def _message_of(self, waiting: deque[Rpc | int], last_ids: deque[int]) -> pb.StreamRequest:
        """Takes from `waiting` as much as one message holds."""
        message, size, now, last_id = pb.StreamRequest(), 0, monotonic(), NO_ID
        for _ in range(min(len(waiting), MAX_MESSAGE_CALLS)):
            if isinstance(item := waiting.popleft(), int):
                message.cancelled.append(item)
            elif size and size + len(item.request) > MESSAGE_BYTES:
                waiting.appendleft(item)
                break
            elif item.id in self.rpcs:
                call = message.calls.add(id=item.id, timeout=item.deadline - now)
                getattr(call, item.kind).MergeFromString(item.request)
                size, last_id = size + len(item.request), item.id
        last_ids.append(last_id)
        return message

    def _hold(self, last_ids: deque[int]) -> None:
        self._is_holding = True
        if all(map(self.rpcs.__contains__, last_ids)):
            with suppress(Empty):
                self._answered.get(timeout=HOLD_SECONDS)
        self._is_holding = False

    def _receive(self, open_: Open) -> None:
        status = StatusCode.UNAVAILABLE, "the daemon ended the stream"
        try:
            for response in open_(self._messages()):
                self._deliver(response)
                del response  # it may be large, and the next may be long in coming
        except grpc.RpcError as error:
            status = error.code(), error.details() or ""
        except ValueError:  # gRPC refuses a call on a closed channel
            status = StatusCode.CANCELLED, "the connection is closed"
        finally:
            self.status = status
            self._unsent.put(NO_ID)  # which wakes the sender, so that it ends
            self._fail_all(*status)

    def _deliver(self, response: pb.StreamResponse) -> None:
        now, rpcs = monotonic(), self.rpcs
        for reply in response.replies[:]:
            if rpc := rpcs.pop(reply.id, None):
                if reply.HasField(rpc.kind):
                    rpc.succeed(getattr(reply, rpc.kind), now)
                else:
                    failure = reply.failure
                    index = failure.query_index if failure.HasField("query_index") else None
                    # OK is no failure, so it means that the reply has an outcome of the wrong kind.
                    code = CODES.get(failure.code or None, StatusCode.UNKNOWN)
                    rpc.fail(code, failure.details, index)
        if self._is_holding:
            self._is_holding = False
            self._answered.put(None)

    def _fail_all(self, code: StatusCode, details: str) -> None:
        with suppress(KeyError):
            while True:
                self.rpcs.popitem()[1].fail(code, details)
