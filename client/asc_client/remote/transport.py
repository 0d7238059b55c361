"""The transport to daemons, for threads and for coroutines."""

import asyncio
import os
import weakref
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from threading import Thread
from typing import NoReturn

import grpc

from asc_client.job import Job
from asc_client.remote.errand import REPLICA_FAULTS
from asc_client.remote.exchange import Exchange
from asc_client.remote.failures import explain
from asc_client.remote.pool import SETTLING_SECONDS, Pool
from asc_client.remote.semaphore import FairSemaphore
from asc_client.remote.wire import pack_one, unpack
from asc_client.topology import Topology
from asc_client.transport import Answer, Replies, Request
from asc_contract.errors import (
    AscError,
    DeadlineExceededError,
    ShardUnavailableError,
    TopologyError,
)
from asc_contract.limits import MAX_K

# gRPC's own support for forks is not enough: now and then a child that connects crashes or hangs.
FORKED = (
    "this process was forked from one that had connected to daemons, and gRPC does not survive a "
    "fork. Connect only after forking (in gunicorn, without --preload or from post_fork), or use "
    "multiprocessing's 'spawn' method"
)

_grpc_owner: int | None = None  # the process that first connected
_inherited_pools: list[Pool] = []


def claim_grpc() -> None:
    """Call it before connecting."""
    global _grpc_owner
    _grpc_owner = _grpc_owner or os.getpid()
    if _grpc_owner != os.getpid():
        raise AscError(FORKED)


class RemoteTransport:
    """At most `concurrency` exchanges run at once, so that one client cannot fill a queue."""

    is_parallel = True
    max_k = MAX_K

    def __init__(self, pool: Pool, concurrency: int) -> None:
        self._pool = pool
        self._threads, self._tasks = FairSemaphore(concurrency), asyncio.Semaphore(concurrency)
        # The pool's threads would keep a forgotten client's connections open. The collector may
        # run in one of gRPC's threads, which could not wait for its own channel to close.
        weakref.finalize(self, _close_in_background, pool).atexit = False

    @property
    def topology(self) -> Topology:
        return self._pool.topology

    def has_news(self) -> bool:
        """The pool catches up by itself."""
        return False

    def catch_up(self) -> None:
        pass

    def pin(self, job: Job) -> None:
        pool = self._pool
        if job.allow_partial and (job.has_settled or pool.is_split()):
            job.topology, job.has_settled = pool.partial_topology(), True
        else:
            job.topology = pool.topology

    def has_moved_on(self, job: Job, error: Exception) -> bool:
        if isinstance(error, TopologyError) and job.allow_partial and not job.has_settled:
            # Half the time is kept for the second try, which leaves out shards that still refuse.
            self._pool.settle(min(job.time_left() / 2, SETTLING_SECONDS))
            job.has_settled = True
            return True
        if isinstance(error, TopologyError):
            self._pool.settle(min(job.time_left(), SETTLING_SECONDS))
            if self._pool.can_serve(job.topology.generation_id):  # its daemons have loaded it since
                return True
        is_shards = isinstance(error, TopologyError | ShardUnavailableError)
        return is_shards and self._pool.topology is not job.topology

    def exchange(self, job: Job, requests: Sequence[Request]) -> Replies:
        if not self._threads.acquire(job.patience()):
            raise _crowded(job)
        try:
            if len(requests) == 1 and (answer := self._ask_directly(job, requests[0])):
                return [[answer]]
            woken: SimpleQueue[None] = SimpleQueue()
            exchange = Exchange(self._pool, job, requests, partial(woken.put, None))
            try:
                while (wait := exchange.step()) is not None:
                    with suppress(Empty):
                        woken.get(timeout=wait)
                    while not woken.empty():
                        woken.get()
            finally:
                exchange.cancel()
            return exchange.replies
        finally:
            self._threads.release()

    async def exchange_async(self, job: Job, requests: Sequence[Request]) -> Replies:
        loop, woken = asyncio.get_running_loop(), asyncio.Event()

        def wake() -> None:
            with suppress(RuntimeError):  # a cancelled call can outlive the loop
                loop.call_soon_threadsafe(woken.set)

        try:
            async with asyncio.timeout(job.patience()):
                await self._tasks.acquire()
        except TimeoutError:
            raise _crowded(job) from None
        exchange = Exchange(self._pool, job, requests, wake)
        try:
            while (wait := exchange.step()) is not None:
                timer = loop.call_later(wait, woken.set)
                await woken.wait()
                timer.cancel()
                woken.clear()
        finally:
            exchange.cancel()
            self._tasks.release()
        return exchange.replies

    def for_child(self) -> NoReturn:
        raise AscError(FORKED)

    def close(self) -> None:
        self._pool.close()

    def _ask_directly(self, job: Job, request: Request) -> Answer | None:
        """With nothing to hedge or wait for, a blocking call spares the thread that a future needs.

        None leaves the request to an exchange.
        """
        replicas = self._pool.shards[request.shard].replicas
        is_alone = len(replicas) == 1 and not self._pool.follows_dns
        if len(request.positions) > 1 or job.allow_partial or job.is_lookup or not is_alone:
            return None
        (replica,), message = replicas, pack_one(job, request)
        replica.calls.add(key := object())
        try:
            return unpack(replica.stub.Search(message, job.time_left(), replica.metadata))
        except grpc.RpcError as error:
            if error.code() in REPLICA_FAULTS:
                replica.mark_down(error.code().name)
                return None
            raise explain(
                job, request.shard, request.positions, message, (replica, error)
            ) from None
        finally:
            replica.calls.discard(key)


def _crowded(job: Job) -> DeadlineExceededError:
    return DeadlineExceededError(
        f"the client's other calls kept this one from starting within {job.timeout:g} s"
    )


def _close_in_background(pool: Pool) -> None:
    if _grpc_owner == os.getpid():
        Thread(target=pool.close, daemon=True).start()
    else:  # in a forked child, even collecting a channel would close the parent's connection
        _inherited_pools.append(pool)
