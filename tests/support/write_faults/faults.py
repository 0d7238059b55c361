"""The faults, and the evidence that they hit something."""

import signal
import time
from contextlib import ExitStack
from random import Random

from support.write_faults.servers import wait_until_ready

LONGEST_PAUSE = 0.3  # before a fault


class Faults:
    def __init__(self, servers, traffic, place, seed):
        self._servers, self._traffic, self._place = servers, traffic, place
        self._random = Random(seed)
        self._in_flight = []  # writes at a kill of their server, each with the generation then
        self._losses = []  # whose replies were lost, for which generations
        self.largest_part = 0

    def run_round(self):
        """Each fault once, in a random order."""
        servers = self._servers
        faults = [
            lambda: self._kill_one("writer", servers.writers),
            lambda: self._kill_one("gateway", servers.gateways),
            lambda: self._kill_before_it_replies("writer", servers.writers),
            lambda: self._kill_before_it_replies("gateway", servers.gateways),
            self._kill_beside_a_stale_replica,
            self._kill_a_few,
        ]
        for fault in self._random.sample(faults, len(faults)):
            self._traffic.wait_for_a_write_of_each_way()
            time.sleep(self._random.uniform(0, LONGEST_PAUSE))
            killed = fault()
            for each in killed:
                each.start()
            wait_until_ready(killed)
        self._traffic.wait_for_a_write_of_each_way()

    def count_hits(self):
        """Once every write has its answer."""
        count = self._traffic.count
        for role, write, generation in self._in_flight:
            count(f"uncommitted writes at a {role} kill", write.generation > generation)
        for role, generations in self._losses:
            for owner, way in self._traffic.ways_by_owner.items():
                if _passes(role, way):
                    lost = sum(write.generation in generations for write in owner.answered)
                    count(f"{role} replies lost after the commit", lost)

    def _kill_one(self, role, servers):
        self._traffic.wait_until(lambda: self._writes_through(role))
        return self._kill(role, self._random.choice(servers))

    def _kill_before_it_replies(self, role, servers):
        """A commit is answered within a millisecond, which a random moment would seldom hit. So
        replies are lost from some moment on, and the kill waits for a commit after that."""
        losses = len(self._losses)
        while len(self._losses) == losses:
            self._traffic.wait_until(lambda: self._writes_through(role))
            with ExitStack() as stack:
                for each in servers:
                    stack.enter_context(each.relay.losing_replies())
                before = self._generation()
                if self._sees_a_commit(role, before):
                    killed = self._kill(role, self._random.choice(servers))
                    self._losses.append((role, range(before + 1, self._generation() + 1)))
        return killed

    def _sees_a_commit(self, role, before):
        """False if none comes soon: every caller may be waiting for a reply that was lost."""
        for _ in range(25):
            time.sleep(0.01)
            if (now := self._generation()) > before:
                writes = self._writes_through(role)
                if any(self._traffic.has_changed(owner, before, now) for owner in writes):
                    return True
        return False

    def _kill_beside_a_stale_replica(self):
        """Leaves a shard with only a replica that has missed the clients' latest writes."""
        stale, current = self._random.sample(self._random.choice(self._servers.shards), 2)
        stale.process.send_signal(signal.SIGSTOP)
        try:
            for _ in range(2):
                self._traffic.wait_for_a_write_of_each_way()
            self._traffic.wait_until(lambda: self._traffic.searching)
            return self._kill("daemon", current)
        finally:
            stale.process.send_signal(signal.SIGCONT)

    def _kill_a_few(self):
        """At times, that is all of a shard's replicas, or a writer along with its gateways."""
        servers, killed = self._servers, []
        for each in self._random.sample(servers.all, 3):
            is_writer, is_daemon = each in servers.writers, each in servers.daemons
            killed += self._kill(
                "writer" if is_writer else "daemon" if is_daemon else "gateway", each
            )
        return killed

    def _kill(self, role, server):
        traffic = self._traffic
        writes, searches = self._writes_through(role), len(traffic.searching)
        traffic.faults += 1
        assert server.kill(), f"it had ended by itself: {server.log.read_text()[-2000:]}"
        traffic.count(f"{role} kills")
        if role == "daemon":
            traffic.count("searches in flight at a daemon kill", searches)
        else:
            generation = self._generation()
            self._in_flight += [(role, write, generation) for write in writes.values()]
        return [server]

    def _writes_through(self, role):
        writing = self._traffic.writing.copy()
        return {owner: write for owner, (write, way) in writing.items() if _passes(role, way)}

    def _generation(self):
        manifest = self._place.current()
        parts = [part.documents for shard in manifest.shards for part in shard.parts]
        self.largest_part = max(self.largest_part, *parts)
        return manifest.generation


def _passes(role, way):
    """Whether this way's writes go through a server of that role."""
    return role == "writer" or way.name == "HTTP"
