"""A request's way through one route: admit it, read it, queue it, call the SDK and answer."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from dataclasses import dataclass
from time import monotonic
from typing import Any

from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from asc_gateway.backend import Backend
from asc_gateway.blame import where_is
from asc_gateway.bodies import Body
from asc_gateway.calls import Keywords
from asc_gateway.capacity import Capacity
from asc_gateway.connection import SCOPE_KEY, Connection
from asc_gateway.failures import Code, HttpError, failure_of
from asc_gateway.guard import Guard, Headers
from asc_gateway.monitor import Monitor
from asc_gateway.pacing import without_blocking
from asc_gateway.parsing import parse_body, parse_document, parse_parameters
from asc_gateway.routes import JSON, NDJSON, ApiRoute
from asc_gateway.sending import JSON_TYPE, send_error, send_piece, send_whole
from asc_gateway.upload import Upload

BYTES_ON_THE_LOOP = 128 << 10  # about a millisecond's parsing


@dataclass(frozen=True)
class Endpoint:
    """An ASGI application."""

    route: ApiRoute
    guard: Guard
    capacity: Capacity
    backend: Backend
    monitor: Monitor

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        route, start = self.route, monotonic()
        connection: Connection = scope[SCOPE_KEY]
        upload, task = Upload(receive, connection, self.capacity), asyncio.current_task()
        # A write that has been received runs to its end, even if its caller goes.
        connection.reading_task = None if route.is_write else task
        try:
            headers = dict(scope["headers"])
            self._admit(scope["method"], headers, connection)
            given, in_parameters = await self._read(scope["query_string"], headers, upload)
            self.capacity.enter(route.is_long)
            try:
                await self._answer(scope, send, given, start)
            except Exception as error:
                if isinstance(error, ClientDisconnect):
                    raise
                raise failure_of(error, where_is(error, given, in_parameters)) from None
            finally:
                self.capacity.leave(route.is_long)
        except (asyncio.CancelledError, ClientDisconnect):
            self.monitor.abandoned(route.name)
            connection.hang_up()
        except Exception as error:
            self.monitor.failed(route.name, failure := failure_of(error))
            connection.reading_task = None
            await send_error(scope, send, failure)
        finally:
            upload.release()
            if connection.reading_task is task:
                connection.reading_task = None

    def _admit(self, method: str, headers: Headers, connection: Connection) -> None:
        guard, route = self.guard, self.route
        guard.check_host(headers)
        guard.check_site(headers)
        if method != route.method:
            error = HttpError(Code.WRONG_METHOD, f"{route.path} takes {route.method}")
            error.headers["allow"] = route.method
            raise error
        if route.is_write:
            guard.check_writer(headers, connection.certificate_names())
        else:
            guard.check_reader(headers)

    async def _read(
        self, query_string: bytes, headers: Headers, upload: Upload
    ) -> tuple[Keywords, bool]:
        """The call's keywords, and whether they came as query parameters."""
        route, size = self.route, int(headers.get(b"content-length", 0))
        if route.method == "GET":
            if size or b"transfer-encoding" in headers:
                raise HttpError(Code.INVALID_REQUEST, "a GET takes query parameters, and no body")
            return parse_parameters(query_string, route.keys).keywords(), True
        in_parameters = self._media_type(headers) == NDJSON
        if in_parameters and route.keys_beside_lines:
            given = parse_parameters(query_string, route.keys_beside_lines).keywords()
            given["documents"] = _documents(upload)
        else:
            if query_string:
                parse_parameters(query_string, Body)  # which has no keys, and so refuses any
            content = await upload.whole(size)
            is_large = len(content) > BYTES_ON_THE_LOOP
            given = (await without_blocking(is_large, parse_body, content, route.keys)).keywords()
        if route.is_write and b"idempotency-key" in headers:
            _take_key(headers[b"idempotency-key"], given)
        return given, in_parameters

    def _media_type(self, headers: Headers) -> str:
        """Any page can post a form or plain text, but none can post these without our consent."""
        accepted = (JSON, NDJSON) if self.route.keys_beside_lines else (JSON,)
        given = headers.get(b"content-type", b"").partition(b";")[0].strip().lower()
        if (media_type := given.decode("latin-1")) not in accepted:
            message = f"send the header Content-Type: {' or '.join(accepted)}"
            raise HttpError(Code.WRONG_CONTENT_TYPE, message, "Content-Type")
        if headers.get(b"content-encoding", b"identity").lower() != b"identity":
            message = "the body must not be compressed"
            raise HttpError(Code.WRONG_CONTENT_TYPE, message, "Content-Encoding")
        return media_type

    async def _answer(self, scope: Scope, send: Send, given: Keywords, start: float) -> None:
        route = self.route
        answer = route.call(self.backend.client, **given)
        if not route.is_streamed:
            body = await answer
            timing = b"server-timing", b"total;dur=%.2f" % (1000 * (monotonic() - start))
            await send_whole(scope, send, body, (JSON_TYPE, timing))
        elif failure := await _stream(scope, send, answer):
            self.monitor.failed(route.name, failure)
            return
        self.monitor.answered(route.name, monotonic() - start)


async def _stream(scope: Scope, send: Send, lines: AsyncGenerator[bytes, None]) -> HttpError | None:
    """An error before the first chunk is raised, and gets its status. A later one is returned."""
    async with aclosing(lines):
        first = await anext(lines)
        headers = [(b"content-type", NDJSON.encode())]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        try:
            await send_piece(send, first)
            async for chunk in lines:
                await send_piece(send, chunk)
        except Exception as error:
            await send_piece(send, (failure := failure_of(error)).as_json() + b"\n")
            # The response is left unfinished, so that even a caller that reads no line fails.
            scope[SCOPE_KEY].hang_up()
            return failure
    await send_piece(send, b"", is_last=True)
    return None


async def _documents(upload: Upload) -> AsyncIterator[dict[str, Any]]:
    async for number, line in upload.lines():
        yield await without_blocking(len(line) > BYTES_ON_THE_LOOP, parse_document, line, number)


def _take_key(header: bytes, given: Keywords) -> None:
    try:
        key = header.decode()
    except UnicodeError:
        raise HttpError(Code.INVALID_REQUEST, "the key is not UTF-8", "Idempotency-Key") from None
    if given.setdefault("idempotency_key", key) != key:
        message = "the header and idempotency_key differ"
        raise HttpError(Code.INVALID_REQUEST, message, "Idempotency-Key")
