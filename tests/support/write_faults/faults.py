"""The faults, and the evidence that they hit something."""

import signal
import time
from collections import Counter
from contextlib import ExitStack
from functools import partial
from random import Random

from support.write_faults.servers import wait_until_ready

LONGEST_PAUSE = 0.3  # before a fault


class Faults:
    def __init__(self, servers, traffic, place, seed):
        self._servers, self._traffic, self._place = servers, traffic, place
        self._random = Random(seed)
        self._in_flight = []  # writes at a kill of their server, each with the generation then
        self._losses = []  # the role whose replies were lost, and the generations made meanwhile
        self.largest_part = 0

    def run_round(self):
        """Each fault once, in a random order. Each returns the servers that it killed."""
        faults = [self._kill_beside_a_stale_replica, self._kill_a_few]
        for servers in (self._servers.writers, self._servers.gateways):
            faults += partial(self._kill_one, servers), partial(self._kill_before_a_reply, servers)
        for fault in self._random.sample(faults, len(faults)):
            self._traffic.wait_for_a_write_of_each_way()
            time.sleep(self._random.uniform(0, LONGEST_PAUSE))
            killed = fault()
            for each in killed:
                each.start()
            wait_until_ready(killed)
        self._traffic.wait_for_a_write_of_each_way()

    def hits(self):
        """It counts only the writes that have their answer by now."""
        counts = Counter()
        for role, write, generation in self._in_flight:
            counts[f"uncommitted writes at a {role} kill"] += write.generation > generation
        for role, generations in self._losses:
            counts[f"{role} replies lost after the commit"] += sum(
                write.generation in generations
                for owner, way in self._traffic.ways_by_owner.items()
                if role == "writer" or way.name == "HTTP"
                for write in owner.answered
            )
        return counts

    def _kill_one(self, servers):
        return [self._kill(self._busy_one(servers))]

    def _kill_before_a_reply(self, servers):
        """A commit is answered within a millisecond, which a random moment would seldom hit. So
        these servers' replies are lost from some moment on, and the kill waits for a commit."""
        while True:
            server = self._busy_one(servers)
            with ExitStack() as stack:
                for each in servers:
                    stack.enter_context(each.relay.losing_replies())
                if self._commits_soon(server, before := self._generation()):
                    self._kill(server)
                    self._losses.append((server.role, range(before + 1, self._generation() + 1)))
                    return [server]
            self._traffic.wait_for_a_write_of_each_way()

    def _commits_soon(self, server, before):
        """None may come, as every caller may be waiting for a reply that was lost."""
        for _ in range(50):
            time.sleep(0.01)
            now, owners = self._generation(), self._writes_at(server)
            if now > before and any(self._traffic.has_changed(o, before, now) for o in owners):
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
            return [self._kill(current)]
        finally:
            stale.process.send_signal(signal.SIGCONT)

    def _kill_a_few(self):
        """At times, that is all of a shard's replicas, or a writer along with its gateways."""
        return list(map(self._kill, self._random.sample(self._servers.all, 3)))

    def _kill(self, server):
        traffic = self._traffic
        writes, searches = self._writes_at(server), len(traffic.searching)
        traffic.faults += 1
        assert server.kill(), f"it had ended by itself: {server.log.read_text()[-2000:]}"
        traffic.count(f"{server.role} kills")
        traffic.count("searches in flight at a daemon kill", searches * (server.role == "daemon"))
        generation = self._generation()
        self._in_flight += [(server.role, write, generation) for write in writes.values()]
        return server

    def _busy_one(self, servers):
        shuffled = self._random.sample(servers, len(servers))
        return self._traffic.wait_until(lambda: next(filter(self._writes_at, shuffled), None))

    def _writes_at(self, server):
        """By owner. Which of two writers has a write, only the SDK knows."""
        writes = self._traffic.writing.copy().items()
        return {owner: w for owner, w in writes if server.role == "writer" or w.gateway is server}

    def _generation(self):
        manifest = self._place.current()
        parts = [part.documents for shard in manifest.shards for part in shard.parts]
        self.largest_part = max(self.largest_part, *parts)
        return manifest.generation
