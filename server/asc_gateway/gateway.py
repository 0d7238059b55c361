"""One gateway, from its start to its drain."""

import asyncio
import logging
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, contextmanager
from time import monotonic

from msgspec.structs import replace

from asc_client import ShardUnavailableError, TopologyError
from asc_client.remote.dialler import Name
from asc_gateway import limits
from asc_gateway.application import application, probes
from asc_gateway.backend import Backend
from asc_gateway.capacity import Capacity
from asc_gateway.guard import WRITE_CREDENTIALS, Guard
from asc_gateway.listener import Listener
from asc_gateway.monitor import Monitor
from asc_gateway.routes import ROUTES
from asc_gateway.tls import server_context
from asc_gateway.upstream import Upstream
from asc_protos.event_loop import on_loop
from asc_server.listening import address_of, bind, resolve, serving_metrics
from asc_server.logs import log
from asc_server.monitor import LOG_INTERVAL
from asc_server.security import Security
from asc_server.settings import ServeError, Settings

# If daemons neither answer nor refuse in this time, the gateway starts without them.
FIRST_TRY_SECONDS = 5.0

_DEFAULTS = Settings()


@contextmanager
def gateway(
    upstream: Upstream,
    settings: Settings = _DEFAULTS,
    allowed_hosts: Sequence[str] = (),
    needs_daemons: bool = False,
) -> Iterator[str]:
    """Serves, and yields its URL. On leaving, it finishes the requests under way.

    Unless it `needs_daemons`, it starts even if they are down, and connects once they are up.
    """
    start, ip = monotonic(), resolve(settings.host)
    guard = _guard(upstream, settings, ip, allowed_hosts)
    backend, capacity = Backend(upstream), Capacity(settings.queue)
    monitor = Monitor(route.name for route in ROUTES)
    monitor.ready.set_function(backend.is_ready)
    monitor.queue_depth.set_function(lambda: capacity.calls)
    monitor.queue_limit.set(settings.queue)
    cert = settings.tls_cert
    tls = server_context(cert, settings.tls_key, settings.tls_client_ca) if cert else None
    with ExitStack() as stack:
        bound, ports = stack.enter_context(bind(ip, settings.port)), {}
        url = f"{'https' if tls else 'http'}://{address_of(ip, bound.getsockname()[1])}"
        api, others = Listener(application(guard, capacity, backend, monitor), bound, tls), []
        monitor.connections.set_function(lambda: len(api.connections))
        if settings.health_port is not None:
            for_probes = stack.enter_context(bind(ip, settings.health_port))
            ports["health"] = address_of(ip, for_probes.getsockname()[1])
            others.append(Listener(probes(backend), for_probes))
        if settings.metrics_port is not None:
            metrics = serving_metrics(monitor.registry, ip, settings.metrics_port)
            ports["metrics"] = stack.enter_context(metrics)
        log(logging.INFO, "loading", **ports)
        is_patient = needs_daemons or not upstream.names_daemons
        running = AsyncExitStack()
        stack.callback(lambda: on_loop(running.aclose()))
        on_loop(running.enter_async_context(_serving(api, others, backend, monitor, is_patient)))
        log(logging.INFO, "listening", url=url, seconds=round(monotonic() - start, 3))
        yield url
    log(logging.INFO, "stopped", url=url)


def _guard(upstream: Upstream, settings: Settings, ip: str, hosts: Sequence[str]) -> Guard:
    security = Security(settings, ip)
    if upstream.write_token and not security.checks_writers:
        raise ServeError(
            "this gateway would lend its token for writing to anyone who may read, so its own "
            f"writers need a credential: {WRITE_CREDENTIALS}"
        )
    if upstream.names_daemons:
        for address in filter(None, map(str.strip, upstream.target.split(","))):
            Name.parse(address)  # a mistake here must not pass for a daemon that is down
        settings = replace(settings, writable=True)  # whether there is a writer, the SDK finds out
    return Guard(security, settings, ip, hosts, upstream.holds_credentials)


@asynccontextmanager
async def _serving(
    api: Listener, others: list[Listener], backend: Backend, monitor: Monitor, is_patient: bool
) -> AsyncIterator[None]:
    """The probes answer while the index loads, and until the last request has been answered."""
    async with AsyncExitStack() as stack:
        stack.callback(monitor.flush)
        stack.push_async_callback(backend.close)
        stack.callback(asyncio.create_task(_keep_house([api, *others], monitor)).cancel)
        for listener in (*others, api):
            await listener.start()
            stack.push_async_callback(listener.stop)
        await (backend.open() if is_patient else _try_to_open(backend))
        stack.callback(asyncio.create_task(backend.stay_connected()).cancel)
        yield
        log(logging.INFO, "draining")
        backend.is_draining = True


async def _try_to_open(backend: Backend) -> None:
    """A credential that is refused or cannot be read still stops the start, as no wait mends it."""
    try:
        async with asyncio.timeout(FIRST_TRY_SECONDS):
            await backend.open()
    except (ShardUnavailableError, TopologyError, TimeoutError):
        return


async def _keep_house(listeners: list[Listener], monitor: Monitor) -> None:
    while True:
        await asyncio.sleep(min(LOG_INTERVAL, limits.PATIENCE_SECONDS / 4))
        monitor.flush()
        for listener in listeners:
            listener.close_stalled()
