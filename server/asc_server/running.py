"""What a daemon and the writer both do: listen, say how they are, and drain when told to stop."""

import asyncio
import logging
import signal
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from queue import SimpleQueue
from time import monotonic
from typing import Protocol, Self

import grpc
from grpc_health.v1.health import SERVICE_NAME as HEALTH_SERVICE
from grpc_reflection.v1alpha import reflection

from asc_protos.event_loop import on_loop
from asc_server.gate import Gate
from asc_server.health import Health
from asc_server.listening import SERVER_OPTIONS, check_free, listen, resolve, serving_metrics
from asc_server.logs import log
from asc_server.monitor import CallMonitor
from asc_server.security import Security
from asc_server.settings import Settings

OPTIONS = (
    *SERVER_OPTIONS,
    # By default, gRPC would hang up on the SDK for pinging more than once in five minutes.
    ("grpc.http2.min_ping_interval_without_data_ms", 5000),
)
DRAIN_SECONDS = 20
LAST_REPLIES_SECONDS = 2


class Service(Protocol):
    def add_to(self, server: grpc.aio.Server) -> None: ...

    def drain(self) -> None: ...

    def is_busy(self) -> bool: ...


class Server:
    """Entering it opens the ports for health and metrics, which answer while the index loads."""

    def __init__(
        self, service_name: str, settings: Settings, monitor: CallMonitor, only_writes: bool = False
    ) -> None:
        self._service_name, self._settings, self._monitor = service_name, settings, monitor
        self._start, self._ip = monotonic(), resolve(settings.host)
        self.security = Security(settings, self._ip, only_writes)
        self._health = Health(service_name)
        self.side_ports: dict[str, str] = {}
        monitor.ready.set_function(lambda: self._health.is_ready)

    def __enter__(self) -> Self:
        settings, ip = self._settings, self._ip
        check_free(ip, settings.port)
        with ExitStack() as stack:
            stack.callback(self._monitor.flush)
            if settings.health_port is not None:
                health = self._health.serving_alone(ip, settings.health_port)
                self.side_ports["health"] = stack.enter_context(health)
            if settings.metrics_port is not None:
                metrics = serving_metrics(self._monitor.registry, ip, settings.metrics_port)
                self.side_ports["metrics"] = stack.enter_context(metrics)
            self._opened = stack.pop_all()
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        self._opened.close()
        if not error:
            log(logging.INFO, "stopped", **self._monitor.identity)

    @contextmanager
    def listening(
        self,
        service: Service,
        gate: Gate,
        most_bytes: int,
        most_rpcs: int,
        served: Mapping[str, str],
    ) -> Iterator[str]:
        """Yields the address. `served` is for the log."""

        async def new_server() -> grpc.aio.Server:
            options = (*OPTIONS, ("grpc.max_receive_message_length", most_bytes))
            server = grpc.aio.server(
                interceptors=[gate], options=options, maximum_concurrent_rpcs=most_rpcs
            )
            service.add_to(server)
            self._health.add_to(server)
            names = [self._service_name, HEALTH_SERVICE, reflection.SERVICE_NAME]
            reflection.enable_server_reflection(names, server)
            return server

        server, identity = on_loop(new_server()), self._monitor.identity
        address = listen(server, self._ip, self._settings.port, self.security.credentials)
        self._health.set_ready(True)
        on_loop(server.start())
        seconds = round(monotonic() - self._start, 3)
        log(logging.INFO, "ready", **identity, address=address, seconds=seconds, **served)
        try:
            yield address
        finally:
            log(logging.INFO, "draining", **identity)
            self._health.set_ready(False)
            on_loop(_drain(server, service))


async def _drain(server: grpc.aio.Server, service: Service) -> None:
    """Waits for the calls under way, but not for other RPCs: a health watch never ends."""
    stopping = asyncio.create_task(server.stop(DRAIN_SECONDS))
    service.drain()
    while not (await asyncio.wait([stopping], timeout=0.1))[0] and service.is_busy():
        pass
    await server.stop(LAST_REPLIES_SECONDS)
    await stopping


def wait_for_stop(reasons: SimpleQueue[object], announce: Callable[[], object]) -> object:
    """Returns the queue's first item, or None on Ctrl-C or SIGTERM. A second Ctrl-C kills.

    It calls `announce` after installing its handlers, so a signal from then on drains the server.
    Unlike an Event, a SimpleQueue is safe to use in a signal handler.
    """
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: reasons.put(None))
    announce()
    reason = reasons.get()
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return reason
