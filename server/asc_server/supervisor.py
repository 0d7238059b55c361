"""Runs a daemon process for each shard of an index on this machine, and perhaps its writer.

A child reports its address, or why it has none, as one line of JSON. It serves until its standard
input closes, so it also stops when the supervisor is killed.
"""

import json
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from queue import SimpleQueue

import msgspec

from asc_core import CoreError
from asc_core.storage.locate import place_at
from asc_server.daemon import daemon
from asc_server.logs import start_logging
from asc_server.running import wait_for_stop
from asc_server.settings import ServeError, Settings
from asc_server.writer import writer

WRITER = "writer"  # the other children's roles are their shards' numbers


@contextmanager
def daemons(
    place: str | os.PathLike[str],
    settings: Settings,
    on_exit: Callable[[ServeError], object] = print,
) -> Iterator[list[str]]:
    """Yields the addresses: the daemons' by shard, and then the writer's if it is `writable`.

    Another thread calls `on_exit` if a daemon ends before it is asked to.
    """
    shards = len(place_at(place).current().shards)
    roles = [*map(str, range(shards)), *[WRITER] * settings.writable]
    each = [settings.for_shard(number) for number in range(len(roles))]
    children: list[subprocess.Popen[bytes]] = []
    stopping = threading.Event()

    def watch(child: subprocess.Popen[bytes], role: str) -> None:
        status = child.wait()
        if not stopping.is_set():
            who = "the writer" if role == WRITER else f"the daemon of shard {role}"
            on_exit(ServeError(f"{who} ended with status {status}"))

    try:
        for role, own in zip(roles, each, strict=True):
            children.append(_spawn(place, role, msgspec.json.encode(own).decode()))
        addresses = list(map(_address, children, roles))
        for child, role in zip(children, roles, strict=True):
            threading.Thread(target=watch, args=(child, role), daemon=True).start()
        yield addresses
    finally:
        stopping.set()
        for child in children:
            assert child.stdin
            child.stdin.close()  # so that they all drain at the same time
        for child in children:
            with child:
                child.wait()


def _spawn(*arguments: object) -> subprocess.Popen[bytes]:
    # A new interpreter, as gRPC does not survive a fork; and a new session, so that Ctrl-C reaches
    # only the supervisor.
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, *map(str, arguments)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        start_new_session=True,
    )


def _address(child: subprocess.Popen[bytes], role: str) -> str:
    assert child.stdout
    report: dict[str, str] = json.loads(child.stdout.readline() or "{}")
    if "address" not in report:
        who = "the writer" if role == WRITER else f"shard {role}"
        raise ServeError(f"{who}: {report.get('error', 'its process died as it started')}")
    return report["address"]


def _serve_as_child(place: str, role: str, encoded_settings: str) -> None:
    def report(**outcome: str) -> None:
        with suppress(BrokenPipeError):
            os.write(sys.stdout.fileno(), json.dumps(outcome).encode() + b"\n")

    def follow_supervisor() -> None:
        os.read(sys.stdin.fileno(), 1)
        signal.pthread_kill(main_thread, signal.SIGTERM)  # drains it, or kills it if still loading

    settings = msgspec.json.decode(encoded_settings, type=Settings)
    start_logging(settings.log_level)
    main_thread = threading.get_ident()
    threading.Thread(target=follow_supervisor, daemon=True).start()
    try:
        server = writer(place, settings) if role == WRITER else daemon(place, int(role), settings)
        with server as address:
            wait_for_stop(SimpleQueue(), lambda: report(address=address))
    except (CoreError, ServeError) as error:
        report(error=str(error))


if __name__ == "__main__":
    _serve_as_child(*sys.argv[1:])
