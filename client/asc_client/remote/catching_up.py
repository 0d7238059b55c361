"""Has the daemons load a new commit now, and not at their next poll."""

import asyncio
from math import inf
from time import monotonic

from asc_client.remote.pool import Pool
from asc_client.remote.replicas import Replica
from asc_client.transport import Call
from asc_contract.errors import GenerationNotFoundError, ShardUnavailableError

PAUSE = 0.05  # before a daemon is asked for the same again
# How long daemons that say they have loaded all there is are asked again. It outlasts the time for
# which a shard that has just gone down holds the others back.
PATIENCE_SECONDS = 2.0


class CatchingUp:
    """All its work is on the event loop. Calls that wait at the same time share their requests."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._asking: dict[Replica, asyncio.Task[None]] = {}

    async def reach(self, call: Call, least: int) -> None:
        """Returns once the pool's generation is `least` or later."""
        pool, start = self._pool, monotonic()
        deadline = start + call.time_left()
        asked: dict[Replica, tuple[str, float]] = {}  # for which generation, and when
        answered: dict[Replica, asyncio.Task[None]] = {}
        while pool.topology.generation < least:
            # Under a stream of commits each shard's latest differs, so they have to agree on one.
            agreed = pool.in_reach.generation_id if pool.in_reach.generation >= least else ""
            behind = [each for each in pool.daemons_up() if _lacks(each, least, agreed)]
            now = monotonic()
            if now > deadline:
                raise call.expired(f"the daemons, asked for generation {least},")
            is_stalled = all(each in answered and answered[each].done() for each in behind)
            awaits_shard = any(not (s.replicas_up() or s.is_lost(now)) for s in pool.shards)
            if is_stalled and not awaits_shard and now > start + PATIENCE_SECONDS:
                raise _failure(behind, least)
            for replica in behind:
                wanted, at = asked.get(replica, ("", -inf))
                if replica not in self._asking and (wanted != agreed or now > at + PAUSE):
                    asked[replica] = agreed, now
                    answered[replica] = self._ask(replica, deadline - now)
            if waited_for := [self._asking[each] for each in behind if each in self._asking]:
                await asyncio.wait(waited_for, timeout=PAUSE, return_when=asyncio.FIRST_COMPLETED)
            else:
                await asyncio.sleep(PAUSE)

    async def refresh_all(self, call: Call) -> None:
        """Has every daemon load the latest commit, whatever its number."""
        seconds = min(call.time_left(), PATIENCE_SECONDS)
        await asyncio.gather(*(each.refresh(seconds) for each in self._pool.daemons_up()))

    def _ask(self, replica: Replica, timeout: float) -> asyncio.Task[None]:
        async def ask() -> None:
            try:
                await replica.refresh(timeout)
            finally:
                del self._asking[replica]

        self._asking[replica] = task = asyncio.create_task(ask())
        return task


def _lacks(replica: Replica, least: int, agreed: str) -> bool:
    held = replica.generations
    if agreed:
        return agreed not in held
    return not held or next(reversed(held.values())).generation < least


def _failure(behind: list[Replica], least: int) -> Exception:
    for replica in behind:
        if daemon := replica.description:
            return GenerationNotFoundError(
                f"generation {least} does not exist, or cannot be loaded: shard {daemon.shard} at "
                f"{replica.endpoint} has {daemon.generations[-1].generation}"
            )
    return ShardUnavailableError(f"no daemon answered for generation {least}")
