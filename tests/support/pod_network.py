"""Serves an index on a wildcard address, and checks that each port answers on given addresses.

    python -m support.pod_network INDEX HOST ADDRESS...

It refuses to run anywhere but in a network namespace that has only loopback.
"""

import socket
import sys
from http.client import HTTPConnection

import grpc
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub

from asc_client import Client
from asc_client.remote.dialler import CHANNEL_OPTIONS, Name
from asc_server.daemon import daemon
from asc_server.settings import Settings

PORTS = {"port": 50051, "health_port": 50052, "metrics_port": 9090}


def check_every_port(ip):
    with Client.connect(str(Name(ip, PORTS["port"]))) as client:
        assert client.search({"w1": 1})
    with grpc.insecure_channel(str(Name(ip, PORTS["health_port"])), CHANNEL_OPTIONS) as channel:
        assert HealthStub(channel).Check(HealthCheckRequest()).status == HealthCheckResponse.SERVING
    metrics = HTTPConnection(ip, PORTS["metrics_port"])
    metrics.request("GET", "/metrics")
    assert b"asc_ready 1" in metrics.getresponse().read()


if __name__ == "__main__":
    index, host, *addresses = sys.argv[1:]
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    with daemon(index, 0, Settings(host=host, insecure=True, **PORTS)):
        for address in addresses:
            check_every_port(address)
