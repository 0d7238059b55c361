"""Writes responses, no faster than the caller reads them."""

from collections.abc import Iterable

from starlette.types import Scope, Send

from asc_gateway.connection import SCOPE_KEY
from asc_gateway.failures import HttpError

RawHeaders = Iterable[tuple[bytes, bytes]]

JSON_TYPE = b"content-type", b"application/json"
# Another site can load a GET's answer as a script or an image, and a cache could keep it.
PRIVATE = (
    (b"x-content-type-options", b"nosniff"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"cache-control", b"no-store"),
)
# A call keeps its place in the queue until the last piece is out, which bounds unread answers.
PIECE_BYTES = 256 << 10


async def send_whole(
    scope: Scope, send: Send, body: bytes, headers: RawHeaders, status: int = 200
) -> None:
    headers = [*headers, (b"content-length", b"%d" % len(body))]
    if scope["method"] != "POST":
        headers += PRIVATE
    elif len(body) <= PIECE_BYTES:
        scope[SCOPE_KEY].join_next_writes()
    await send({"type": "http.response.start", "status": status, "headers": headers})
    for start in range(0, len(body), PIECE_BYTES):
        end = start + PIECE_BYTES
        await send_piece(send, body[start:end], end >= len(body))


async def send_piece(send: Send, body: bytes, is_last: bool = False) -> None:
    await send({"type": "http.response.body", "body": body, "more_body": not is_last})


async def send_error(scope: Scope, send: Send, error: HttpError) -> None:
    headers = [(name.encode(), value.encode()) for name, value in error.headers.items()]
    await send_whole(scope, send, error.as_json(), [JSON_TYPE, *headers], error.status)
