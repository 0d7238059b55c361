"""Reaches the shards through their daemons."""

import asyncio
import os
import weakref
from collections.abc import Iterator, Sequence
from functools import partial
from threading import Thread
from typing import NoReturn

from asc_client.remote.pool import SETTLING_SECONDS, Pool
from asc_client.remote.rounds import Outgoing, Round
from asc_client.remote.shard_call import Failure, error_of
from asc_client.remote.waiting import Doorbell, TaskWaiter, ThreadWaiter, Waiter
from asc_client.transport import QUERIES_AT_ONCE, Call, Replies, ShardRequest
from asc_contract import wire
from asc_contract.answer import Document, Result
from asc_contract.errors import (
    AscError,
    AuthenticationError,
    DeadlineExceededError,
    InvalidQueryError,
    OverloadedError,
    ShardUnavailableError,
    TopologyError,
)
from asc_contract.query import Query
from asc_contract.schema import Topology
from asc_protos.turns import Turns
from asc_protos.v1 import search_pb2 as pb

# A batch goes out in messages that stay well under gRPC's usual 4 MiB in both directions, and that
# are small enough for a daemon to search one while the client reads the response to another.
MESSAGE_BYTES = 1 << 20
MESSAGE_HITS = 32_768
MESSAGE_HITS_WITH_DETAILS = 512

# gRPC's own support for forks is not enough: now and then a child that connects crashes or hangs.
FORKED = (
    "this process was forked from one that had connected to daemons, and gRPC does not survive a "
    "fork. Connect only after forking (in gunicorn, without --preload or from post_fork), or use "
    "multiprocessing's 'spawn' method"
)

_grpc_owner: int | None = None  # the process that first connected
_inherited_pools: list[Pool] = []


def claim_grpc() -> None:
    """Call this before connecting. It raises in a child that was forked after a connection."""
    global _grpc_owner
    _grpc_owner = _grpc_owner or os.getpid()
    if _grpc_owner != os.getpid():
        raise AscError(FORKED)


class RemoteTransport:
    """At most `concurrency` rounds run at once, so that one client cannot fill a daemon's queue."""

    def __init__(self, pool: Pool, concurrency: int) -> None:
        self.pool = pool
        self._threads, self._tasks = Turns(concurrency), asyncio.Semaphore(concurrency)
        self._doorbell: Doorbell | None = None
        # The pool's threads would keep a forgotten client's connections open. The garbage collector
        # may run in one of gRPC's threads, which could not wait for its own channel to close.
        weakref.finalize(self, _close_in_background, pool).atexit = False

    @property
    def topology(self) -> Topology:
        return self.pool.topology

    def has_news(self) -> bool:
        return False  # the pool follows commits in the background

    def catch_up(self) -> None:
        pass

    def snapshot(self, call: Call) -> "RemoteSnapshot":
        return RemoteSnapshot(self, call, leaves_out_laggards=False)

    def for_child(self) -> NoReturn:
        raise AscError(FORKED)

    def close(self) -> None:
        self.pool.close()

    def new_waiter(self, call: Call) -> Waiter:
        if not call.is_async:
            return ThreadWaiter()
        loop, doorbell = asyncio.get_running_loop(), self._doorbell
        if not (doorbell and doorbell.loop is loop):
            self._doorbell = doorbell = Doorbell(loop)
        return TaskWaiter(doorbell)

    async def take_turn(self, call: Call) -> Turns | asyncio.Semaphore:
        """Waits until the call may run a round, and returns what it must release afterwards."""
        try:
            if call.is_async:
                if self._tasks.locked():
                    async with asyncio.timeout(call.longest_wait()):
                        await self._tasks.acquire()
                else:  # a timer would cost more than all the rest of this
                    await self._tasks.acquire()
                return self._tasks
            if self._threads.acquire(call.longest_wait()):
                return self._threads
        except TimeoutError:
            pass
        raise DeadlineExceededError(
            f"the client's other calls kept this one from starting within {call.timeout:g} s"
        )


class RemoteSnapshot:
    """One generation, read through daemons.

    Under `allow_partial`, a call starts again if a shard refuses the generation. Shards that lag
    are left out of that second try, or of the first if the shards have long disagreed.
    """

    is_remote = True

    def __init__(self, transport: RemoteTransport, call: Call, leaves_out_laggards: bool) -> None:
        self._transport, self._pool, self.call = transport, transport.pool, call
        self._leaves_out_laggards = call.allow_partial and (
            leaves_out_laggards or self._pool.is_split()
        )
        self.topology = self._pool.newest() if self._leaves_out_laggards else self._pool.topology
        # Written once for all the call's messages: a large filter is slow to write, quick to copy.
        self._options = pb.Options(generation_id=self.topology.generation_id)
        wire.write_options(self._options, call.options)

    async def search(self, queries: Sequence[Query], requests: Sequence[ShardRequest]) -> Replies:
        replies: list[list[Result | None]] = [[None] * len(r.positions) for r in requests]
        turn, pairs = (
            await self._transport.take_turn(self.call),
            zip(requests, replies, strict=True),
        )
        try:
            if len(queries) == 1:
                await self._round().send_all([self._single(queries, *pair) for pair in pairs])
            else:
                shards = self._pool.shards
                await self._round().pipeline(
                    {shards[each.shard]: self._split(queries, each, to) for each, to in pairs}
                )
        finally:
            turn.release()
        return replies

    async def get(self, ids: list[str]) -> list[Document]:
        responses: list[pb.GetResponse] = []
        messages = []
        for shard in self._pool.shards:
            message = pb.GetRequest(ids=ids, options=self._options)
            message.options.shard = shard.shard
            messages.append(Outgoing(shard, message, (), responses.append))
        turn = await self._transport.take_turn(self.call)
        try:
            await self._round().send_all(messages)
        finally:
            turn.release()
        return [document for each in responses for document in wire.read_documents(each)]

    async def successor(self, error: Exception) -> "RemoteSnapshot | None":
        call, pool = self.call, self._pool
        is_refused = isinstance(error, TopologyError)
        if is_refused and call.allow_partial and not self._leaves_out_laggards:
            # Half the time is kept for the second try.
            await call.offload(pool.settle, min(call.time_left() / 2, SETTLING_SECONDS))
            return RemoteSnapshot(self._transport, call, leaves_out_laggards=True)
        if is_refused:
            await call.offload(pool.settle, min(call.time_left(), SETTLING_SECONDS))
        elif not isinstance(error, ShardUnavailableError):
            return None
        has_been_loaded = is_refused and pool.can_serve(self.topology.generation_id)
        if has_been_loaded or pool.topology is not self.topology:
            return RemoteSnapshot(self._transport, call, self._leaves_out_laggards)
        return None

    def _round(self) -> Round:
        return Round(self.call, self._transport.new_waiter(self.call), self._on_failure)

    def _on_failure(self, outgoing: Outgoing, failure: Failure | None) -> None:
        """Raises, unless `allow_partial` lets the call go on without this shard."""
        error = error_of(self.call, outgoing.shard.shard, outgoing.positions, failure)
        if isinstance(error, TopologyError) and not self._leaves_out_laggards:
            raise error  # the shard may just have a newer generation, to start again on
        if isinstance(error, ShardUnavailableError) and not isinstance(error, OverloadedError):
            error = self._pool.change_of_index() or error
        is_tolerated = self.call.allow_partial and not self._pool.is_all_down()
        if not is_tolerated or isinstance(error, InvalidQueryError | AuthenticationError):
            raise error

    def _split(
        self, queries: Sequence[Query], request: ShardRequest, results: list[Result | None]
    ) -> Iterator[Outgoing]:
        """Cuts a request into messages, whose responses will fill `results`."""
        positions, options = request.positions, self.call.options
        if len(positions) == 1:
            yield self._single(queries, request, results)
            return
        hits = MESSAGE_HITS_WITH_DETAILS if options.fields or options.explain else MESSAGE_HITS
        most, start = max(1, min(QUERIES_AT_ONCE, hits // request.k)), 0
        while start < len(positions):
            message, end, size = pb.SearchBatchRequest(options=self._options), start, 0
            message.options.shard = request.shard
            while end < min(start + most, len(positions)) and size < MESSAGE_BYTES:
                self._write_query(query := message.queries.add(), queries, request, end)
                end, size = end + 1, size + query.ByteSize()
            store = partial(_store_batch, results, start, end)
            yield Outgoing(self._pool.shards[request.shard], message, positions[start:end], store)
            start = end

    def _single(
        self, queries: Sequence[Query], request: ShardRequest, results: list[Result | None]
    ) -> Outgoing:
        message = pb.SearchRequest(options=self._options)
        message.options.shard = request.shard
        self._write_query(message.query, queries, request, 0)
        shard = self._pool.shards[request.shard]
        return Outgoing(shard, message, request.positions, partial(_store, results))

    def _write_query(
        self, message: pb.Query, queries: Sequence[Query], request: ShardRequest, index: int
    ) -> None:
        position = request.positions[index]
        try:
            wire.write_query(message, queries[position], request.k, request.thresholds[index])
        except InvalidQueryError as error:
            raise self.call.invalid(position, error) from None


def _store(results: list[Result | None], response: pb.SearchResponse) -> None:
    results[0] = wire.read_result(response)


def _store_batch(
    results: list[Result | None], start: int, end: int, response: pb.SearchBatchResponse
) -> None:
    responses = response.responses[:]
    if len(responses) != (count := end - start):
        raise ShardUnavailableError(f"a daemon gave {len(responses)} answers to {count} queries")
    results[start:end] = map(wire.read_result, responses)


def _close_in_background(pool: Pool) -> None:
    if _grpc_owner == os.getpid():
        Thread(target=pool.close, daemon=True).start()
    else:  # in a forked child, even collecting a channel would close the parent's connection
        _inherited_pools.append(pool)
