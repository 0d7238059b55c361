"""The manifests' --host on each kind of pod network, in a namespace that has only loopback.

Probes and clients come to a pod's own address, and kubectl port-forward comes to its loopback.
"""

import errno
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from asc_server.listening import resolve
from support.daemons import PATIENCE, program

TESTS = Path(__file__).parents[1]
POD_V4, POD_V6 = "192.0.2.5", "2001:db8::5"
ADD_V4, ADD_V6 = f"ip address add {POD_V4} dev lo", f"ip address add {POD_V6} dev lo nodad"
EVERY_ADDRESS = [POD_V4, POD_V6, "127.0.0.1", "::1"]
NETWORKS = {
    "IPv4 only": (
        [ADD_V4, "echo 1 > /proc/sys/net/ipv6/conf/all/disable_ipv6"],
        [POD_V4, "127.0.0.1"],
    ),
    "IPv6 only": ([ADD_V6, "ip address delete 127.0.0.1/8 dev lo"], [POD_V6, "::1"]),
    "dual stack": ([ADD_V4, ADD_V6], EVERY_ADDRESS),
    "dual stack, where IPv6 sockets take no IPv4 by default": (
        [ADD_V4, ADD_V6, "echo 1 > /proc/sys/net/ipv6/bindv6only"],
        EVERY_ADDRESS,
    ),
}


def in_own_network(steps, *command):
    program("ip", "iproute2")
    script = " && ".join(["ip link set lo up", *steps, 'exec "$@"'])
    unshare = [program("unshare", "util-linux"), "--net", "--map-root-user"]
    whole = [*unshare, "sh", "-c", script, "sh", *map(str, command)]
    return subprocess.run(whole, cwd=TESTS, capture_output=True, text=True, timeout=PATIENCE)


@pytest.mark.parametrize("network", NETWORKS)
def test_every_port_answers_on_every_address(network, one_shard):
    steps, addresses = NETWORKS[network]
    if (trial := in_own_network(steps, "true")).returncode:
        pytest.skip(f"needs a network namespace: {trial.stderr}")
    manifest = (TESTS.parent / "deploy/base/shard/stateful-set.yaml").read_text()
    host = re.search(r'--host=([^"\s]+)', manifest)[1].replace("$(POD_IP)", addresses[0])
    check = [sys.executable, "-m", "support.pod_network", one_shard, host, *addresses]
    run = in_own_network(steps, *check)
    assert run.returncode == 0, run.stderr


def test_a_kernel_without_ipv6_gets_the_ipv4_wildcard(monkeypatch):
    """It opens no socket."""

    def unsupported(*_):
        raise OSError(errno.EAFNOSUPPORT, "Address family not supported by protocol")

    monkeypatch.setattr(socket, "socket", unsupported)
    assert [resolve(host) for host in ("::", "[::]", "::1")] == ["0.0.0.0", "0.0.0.0", "::1"]
