"""Searches an index in this process on the event loop itself, while its searches are quick."""

from time import monotonic
from typing import Any

from msgspec.structs import replace

from asc_client import AsyncClient, DeadlineExceededError
from asc_contract.options import checked_count
from asc_contract.query import QueryLike

# Most searches take a twentieth of this. One that takes longer starts again in a thread.
TURN_SECONDS = 0.002
# Searches then go straight to threads for a while, as the slow one may be holding the shard.
THREADS_SECONDS = 0.05


class InlineClient(AsyncClient):
    """`AsyncClient` hands each search to a thread, which costs several times the search."""

    _threads_until = 0.0

    async def _search_one(self, query: QueryLike, k: int, keywords: Any) -> Any:
        call, fanout = self._call(False, keywords)
        transport, now = self._connection.current(), monotonic()
        if transport and now > self._threads_until and not (fanout or self._encoder.name):
            seconds = min(TURN_SECONDS, call.timeout)
            turn = replace(call, timeout=seconds, deadline=now + seconds)
            try:
                result = transport.search_directly(turn, query, checked_count("k", k))
            except DeadlineExceededError:
                self._threads_until = monotonic() + THREADS_SECONDS
            else:
                if result is not None:
                    return result
        return await self._fan_out((query,), k, call, fanout)
