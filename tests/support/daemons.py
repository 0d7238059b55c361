"""Real daemons on loopback sockets, in this process or as `asc serve`."""

import subprocess
import sys
from contextlib import ExitStack, contextmanager

from asc_core import Manifest
from asc_server.daemon import daemon

ASC = [sys.executable, "-P", "-m", "asc_cli"]
PATIENCE = 120  # seconds; only a hang should reach it


@contextmanager
def served(folder):
    with ExitStack() as stack:
        shards = range(len(Manifest.read(folder).shards))
        yield [stack.enter_context(daemon(folder, shard, "127.0.0.1", 0)) for shard in shards]


def asc(*arguments, **options):
    command = [*ASC, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, **options)


@contextmanager
def asc_serve(folder, *arguments):
    """Yields the process and the addresses that it printed."""
    command = [*ASC, "serve", str(folder), "--port", "0", *arguments]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, start_new_session=True, **pipes) as process:
        try:
            line = process.stdout.readline()
            assert line, process.stderr.read()
            yield process, line.strip().split(",")
        finally:
            process.terminate()
