"""Real daemons on loopback sockets, in this process or as `asc serve`."""

import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress

import pytest

from asc_client import ShardUnavailableError
from asc_contract.schema import Description
from asc_core.storage.locate import place_at
from asc_protos.event_loop import on_loop
from asc_server.daemon import daemon

ASC = [sys.executable, "-P", "-m", "asc_cli"]
PATIENCE = 120  # seconds; only a hang should reach it
# Linux hands out ports from 32,768 up to sockets that ask for any, so none of those takes these.
PORTS = range(20_000, 32_768)
_reservations = []


@contextmanager
def served(folder):
    with ExitStack() as stack:
        shards = range(len(place_at(folder).current().shards))
        yield [stack.enter_context(daemon(folder, shard)) for shard in shards]


def asc_after(statement):
    """The command for `asc` in a process that first runs `statement`.

    `preexec_fn` would fork the tests' own process, and gRPC's threads can abort such a child.
    """
    script = f"import os, resource, signal, sys; {statement}; os.execv(sys.argv[1], sys.argv[1:])"
    return [sys.executable, "-c", script, *ASC]


def asc_with_files_up_to(size):
    return asc_after(f"resource.setrlimit(resource.RLIMIT_FSIZE, ({size}, {size}))")


def asc(*arguments, program=ASC, **options):
    command = [*program, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, **options)


@contextmanager
def asc_serve(folder, *arguments):
    """Yields the process and the addresses that it printed."""
    command = [*ASC, "serve", str(folder), "--port", "0", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, start_new_session=True, **pipes) as process:
        try:
            line = process.stdout.readline()
            assert line, process.stderr.read()
            yield process, line.strip().split(",")
        finally:
            process.terminate()


def free_port():
    """A TCP port that stays free until the caller uses it, even while other test runs go on.

    A UDP socket on the same number reserves it against other callers, until this process ends.
    """
    for port in PORTS:
        reservation = socket.socket(type=socket.SOCK_DGRAM)
        try:
            reservation.bind(("127.0.0.1", port))
            with socket.socket() as trial:
                trial.bind(("127.0.0.1", port))
        except OSError:
            reservation.close()
        else:
            _reservations.append(reservation)
            return port
    raise AssertionError("no port is free")


def eventually(condition):
    """Polls `condition` until it returns a true value, and returns that value."""
    end = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < end, "it never happened"
        time.sleep(0.01)
    return value


def await_connections(client):
    for shard in client._connection.open().pool.shards:
        eventually(
            lambda s=shard: any(isinstance(on_loop(r.describe(1)), Description) for r in s.replicas)
        )


def search_after_restart(client, *arguments, **options):
    """On a busy machine, a restart can take longer than one call waits for a shard to return."""
    end = time.monotonic() + PATIENCE
    while time.monotonic() < end:
        with suppress(ShardUnavailableError):
            return client.search(*arguments, **options)
        time.sleep(0.01)
    return client.search(*arguments, **options)


@contextmanager
def running(*command, **options):
    with subprocess.Popen(list(map(str, command)), **options) as process:
        try:
            yield process
        finally:
            process.kill()


def program(name, package):
    return shutil.which(name) or pytest.skip(f"needs {name}, from conda-forge's {package}")
