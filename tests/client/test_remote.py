"""What only daemons can get wrong."""

import os
import signal
import subprocess
import sys

import pytest

from asc_client import Client, DeadlineExceededError, ShardUnavailableError, TopologyError
from asc_core import build
from asc_server.daemon import daemon
from asc_server.settings import Settings
from support.daemons import PATIENCE, asc_serve, await_connections, served


def test_the_topology_is_learned_in_any_order(index):
    with served(index) as (a, b, c), Client.connect(f"{c}, {a},{b},{a}") as client:
        assert client.topology == Client.open(index).topology
        assert (client.topology.shards, client.topology.documents) == (3, 6000)


def test_daemons_that_are_not_one_index_are_refused(index, worked_example, tmp_path):
    build(worked_example, tmp_path, shards=3)
    with served(index) as ours, served(tmp_path) as theirs:
        for addresses, message in [
            (ours[1:2], "no daemon serves shard 0, shard 2"),
            (ours[:2] + theirs[2:], "different indexes"),
            ([], "no daemon addresses"),
            (["localhost"], "must be host:port"),
        ]:
            with pytest.raises(TopologyError, match=message):
                Client.connect(addresses)


@pytest.mark.parametrize("fanout", ["quota", "chain"])
def test_a_lost_shard_is_an_error_that_names_it(fanout, index):
    with daemon(index, 0) as a, daemon(index, 2) as c:
        with daemon(index, 1) as b:
            client = Client.connect([a, b, c])
        with client:
            with pytest.raises(ShardUnavailableError, match=f"shard 1 at {b}"):
                client.search({"w1": 1}, fanout=fanout)
            with pytest.raises(ShardUnavailableError, match=f"shard 1 at {b}"):
                client.search_batch([{"w1": 1}] * 500, fanout=fanout)
        with pytest.raises(ShardUnavailableError, match=f"shard 1; {b} did not answer"):
            Client.connect([a, b, c])


@pytest.mark.parametrize("other", ["index", "shard"])
def test_a_daemon_restarted_on_other_files_is_caught(
    other, index, worked_example, tmp_path, no_polling
):
    build(worked_example, tmp_path, shards=3)
    with daemon(index, 0) as a, daemon(index, 2) as c:
        with daemon(index, 1) as b:
            client = Client.connect([a, b, c])
        folder, shard = (tmp_path, 1) if other == "index" else (index, 2)
        caught = pytest.raises(TopologyError, match=f"shard 1 at {b} has changed")
        with client, daemon(folder, shard, Settings(port=int(b.split(":")[1]))), caught:
            await_connections(client)
            client.search({"w1": 1})


def test_a_frozen_daemon_meets_the_deadline(worked_example, tmp_path):
    build(worked_example, tmp_path)
    with asc_serve(tmp_path, "--shard", "0") as (process, addresses):
        client = Client.connect(addresses)
        process.send_signal(signal.SIGSTOP)
        os.waitpid(process.pid, os.WUNTRACED)
        try:
            with pytest.raises(DeadlineExceededError, match=r"shard 0 at .* within 0.2 s"):
                client.search("rate", timeout=0.2)
            with pytest.raises(DeadlineExceededError):
                client.search_batch(["rate"] * 1000, timeout=0.2)
            with pytest.raises(ShardUnavailableError, match="did not answer"):
                Client.connect(addresses, timeout=0.2)
        finally:
            process.send_signal(signal.SIGCONT)
        with client:
            assert client.search("rate").ids


EXITING = """
import atexit, ctypes, sys

class Owner:
    def __init__(self):
        self.client = Client.connect(sys.argv[1])

    def __del__(self):
        try:
            on_loop(wake_later())
            print("a destructor finds", len(self.client.search({"w1": 1})))
        except RuntimeError as error:
            print(error)
        self.client.close()

async def wake_later():
    doorbell().loop.call_later(0.4, int)

atexit.register(lambda: print("a handler finds", len(left_open.search({"w1": 1}))))
from asc_client import Client
from asc_client.remote import pool
from asc_protos.event_loop import doorbell, on_loop

pool.PROBE_INTERVAL = 1000  # a loop that wakes during the shutdown is stopped, and cannot crash
left_open = Client.connect(sys.argv[1])
atexit.register(id, Owner())
sys.last_value = Owner()  # Python drops this early in its shutdown, once other threads cannot run
# As a large library's destructors do, this keeps the process alive after Python has shut down.
libc = ctypes.CDLL(None)
libc.__cxa_atexit(libc.usleep, ctypes.c_void_p(800_000), None)
"""


def test_a_program_exits_cleanly_and_can_search_until_python_shuts_down(fleet, one_shard):
    """The event loop is woken after the shutdown, as by a daemon that goes away just then."""
    command = [sys.executable, "-P", "-c", EXITING, fleet.start(one_shard).address]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert (ended.returncode, ended.stderr) == (0, "")
    assert ended.stdout.splitlines() == [
        "a handler finds 10",
        "a destructor finds 10",
        "Python is shutting down, so no daemon can be called any more",
    ]
