"""The daemon's end of one client's stream. It costs two tasks, and no thread."""

import asyncio
from collections import deque
from contextlib import suppress
from time import monotonic

import grpc
from google.protobuf.message import DecodeError

from asc_contract.errors import InvalidQueryError
from asc_server.calls import Call, read_calls
from asc_server.failures import CANCELLED, STOPPING, CallError, failure_of
from asc_server.scheduler import Caller, Scheduler

Context = grpc.aio.ServicerContext[bytes, bytes]

# Replies are joined into messages of up to this size, well under a client's usual limit of 4 MiB.
MESSAGE_BYTES = 1 << 20
# With more than this unsent, the client is not reading, and its stream gets no more work done.
MOST_UNSENT_BYTES = 4 << 20
# A daemon that is stopping waits this long for such a client.
CATCHING_UP_SECONDS = 1.0


class Stream(Caller):
    may_run_on_loop = True

    def __init__(self, context: Context, scheduler: Scheduler) -> None:
        super().__init__()
        self._context, self._scheduler = context, scheduler
        self._replies: deque[bytes] = deque()
        self._unsent_bytes = 0  # in those, and in the message that is being written
        self._has_news, self._client_keeps_up = asyncio.Event(), asyncio.Event()
        self._client_keeps_up.set()
        self._fell_behind_at = 0.0
        self._is_ending = False  # it ends as soon as its calls have been answered
        self._failure: CallError | None = None

    async def serve(self) -> CallError | None:
        """Returns the error that the stream must end with, if any."""
        reading = asyncio.create_task(self._read())
        try:
            with suppress(grpc.aio.BaseError):  # the client has gone
                await self._write()
        finally:
            reading.cancel()
            self._scheduler.drop(list(self.calls))
        return self._failure

    def end(self, failure: CallError | None = None) -> None:
        """Takes no more calls, but answers those that it has taken."""
        self._is_ending, self._failure = True, self._failure or failure
        self._has_news.set()

    def is_catching_up(self) -> bool:
        """Whether its calls are set aside, but may well be resumed."""
        return bool(self.calls) and monotonic() < self._fell_behind_at + CATCHING_UP_SECONDS

    def deliver(self, call: Call) -> None:
        if call.failure is not CANCELLED:
            self._replies.append(reply := call.as_reply())
            self._unsent_bytes += len(reply)
            if self._unsent_bytes > MOST_UNSENT_BYTES:
                self._client_keeps_up.clear()
                self._fell_behind_at = monotonic()
                self._scheduler.set_aside(self)
        self._has_news.set()

    async def _read(self) -> None:
        failure = None
        try:
            while isinstance(content := await self._context.read(), bytes):
                await self._client_keeps_up.wait()
                self._take(content)
        except (DecodeError, InvalidQueryError) as error:
            failure = failure_of(error)
        except grpc.aio.BaseError:  # the client has gone
            pass
        finally:
            self.end(failure)

    def _take(self, content: bytes) -> None:
        scheduler, (calls, cancelled) = self._scheduler, read_calls(content, self)
        if cancelled:
            ids = set(cancelled)
            scheduler.drop([call for call in self.calls if call.id in ids])
        for call in calls:
            if self._is_ending:
                scheduler.fail(call, STOPPING)
            else:
                scheduler.submit(call)

    async def _write(self) -> None:
        await self._context.send_initial_metadata(())  # which tells the client that it is admitted
        while self._replies or self.calls or not self._is_ending:
            if self._replies:
                await self._write_message()
            else:
                self._has_news.clear()
                await self._has_news.wait()

    async def _write_message(self) -> None:
        replies = self._replies
        size = len((message := [replies.popleft()])[0])
        while replies and size + len(replies[0]) <= MESSAGE_BYTES:
            size += len(replies[0])
            message.append(replies.popleft())
        await self._context.write(b"".join(message))
        self._unsent_bytes -= size
        if self._unsent_bytes <= MOST_UNSENT_BYTES and not self._client_keeps_up.is_set():
            self._client_keeps_up.set()
            self._scheduler.resume(self)
