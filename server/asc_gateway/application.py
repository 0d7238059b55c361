"""The gateway's ASGI applications: the API with its page, and the probes alone."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.resources import files

import msgspec
from starlette.routing import Route, Router
from starlette.types import Receive, Scope, Send

from asc_gateway import openapi
from asc_gateway.backend import Backend
from asc_gateway.capacity import Capacity
from asc_gateway.endpoint import Endpoint
from asc_gateway.failures import Code, HttpError
from asc_gateway.guard import Guard
from asc_gateway.monitor import Monitor
from asc_gateway.routes import ROUTES
from asc_gateway.sending import JSON_TYPE, RawHeaders, send_error, send_whole

PAGE_FILES = {
    "/": ("index.html", b"text/html; charset=utf-8"),
    "/page.js": ("page.js", b"text/javascript; charset=utf-8"),
    "/page.css": ("page.css", b"text/css; charset=utf-8"),
    "/icon.svg": ("icon.svg", b"image/svg+xml"),
}
# With Trusted Types required and no policy allowed, a script cannot turn any string into markup.
PAGE_HEADERS = (
    (
        b"content-security-policy",
        b"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        b"connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        b"require-trusted-types-for 'script'; trusted-types 'none'",
    ),
    (b"cross-origin-opener-policy", b"same-origin"),
    (b"referrer-policy", b"same-origin"),
)


@dataclass(frozen=True)
class _Fixed:
    """An answer that holds nothing of the index, and so needs no token."""

    body: bytes
    headers: RawHeaders
    check: Callable[[Scope], None]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            self.check(scope)
            if scope["method"] not in ("GET", "HEAD"):
                error = HttpError(Code.WRONG_METHOD, f"{scope['path']} takes GET")
                error.headers["allow"] = "GET, HEAD"
                raise error
        except HttpError as error:
            await send_error(scope, send, error)
        else:
            await send_whole(scope, send, self.body, self.headers)


def application(guard: Guard, capacity: Capacity, backend: Backend, monitor: Monitor) -> Router:
    def check_host(scope: Scope) -> None:
        guard.check_host(dict(scope["headers"]))

    routes = [Route(r.path, Endpoint(r, guard, capacity, backend, monitor)) for r in ROUTES]
    described = msgspec.json.encode(openapi.document())
    routes.append(Route("/v1/openapi.json", _Fixed(described, [JSON_TYPE], check_host)))
    for path, (name, media_type) in PAGE_FILES.items():
        content = files("asc_gateway").joinpath("page", name).read_bytes()
        headers = [(b"content-type", media_type), *PAGE_HEADERS]
        routes.append(Route(path, _Fixed(content, headers, check_host)))
    return _router(routes + _probe_routes(backend))


def probes(backend: Backend) -> Router:
    return _router(_probe_routes(backend))


def _probe_routes(backend: Backend) -> list[Route]:
    """A load balancer names the gateway as it likes, so these two take any Host."""

    def check_ready(_: Scope) -> None:
        if not backend.is_ready():
            cause = "it is stopping" if backend.is_draining else "it cannot reach the index"
            raise HttpError(Code.UNAVAILABLE, f"the gateway is not ready: {cause}")

    return [
        Route("/livez", _Fixed(b'{"status":"alive"}', [JSON_TYPE], lambda _: None)),
        Route("/readyz", _Fixed(b'{"status":"ready"}', [JSON_TYPE], check_ready)),
    ]


def _router(routes: list[Route]) -> Router:
    message = f"there is no such route; there are {', '.join(route.path for route in routes)}"

    async def not_found(scope: Scope, receive: Receive, send: Send) -> None:
        await send_error(scope, send, HttpError(Code.NO_SUCH_ROUTE, message))

    return Router(routes, redirect_slashes=False, default=not_found)
