"""One round of a fan-out, in messages. It never waits, so a thread or a coroutine can drive it."""

from collections import deque
from collections.abc import Iterator, Sequence
from time import monotonic

from asc_client.job import Job
from asc_client.remote.errand import Errand, Message, Wake
from asc_client.remote.failures import explain
from asc_client.remote.pool import Pool
from asc_client.remote.wire import pack, unpack_all
from asc_client.transport import Answer, Request
from asc_contract.errors import (
    AuthenticationError,
    InvalidQueryError,
    OverloadedError,
    ShardUnavailableError,
    TopologyError,
)

# Messages in flight to one daemon: one being searched, one waiting, one on its way back.
PIPELINE = 3


class _Stream:
    """One request's messages, each with the range of the request's queries that it holds."""

    def __init__(self, request: Request, messages: Iterator[tuple[slice, Message]]) -> None:
        self.request, self.messages = request, messages
        self.errands: list[tuple[slice, Errand]] = []
        self.answers: list[Answer | None] = [None] * len(request.positions)


class Exchange:
    def __init__(self, pool: Pool, job: Job, requests: Sequence[Request], wake: Wake) -> None:
        self._pool, self._job, self._wake = pool, job, wake
        self._streams = [_Stream(r, pack(job, r)) for r in requests]
        self._ended: deque[tuple[_Stream, slice, Errand]] = deque()
        self.replies = [stream.answers for stream in self._streams]

    def step(self) -> float | None:
        """Does what can be done now. Returns how long to wait for `wake`, or None at the end."""
        # Every daemon gets its next message before time is spent on unpacking.
        while sum(map(self._advance, self._streams)):
            pass
        if self._ended:
            self._receive(*self._ended.popleft())
            return 0  # between two messages, an event loop can do its other work
        checks = [errand.next_check for stream in self._streams for _, errand in stream.errands]
        return max(0.0, min(checks) - monotonic()) if checks else None

    def cancel(self) -> None:
        for stream in self._streams:
            for _, errand in stream.errands:
                errand.cancel()

    def _advance(self, stream: _Stream) -> bool:
        """Collects what has ended, and sends at most one more message. True if it did."""
        job, shard, now = self._job, self._pool.shards[stream.request.shard], monotonic()
        for span, errand in stream.errands[:]:
            if errand.poll(now, job.allow_partial):
                stream.errands.remove((span, errand))
                self._ended.append((stream, span, errand))
        # The pipeline is shared with the client's other calls, each of which is sure of one place.
        has_room = not stream.errands or shard.calls() < PIPELINE * shard.replicas_up()
        is_behind = len(self._ended) > PIPELINE * len(self._streams)
        packed = next(stream.messages, None) if has_room and not is_behind else None
        if packed:
            span, message = packed
            if (timeout := job.time_left()) > 0:
                stream.errands.append((span, Errand(shard, message, timeout, self._wake)))
            elif not job.allow_partial:
                raise job.expired(f"shard {shard.shard}")
        return bool(packed)

    def _receive(self, stream: _Stream, span: slice, errand: Errand) -> None:
        if errand.response is not None:
            stream.answers[span] = unpack_all(errand.response, span.stop - span.start)
            return
        request = stream.request
        positions = request.positions[span]
        error = explain(self._job, request.shard, positions, errand.message, errand.failure)
        if isinstance(error, TopologyError) and not self._job.has_settled:
            # The shard may only have moved to a newer generation, on which the job can start again.
            raise error
        if isinstance(error, ShardUnavailableError) and not isinstance(error, OverloadedError):
            error = self._pool.change_of_index() or error
        is_tolerated = self._job.allow_partial and not self._pool.is_all_down()
        if not is_tolerated or isinstance(error, InvalidQueryError | AuthenticationError):
            raise error
