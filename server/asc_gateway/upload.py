"""Receives a request's body, within the limits on its size and pace."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from time import monotonic

from starlette.requests import ClientDisconnect
from starlette.types import Receive

from asc_client.sources import DOCUMENTS_AT_ONCE
from asc_gateway import limits
from asc_gateway.capacity import Capacity
from asc_gateway.connection import Connection
from asc_gateway.failures import Code, HttpError


class Upload:
    """Call `release` once the request has been answered."""

    def __init__(self, receive: Receive, connection: Connection, capacity: Capacity) -> None:
        self._receive, self._connection, self._capacity = receive, connection, capacity
        self._has_more, self._held, self._patience = True, 0, limits.PATIENCE_SECONDS

    async def whole(self, declared_size: int) -> bytes:
        if declared_size > limits.MAX_BODY_BYTES:
            raise _too_large("the body", "$")
        content = await self._next_chunk()
        if (
            not self._has_more and len(content) <= limits.MAX_BODY_BYTES
        ):  # as with nearly every search
            return content
        gathered = bytearray(content)
        while self._has_more and len(gathered) <= limits.MAX_BODY_BYTES:
            self._hold(len(gathered))
            gathered += await self._next_chunk()
        if len(gathered) > limits.MAX_BODY_BYTES:
            raise _too_large("the body", "$")
        return bytes(gathered)

    async def lines(self) -> AsyncIterator[tuple[int, bytes]]:
        """Numbered from 1, without the blank ones. It raises if the body is cut short."""
        number, unfinished = 0, bytearray()
        sizes = deque[int](maxlen=DOCUMENTS_AT_ONCE)  # of the lines that the SDK may still hold
        while self._has_more:
            *ends, rest = (await self._next_chunk()).split(b"\n")
            if not self._has_more:
                ends, rest = [*ends, rest], b""
            for line in ends:
                number += 1
                if unfinished:
                    line, unfinished = bytes(unfinished + line), bytearray()
                if len(line) > limits.MAX_BODY_BYTES:
                    raise _too_large("a line", f"line {number}")
                if line.strip():
                    sizes.append(len(line))
                    yield number, line
            unfinished += rest
            if len(unfinished) > limits.MAX_BODY_BYTES:
                raise _too_large("a line", f"line {number + 1}")
            self._hold(len(unfinished) + sum(sizes))
        if not sizes:  # it is most likely a failed export, and `delete_where` would go ahead
            raise HttpError(Code.INVALID_REQUEST, "there is no document to add", "line 1")

    def release(self) -> None:
        self._hold(0)

    async def _next_chunk(self) -> bytes:
        if not self._connection.is_receiving:  # it is all here, and a timer is costly
            message = await self._receive()
        else:
            start = monotonic()
            try:
                async with asyncio.timeout(self._patience):
                    message = await self._receive()
            except TimeoutError:
                raise HttpError(Code.TOO_SLOW, "the body came too slowly", "$") from None
            earned = len(message.get("body", b"")) / limits.MIN_BYTES_PER_SECOND
            left = self._patience - (monotonic() - start)
            self._patience = min(left + earned, limits.PATIENCE_SECONDS)
        if message["type"] != "http.request":
            raise ClientDisconnect
        self._has_more = message.get("more_body", False)
        chunk: bytes = message.get("body", b"")
        return chunk

    def _hold(self, size: int) -> None:
        if size > self._held:
            self._capacity.hold(size - self._held)
        else:
            self._capacity.release(self._held - size)
        self._held = size


def _too_large(what: str, where: str) -> HttpError:
    message = f"{what} is over {limits.MAX_BODY_BYTES >> 20} MiB"
    advice = "; an add can be of any size as NDJSON" * (where == "$")
    return HttpError(Code.TOO_LARGE, message + advice, where)
