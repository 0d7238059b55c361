"""The rules for retries and hedges, with no sockets and a clock that each test moves by hand."""

from types import SimpleNamespace

import pytest
from grpc import StatusCode

from asc_client.remote import replicas, shard_call
from asc_client.remote.replicas import (
    FIRST_HEDGE_DELAY,
    GRACE_SECONDS,
    LEAST_HEDGE_DELAY,
    SLOW_SECONDS,
    HedgeDelay,
    Replica,
    ReplicaSet,
)
from asc_client.remote.shard_call import PROBE_AFTER_SECONDS, ShardCall

DEADLINE = 30


class Sent:
    is_cancelled = False

    def __init__(self, rpc, replica, in_flight):
        self.rpc, self.replica, self.in_flight = rpc, replica, in_flight
        self.timeout, self.response = rpc.deadline - rpc.start, f"from {replica.endpoint}"

    def end(self, code=StatusCode.OK):
        del self.in_flight[self.rpc]
        if code == StatusCode.OK:
            self.rpc.succeed(self.response, self.rpc.start)
        else:
            self.rpc.fail(code)


class Shard(ReplicaSet):
    """Real replicas, with streams and channels that only record what is sent."""

    def __init__(self, names):
        super().__init__(0)
        self.sent, self.probes = [], []
        self.replicas = tuple(map(self._replica, names))

    def _replica(self, name):
        def probe():
            self.probes.append(SimpleNamespace(replica=replica))
            replica._is_probing = True

        def send(rpc):
            rpcs[rpc] = sent = Sent(rpc, replica, rpcs)
            self.sent.append(sent)

        def cancel(rpc):
            rpcs.pop(rpc).is_cancelled = True

        rpcs, dialler = {}, SimpleNamespace(metadata=None, write_metadata=None, dial=id)
        replica = Replica(name, dialler, [], None)
        replica._probe = probe
        replica.link = SimpleNamespace(send=send, cancel=cancel, rpcs=rpcs.__len__)
        replica.generations = {"g": None}
        replica.mark_up()
        return replica

    def call(self, now=0.0):
        call = ShardCall(self, "g", "search", b"", (0,))
        call.start(now, now + DEADLINE, lambda _: None)
        assert not call.poll(now, False)
        return call

    def spend_all(self):
        while self.spend():
            pass


@pytest.fixture(autouse=True)
def no_clock(monkeypatch):
    assert not hasattr(shard_call, "monotonic")
    monkeypatch.setattr(replicas, "start_on_loop", id)
    monkeypatch.setattr(replicas, "monotonic", lambda: pytest.fail("a real clock was read"))


def test_an_unavailable_replica_is_marked_down_and_the_next_gets_the_time_left():
    call = (shard := Shard("ab")).call()
    shard.sent[0].end(StatusCode.UNAVAILABLE)
    assert not call.poll(2, False)
    first, second = shard.sent
    assert not first.replica.is_up and second.replica is not first.replica
    assert (first.timeout, second.timeout) == (DEADLINE, DEADLINE - 2)
    second.end()
    assert call.poll(2.1, False) and call.response == second.response
    assert shard.rpcs() == 0


@pytest.mark.parametrize("code", [StatusCode.INVALID_ARGUMENT, StatusCode.DEADLINE_EXCEEDED])
def test_a_fault_of_the_request_is_not_retried(code):
    call = (shard := Shard("ab")).call()
    shard.sent[0].end(code)
    assert call.poll(0.001, False) and call.failure.code == code
    assert len(shard.sent) == 1 and shard.replicas_up() == 2


def test_nothing_is_retried_past_the_deadline():
    call = (shard := Shard("ab")).call()
    shard.sent[0].end(StatusCode.UNAVAILABLE)
    assert call.poll(DEADLINE, False) and len(shard.sent) == 1


def test_a_slow_rpc_is_hedged_once_and_the_loser_is_cancelled_and_avoided():
    call = (shard := Shard("abc")).call()
    assert call.next_check == FIRST_HEDGE_DELAY
    assert not call.poll(FIRST_HEDGE_DELAY * 0.99, False) and len(shard.sent) == 1
    assert not call.poll(FIRST_HEDGE_DELAY, False) and not call.poll(5, False)
    slow, hedge = shard.sent
    hedge.end()
    assert call.poll(5, False) and call.response == hedge.response and slow.is_cancelled

    def picked(now):
        return {shard.pick("g", {}, now, only_up=False) for _ in range(6)}

    assert slow.replica not in picked(5 + SLOW_SECONDS * 0.99)
    assert slow.replica in picked(5 + SLOW_SECONDS)


def test_hedges_spend_the_savings_and_then_a_tenth_of_the_calls():
    shard = Shard("ab")
    for second in range(300):
        call = shard.call(second)
        assert not call.poll(second + 0.5, False)
        call.cancel()
    assert len(shard.sent) - 300 == 10 + 29  # the first call finds the savings full


def test_leaving_a_replica_that_a_probe_found_down_needs_no_budget():
    call = (shard := Shard("ab")).call()
    shard.spend_all()
    assert not call.poll(1, False) and len(shard.sent) == 1
    (probe,) = shard.probes
    assert probe.replica is shard.sent[0].replica
    probe.replica.mark_down("DEADLINE_EXCEEDED", 1.3)
    assert not call.poll(1.3, False) and len(shard.sent) == 2


def test_a_replica_is_probed_early_however_slow_its_calls_usually_are():
    (shard := Shard("ab")).delays["search"].seconds = 10
    assert not shard.call().poll(PROBE_AFTER_SECONDS, False)
    assert (len(shard.probes), len(shard.sent)) == (1, 1)


def test_a_shed_call_moves_on_only_while_there_is_budget():
    for has_budget in (True, False):
        call = (shard := Shard("ab")).call()
        if not has_budget:
            shard.spend_all()
        shard.sent[0].end(StatusCode.RESOURCE_EXHAUSTED)
        assert call.poll(0.001, False) != has_budget
        assert len(shard.sent) == 1 + has_budget and shard.replicas_up() == 2


def test_overloaded_is_reported_rather_than_unavailable():
    call = (shard := Shard("ab")).call()
    shard.sent[0].end(StatusCode.RESOURCE_EXHAUSTED)
    call.poll(0.001, False)
    shard.sent[1].end(StatusCode.UNAVAILABLE)
    assert call.poll(0.002, False) and call.failure.code == StatusCode.RESOURCE_EXHAUSTED


@pytest.mark.parametrize("comes_back", [True, False])
def test_the_last_replica_is_awaited_for_the_grace_period(comes_back):
    call = (shard := Shard("a")).call()
    shard.sent[0].end(StatusCode.UNAVAILABLE)
    assert not call.poll(1, False) and not call.poll(1 + GRACE_SECONDS * 0.99, False)
    if comes_back:
        shard.replicas[0].mark_up()
    assert call.poll(1 + GRACE_SECONDS * 1.01, False) != comes_back
    assert len(shard.sent) == 1 + comes_back


def test_a_query_that_crashes_daemons_is_not_sent_for_ever():
    call, now = (shard := Shard("a")).call(), 0
    for _ in range(3):
        shard.sent[-1].end(StatusCode.UNAVAILABLE)
        is_over = call.poll(now := now + 0.1, False)
        shard.replicas[0].mark_up()
        is_over = is_over or call.poll(now, False)
    assert is_over and len(shard.sent) == 3


@pytest.mark.parametrize("is_optional", [True, False])
def test_only_an_optional_call_gives_up_on_a_lost_shard(is_optional):
    call = (shard := Shard("a")).call()
    shard.replicas[0].mark_down("DEADLINE_EXCEEDED", 1)
    assert not call.poll(1 + GRACE_SECONDS * 0.9, is_optional)
    assert call.poll(1 + GRACE_SECONDS * 1.1, is_optional) == is_optional
    assert shard.sent[0].is_cancelled == is_optional


def test_a_replica_that_lacks_the_generation_is_the_last_resort():
    shard = Shard("ab")
    lagging, current = shard.replicas
    lagging.generations = {}
    calls = [shard.call() for _ in range(3)]
    assert {rpc.replica for rpc in shard.sent} == {current}
    assert not calls[0].poll(1, False) and len(shard.sent) == 3  # it gets no hedge either
    shard.sent[0].end(StatusCode.UNAVAILABLE)
    assert not calls[0].poll(1, False) and shard.sent[-1].replica is lagging


@pytest.mark.parametrize(("unit", "expected"), [(0.01, 1.5 * 0.95), (1e-6, LEAST_HEDGE_DELAY)])
def test_the_hedge_delay_follows_the_recent_95th_percentile(unit, expected):
    delay = HedgeDelay()
    for latency in [60] * 200 + [n * unit for n in range(1, 101)] * 2:
        delay.note(latency)
    assert delay.seconds == pytest.approx(expected)


def test_an_rpc_is_given_up_at_its_deadline():
    call = (shard := Shard("a")).call()
    assert not call.poll(DEADLINE - 0.001, False) and call.next_check == DEADLINE
    assert call.poll(DEADLINE, False)
    assert call.failure.code == StatusCode.DEADLINE_EXCEEDED and shard.sent[0].is_cancelled
