"""Keeps the gateway's client connected, and knows whether searches can be answered."""

import asyncio
import logging

from asc_client import AscError, AsyncClient, TopologyError
from asc_gateway.failures import Code, HttpError
from asc_gateway.upstream import Upstream
from asc_server.logs import log

RETRY_SECONDS = 0.25
# A client finds a daemon that has restarted well within this time. If it has not, the daemons may
# serve another index now, which only a new client will take.
RECONNECT_AFTER_SECONDS = 3.0


class Backend:
    """Its coroutines are for the event loop."""

    def __init__(self, upstream: Upstream) -> None:
        self._upstream = upstream
        self._client: AsyncClient | None = None
        self._retired: AsyncClient | None = None  # it may still have calls under way
        self._fault = "the index has not been opened yet"
        self.is_draining = False

    @property
    def client(self) -> AsyncClient:
        if not self._client:
            raise HttpError(Code.UNAVAILABLE, f"the gateway is not ready: {self._fault}")
        return self._client

    def is_ready(self) -> bool:
        return not self.is_draining and self._has_shards()

    async def open(self) -> None:
        """Raises AscError."""
        client = self._upstream.new_client()
        try:
            await client
        except AscError as error:
            if self._fault != (fault := str(error)):
                log(logging.WARNING, "cannot reach the index", error=fault)
            self._fault = fault
            raise
        if self._has_shards():  # the old one has recovered, and it remembers its own writes
            await client.close()
            return
        if self._client:
            await _carry_writes_over(self._client, client)
        oldest, self._retired, self._client = self._retired, self._client, client
        self._fault = ""
        log(logging.INFO, "connected")
        if oldest:
            await oldest.close()

    async def stay_connected(self) -> None:
        loop = asyncio.get_running_loop()
        last_served = loop.time()
        while True:
            await asyncio.sleep(RETRY_SECONDS)
            if self._has_shards():
                last_served = loop.time()
            elif not self._client or loop.time() > last_served + RECONNECT_AFTER_SECONDS:
                try:
                    await self.open()
                except AscError:
                    continue

    async def close(self) -> None:
        for client in filter(None, (self._retired, self._client)):
            await client.close()

    def _has_shards(self) -> bool:
        if not (client := self._client) or not self._upstream.searches_daemons:
            return client is not None
        try:
            shards = client.topology.shards
        except TopologyError:  # its only address is the writer's, so there is no shard to wait for
            return True
        served = {daemon.shard for daemon in client.daemons.values()}
        return len(served) >= (1 if self._upstream.allow_partial else shards)


async def _carry_writes_over(old: AsyncClient, new: AsyncClient) -> None:
    """The gateway must not go back behind its writes just because it has connected again."""
    if old.topology.index_id == new.topology.index_id:
        (await new._opened()).written = (await old._opened()).written
