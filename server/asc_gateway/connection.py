"""One caller's connection: uvicorn's HTTP/1.1, with the limits that uvicorn leaves to a proxy.

ASGI has no way to give an application the caller's certificate, or to tell it cheaply that the
caller has gone. So each request's scope holds its `Connection`.
"""

import asyncio
from collections.abc import Iterator
from http import HTTPStatus
from time import monotonic
from typing import Any, cast

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from asc_gateway import limits
from asc_gateway.failures import Code, HttpError
from asc_gateway.tls import names_in

SCOPE_KEY = "asc.connection"
NOT_HTTP = "this is not a valid HTTP/1.1 request"


class _JoiningTransport:
    """uvicorn writes a head and its body apart, which costs a packet and wakes the caller twice."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self.is_closing = transport, transport.is_closing
        self.holds_next, self._held = False, b""

    def write(self, data: bytes) -> None:
        if self.holds_next:
            self.holds_next, self._held = False, data
        elif not self.is_closing():
            data, self._held = self._held + data, b""
            self._transport.write(data)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)


class Connection(HttpToolsProtocol):
    reading_task: asyncio.Task[Any] | None = None  # cancelled if the caller goes
    is_receiving = False  # whether some of a request has yet to arrive
    _unanswered = 0
    _head_bytes = 0  # since the parser last got anywhere
    _unread_bytes = 0  # of responses, at the last check

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self._joining = _JoiningTransport(transport)
        super().connection_made(cast(asyncio.Transport, self._joining))
        self._waiting_since = self._last_read = monotonic()
        self._patience = limits.PATIENCE_SECONDS
        if len(self.connections) > limits.MAX_CONNECTIONS:
            self._refuse(HttpError(Code.OVERLOADED, "the gateway has too many connections"))

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        if self.reading_task:
            self.reading_task.cancel()

    def data_received(self, data: bytes | memoryview) -> None:
        """The parser would gather a header of any length, so it gets no more than the limit."""
        self._unset_keepalive_if_required()
        while data and not self.transport.is_closing():
            room = limits.MAX_HEAD_BYTES - self._head_bytes
            piece, data = data[:room], data[room:]
            self._head_bytes += len(piece)
            try:
                self.parser.feed_data(piece)
            except httptools.HttpParserUpgrade as upgrade:
                data = self._decline_upgrade() + piece[upgrade.args[0] :] + data
            except httptools.HttpParserError:
                self._refuse(HttpError(Code.INVALID_REQUEST, NOT_HTTP))
            if self._head_bytes >= limits.MAX_HEAD_BYTES:
                message = f"the URL and the headers are over {limits.MAX_HEAD_BYTES >> 10} KiB"
                self._refuse(HttpError(Code.HEAD_TOO_LARGE, message))

    def on_message_begin(self) -> None:
        super().on_message_begin()
        cast(dict[str, Any], self.scope)[SCOPE_KEY] = self
        self.is_receiving = True
        self._waiting_since, self._patience = monotonic(), limits.PATIENCE_SECONDS

    def on_headers_complete(self) -> None:
        self._head_bytes = 0
        if not self.parser.should_upgrade():
            super().on_headers_complete()
            self._unanswered += 1

    def on_body(self, body: bytes) -> None:
        super().on_body(body)
        self._head_bytes = 0

    def on_message_complete(self) -> None:
        if not self.parser.should_upgrade():
            super().on_message_complete()
        self._head_bytes, self.is_receiving, self._patience = 0, False, limits.IDLE_SECONDS

    def on_response_complete(self) -> None:
        self._unanswered -= 1
        self._waiting_since = monotonic()
        super().on_response_complete()

    def join_next_writes(self) -> None:
        self._joining.holds_next = True

    def hang_up(self) -> None:
        """Closes once what has been written is out, and leaves the response unfinished."""
        self.cycle.disconnected = True  # or uvicorn would log that as the application's fault
        self.transport.close()

    def close_if_stalled(self, now: float) -> None:
        """One timer calls this for every connection, which spares each request a timer."""
        unread = self.transport.get_write_buffer_size()
        if not unread or unread != self._unread_bytes:
            self._unread_bytes, self._last_read = unread, now
        is_silent = not (self._unanswered or unread) and now > self._waiting_since + self._patience
        if is_silent or now > self._last_read + limits.PATIENCE_SECONDS:
            self.transport.abort()

    def resume_writing(self) -> None:
        super().resume_writing()
        self._last_read = monotonic()

    def certificate_names(self) -> Iterator[str]:
        """Those in the caller's certificate, which TLS has verified."""
        yield from names_in(self.transport.get_extra_info("peercert") or {})

    def _decline_upgrade(self) -> bytes:
        """Returns the head without its offer of another protocol, to be parsed again.

        Java's client and `curl --http2` offer HTTP/2 in a POST, and the parser then skips its body.
        """
        if (method := self.parser.get_method()) == b"CONNECT":
            self._refuse(HttpError(Code.INVALID_REQUEST, NOT_HTTP))
        lines = [b"%s %s HTTP/%s" % (method, self.url, self.parser.get_http_version().encode())]
        lines += [b"%s: %s" % header for header in self.headers if header[0] != b"upgrade"]
        self.parser = httptools.HttpRequestParser(self)
        return b"\r\n".join([*lines, b"", b""])

    def _refuse(self, error: HttpError) -> None:
        """For what never becomes a request."""
        body = error.as_json()
        head = (
            f"HTTP/1.1 {error.status} {HTTPStatus(error.status).phrase}\r\nconnection: close\r\n"
            f"content-type: application/json\r\ncontent-length: {len(body)}\r\n\r\n"
        )
        self.transport.write(head.encode() + body)
        self.transport.close()
