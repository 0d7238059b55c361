"""Both ends drop a connection whose path has fallen silent."""

from asc_client import Client
from asc_client.remote import dialler
from asc_server import running
from support.proxy import proxy_to

# Far more than the two seconds needed, and less than gRPC's default wait for a ping's answer.
GIVE_UP_SECONDS = 45


def ten_times_as_fast(options):
    """The time allowed for connecting stays as it is."""
    is_scaled = {name: name.endswith("_ms") and "backoff" not in name for name, _ in options}
    return [(name, value // 10 if is_scaled[name] else value) for name, value in options]


def test_both_ends_drop_a_silent_connection(fleet, one_shard, monkeypatch):
    monkeypatch.setattr(dialler, "CHANNEL_OPTIONS", ten_times_as_fast(dialler.CHANNEL_OPTIONS))
    monkeypatch.setattr(running, "OPTIONS", ten_times_as_fast(running.OPTIONS))
    node = fleet.start(one_shard)
    with proxy_to(node.port) as proxy, Client.connect(f"127.0.0.1:{proxy.port}") as client:
        assert client.search({"w1": 1})
        proxy.silent.set()
        assert proxy.closed_by["client"].wait(GIVE_UP_SECONDS)
        assert proxy.closed_by["daemon"].wait(GIVE_UP_SECONDS)
