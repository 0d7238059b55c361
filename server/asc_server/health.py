"""gRPC's health service: alive from the start, and ready only while calls are taken."""

from collections.abc import Iterator
from contextlib import contextmanager

import grpc
from grpc_health.v1 import health
from grpc_health.v1.health_pb2 import HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import add_HealthServicer_to_server

from asc_protos.event_loop import on_loop
from asc_server.listening import SERVER_OPTIONS, listen

LIVENESS = "liveness"
# The health port needs no token, so it accepts only small messages.
OPTIONS = (*SERVER_OPTIONS, ("grpc.max_receive_message_length", 1024))


class Health:
    def __init__(self, service: str) -> None:
        self._service = service
        self._servicer = health.aio.HealthServicer()
        on_loop(self._servicer.set(LIVENESS, HealthCheckResponse.SERVING))
        self.set_ready(False)

    def set_ready(self, is_ready: bool) -> None:
        self.is_ready = is_ready
        status = HealthCheckResponse.SERVING if is_ready else HealthCheckResponse.NOT_SERVING
        for service in ("", self._service):
            on_loop(self._servicer.set(service, status))

    def add_to(self, server: grpc.aio.Server) -> None:
        add_HealthServicer_to_server(self._servicer, server)

    @contextmanager
    def serving_alone(self, ip: str, port: int) -> Iterator[str]:
        """Serves health on its own port without TLS, as Kubernetes' probes cannot use it."""

        async def new_server() -> grpc.aio.Server:
            return grpc.aio.server(options=OPTIONS)

        self.add_to(server := on_loop(new_server()))
        address = listen(server, ip, port)
        on_loop(server.start())
        try:
            yield address
        finally:
            on_loop(server.stop(0))
