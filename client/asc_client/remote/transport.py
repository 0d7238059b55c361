"""Reaches the shards through their daemons."""

import asyncio
import weakref
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from itertools import repeat, starmap
from threading import Lock
from typing import NoReturn

from grpc import StatusCode

from asc_client.generations import UsedNumbers, replaced
from asc_client.remote.catching_up import CatchingUp
from asc_client.remote.numbered import NumberedGenerations
from asc_client.remote.pool import SETTLING_SECONDS, Pool
from asc_client.remote.process import FORKED, close_forgotten
from asc_client.remote.replicas import log
from asc_client.remote.requests import Requests
from asc_client.remote.rounds import Round
from asc_client.remote.shard_call import ShardCall, error_of
from asc_client.remote.turns import Turns
from asc_client.remote.waiting import TaskWaiter, ThreadWaiter, Waiter, run_on_loop
from asc_client.remote.writing import RemoteWriter
from asc_client.sources import Source
from asc_client.transport import Call, Replies, ShardRequest
from asc_contract import wire
from asc_contract.answer import Document, Result
from asc_contract.commit import Commit
from asc_contract.errors import (
    AscError,
    AuthenticationError,
    DeadlineExceededError,
    GenerationNotFoundError,
    InvalidQueryError,
    OverloadedError,
    ShardUnavailableError,
    TopologyError,
)
from asc_contract.options import Options
from asc_contract.pages import Page, PageRequest, SchemaPage
from asc_contract.query import Query, QueryLike
from asc_contract.schema import Description, Topology
from asc_contract.writes import Write
from asc_protos.event_loop import Doorbell


class RemoteTransport:
    """At most `concurrency` rounds run at once, so that one client cannot fill a daemon's queue."""

    def __init__(self, pool: Pool, concurrency: int) -> None:
        self.pool, self.numbered, self.used = pool, NumberedGenerations(pool), UsedNumbers()
        self._threads, self._tasks = Turns(concurrency), asyncio.Semaphore(concurrency)
        self._doorbell: Doorbell | None = None
        self.written, self._writer, self._catching_up = 0, RemoteWriter(pool), CatchingUp(pool)
        self._noting_write = Lock()
        # The pool's probes would keep a forgotten client's connections open.
        weakref.finalize(self, close_forgotten, pool).atexit = False

    @property
    def topology(self) -> Topology:
        return self.pool.topology

    def has_news(self) -> bool:
        return False  # the pool follows commits in the background

    def catch_up(self) -> None:
        pass

    def snapshot(self, call: Call) -> "RemoteSnapshot":
        return RemoteSnapshot(self, call, leaves_out_laggards=False)

    async def numbered_snapshot(self, call: Call, number: int) -> "PinnedSnapshot":
        self.used.check(topology := await self.numbered.find(call, number))
        return PinnedSnapshot(self, call, topology)

    async def reach(self, call: Call) -> None:
        written = self.written
        try:
            await run_on_loop(
                call, self._catching_up.reach(call, max(written, call.min_generation))
            )
        except (GenerationNotFoundError, ShardUnavailableError) as error:
            if changed := self.pool.change_of_index():
                raise changed from None
            is_for_own_write = (
                isinstance(error, GenerationNotFoundError) and written > call.min_generation
            )
            if not (is_for_own_write and await self._forget_if_restored(call, written)):
                raise

    async def write(self, call: Call, write: Write, source: Source | None) -> Commit:
        """It waits for the daemons too, so that searches need not, and new clients see it."""
        written, known = self.written, self.pool.topology.generation if self.pool.shards else 0
        commit = await self._writer.write(call, write, source)
        try:
            with suppress(AscError):  # the write stands, and the next search reports the fault
                if commit.generation <= max(known, written):
                    await self._look_for_restore(call, written)
                if self.pool.daemons_up() and self.pool.topology.generation < commit.generation:
                    await run_on_loop(call, self._catching_up.reach(call, commit.generation))
        finally:
            with self._noting_write:
                self.written = max(self.written, commit.generation)
        return commit

    async def _look_for_restore(self, call: Call, written: int) -> None:
        """A commit with an old number changed nothing, is a repeat, or is in a restored index. In
        the last case the daemons have higher numbers, but not the commit."""
        await run_on_loop(call, self._catching_up.refresh_all(call))
        if self.pool.shards and self.pool.topology.generation < written:
            await self._forget_if_restored(call, written)

    async def _forget_if_restored(self, call: Call, written: int) -> bool:
        """Only the writer can tell a restored index from daemons that lag."""
        if is_restored := await self._writer.is_before(call, written):
            log.warning("the index has been restored to before this client's last write")
            with self._noting_write:
                self.written = 0 if self.written == written else self.written
        return is_restored

    def daemons(self) -> dict[str, Description]:
        replicas = self.pool.daemons_up()
        return {str(each.endpoint): each.description for each in replicas if each.description}

    def search_directly(self, call: Call, query: QueryLike, k: int) -> None:
        """Daemons are always asked in rounds."""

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
        self._requests: Requests | None = None
        if self.topology is not transport.used.latest:
            transport.used.note(self.topology)

    async def search(
        self, queries: Sequence[Query], requests: Sequence[ShardRequest], options: Options
    ) -> Replies:
        if len(queries) > 1:
            return await self._search_batch(queries, requests, options)
        shard_calls = self._requests_with(options).singles(queries[0], requests)
        await self._run_round(Round.send_all, shard_calls)
        replies: list[tuple[Result | None]] = []
        for each in shard_calls:
            replies.append(
                (None if each.response is None else wire.read_result(each.response, options),)
            )
        return replies

    async def get(self, ids: list[str]) -> list[Document]:
        shard_calls = self._requests_with(self.call.options).gets(ids)
        await self._run_round(Round.send_all, shard_calls)
        return [found for each in shard_calls for found in wire.read_documents(each.response)]

    async def pages(self, requests: Mapping[int, PageRequest]) -> list[Page | None]:
        shard_calls = list(starmap(self._requests_with(self.call.options).page, requests.items()))
        await self._run_round(Round.send_all, shard_calls)
        return [None if c.response is None else wire.read_page(c.response) for c in shard_calls]

    async def schema_page(self, cursor: bytes) -> SchemaPage:
        """Every shard has the whole schema, so it asks the first that can answer."""
        generation, requests = self.topology.generation_id, self._requests_with(self.call.options)
        *others, last = sorted(self._pool.shards, key=lambda shard: not shard.has_up(generation))
        for shard in others:
            with suppress(ShardUnavailableError):
                return await self._schema_page(requests.schema_page(shard.shard, cursor))
        return await self._schema_page(requests.schema_page(last.shard, cursor))

    async def continued(self, call: Call) -> "PinnedSnapshot":
        snapshot = PinnedSnapshot(self._transport, call, self.topology)
        if not self._transport.numbered.is_held(self.topology):
            await snapshot.have_loaded()
        return snapshot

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

    async def _schema_page(self, shard_call: ShardCall) -> SchemaPage:
        await self._run_round(Round.send_all, [shard_call])
        return wire.read_schema_page(shard_call.response)

    def _requests_with(self, options: Options) -> Requests:
        """A fan-out's rounds all have the same options, which are written once."""
        if self._requests is None or self._requests.options is not options:
            generation = self.topology.generation_id
            self._requests = Requests(self.call, self._pool.shards, generation, options)
        return self._requests

    async def _run_round(self, run: Callable[..., Awaitable[None]], *arguments: object) -> None:
        call, transport = self.call, self._transport
        round_ = Round(call, transport.new_waiter(call), self._on_failure)
        turn = await transport.take_turn(call)
        try:
            await run(round_, *arguments)
        finally:
            try:
                round_.cancel()
            finally:
                turn.release()

    async def _search_batch(
        self, queries: Sequence[Query], requests: Sequence[ShardRequest], options: Options
    ) -> Replies:
        shards, batches = self._pool.shards, self._requests_with(options).batches
        unsent = {shards[each.shard]: batches(queries, each) for each in requests}
        results: dict[int, dict[int, Result]] = {each.shard: {} for each in requests}

        def store(shard_call: ShardCall) -> None:
            responses, positions = shard_call.response.responses[:], shard_call.positions
            if len(responses) != len(positions):
                counts = f"{len(responses)} answers to {len(positions)} queries"
                raise ShardUnavailableError(f"a daemon gave {counts}")
            found = zip(positions, map(wire.read_result, responses, repeat(options)), strict=True)
            results[shard_call.shard.shard].update(found)

        await self._run_round(Round.pipeline, unsent, store)
        return [list(map(results[each.shard].get, each.positions)) for each in requests]

    def _on_failure(self, shard_call: ShardCall) -> None:
        """Raises, unless `allow_partial` lets the call go on without this shard."""
        error = error_of(self.call, shard_call)
        if isinstance(error, TopologyError) and not self._leaves_out_laggards:
            raise error  # the shard may just have a newer generation, to start again on
        if isinstance(error, ShardUnavailableError) and not isinstance(error, OverloadedError):
            error = self._pool.change_of_index() or error
        is_too_old = shard_call.failure and shard_call.failure.code is StatusCode.UNIMPLEMENTED
        is_tolerated = self.call.allow_partial and not (is_too_old or self._pool.is_all_down())
        if not is_tolerated or isinstance(error, InvalidQueryError | AuthenticationError):
            raise error


class PinnedSnapshot(RemoteSnapshot):
    """A generation that the call must keep to. A shard that lacks it is never just left out."""

    def __init__(self, transport: RemoteTransport, call: Call, topology: Topology) -> None:
        self._transport, self._pool, self.call = transport, transport.pool, call
        self.topology, self._leaves_out_laggards, self._requests = topology, False, None

    async def have_loaded(self) -> None:
        """Waits until each shard that is up holds it. Raises GenerationNotFoundError."""
        found = await self._transport.numbered.look_up(self.call, self.topology.generation)
        if found.generation_id != self.topology.generation_id:
            raise replaced(found.generation)

    async def successor(self, error: Exception) -> "PinnedSnapshot | None":
        """A daemon may have dropped the generation, or restarted, since it last listed it."""
        is_lost = type(error) is ShardUnavailableError
        # The replica that held it may have gone, and left others that have yet to load it.
        has_others = is_lost and not self._transport.numbered.is_held(self.topology)
        if not (has_others or isinstance(error, TopologyError)) or self._pool.change_of_index():
            return None
        await self.have_loaded()
        return self
