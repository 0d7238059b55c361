"""Runs uvicorn on one port, on the SDK's event loop.

On a loop of its own, each search would cross between threads twice more, and wait for the GIL.
"""

import asyncio
import socket
import ssl
from time import monotonic
from typing import cast

import uvicorn
from starlette.types import ASGIApp

from asc_gateway.connection import Connection
from asc_gateway.limits import IDLE_SECONDS
from asc_server.running import DRAIN_SECONDS


class Listener:
    """Its methods are for the event loop."""

    def __init__(
        self, application: ASGIApp, bound: socket.socket, tls: ssl.SSLContext | None = None
    ) -> None:
        config = uvicorn.Config(
            application,
            http=Connection,
            ws="none",
            lifespan="off",
            interface="asgi3",
            workers=1,  # or it would read WEB_CONCURRENCY
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=IDLE_SECONDS,
            timeout_graceful_shutdown=DRAIN_SECONDS,
            ssl_context_factory=(lambda *_: tls) if tls else None,
        )
        self._server, self._socket = uvicorn.Server(config), bound
        self.connections = cast(set[Connection], self._server.server_state.connections)

    async def start(self) -> None:
        self._serving = asyncio.create_task(self._server.serve([self._socket]))
        while not self._server.started:
            if (await asyncio.wait([self._serving], timeout=0.001))[0]:
                await self._serving  # which raises what stopped it

    async def stop(self) -> None:
        """Refuses new connections, and gives the requests under way some time to finish."""
        self._server.should_exit = True
        await self._serving
        for connection in list(self.connections):
            connection.transport.abort()

    def close_stalled(self) -> None:
        now = monotonic()
        for connection in list(self.connections):
            connection.close_if_stalled(now)
