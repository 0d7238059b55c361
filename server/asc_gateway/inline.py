"""Searches an index in this process on the event loop itself, while its searches are quick."""

from time import monotonic
from typing import Any, Self

from msgspec.structs import replace

from asc_client import AsyncClient, Commit, DeadlineExceededError
from asc_client.sources import Source
from asc_contract.options import checked_count
from asc_contract.query import QueryLike
from asc_contract.writes import Write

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


class BesideDaemonsClient(InlineClient):
    """Searches a folder itself, and sends writes to the writer that holds the folder's lock."""

    connected: AsyncClient

    async def __aenter__(self) -> Self:
        await self.connected
        return await super().__aenter__()

    async def close(self) -> None:
        await self.connected.close()
        await super().close()

    async def _write(self, write: Write, source: Source | None, timeout: float | None) -> Commit:
        commit = await self.connected._write(write, source, timeout)
        transport = await self._opened()
        transport.written = max(transport.written, commit.generation)
        return commit
