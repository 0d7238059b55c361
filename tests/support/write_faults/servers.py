"""Writers, two shards of two replicas, and two gateways, as processes that can be killed."""

import os
import subprocess
from contextlib import closing

from support.daemons import ASC, free_port
from support.write_faults.relay import Relay

SHARDS, REPLICAS, GATEWAYS = 2, 2, 2
GRACE_SECONDS = 60  # so that in a long run, files are removed amid the faults too
# Daemons then learn of commits from the clients alone, so a poll cannot hide a stale read.
POLL_SECONDS = 3600


class Server:
    def __init__(self, stack, folder, *arguments, is_relayed=False):
        port, self.role = free_port(), "daemon" if arguments[0] == "serve" else arguments[0]
        self.relay = stack.enter_context(closing(Relay(port))) if is_relayed else None
        self.address = self.relay.address if self.relay else f"127.0.0.1:{port}"
        self.log = folder / f"{self.role}-{port}.log"
        self._command = [*ASC, *map(str, arguments), f"--port={port}"]
        self._environment = os.environ | {"TMPDIR": str(folder)}  # for what a kill leaves behind
        self.start()
        stack.callback(self.kill)

    def start(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self._command, stdout=subprocess.PIPE, stderr=log, env=self._environment
            )

    def wait_until_ready(self):
        assert self.process.stdout.readline(), self.log.read_text()[-2000:]

    def kill(self):
        """Returns whether it was still running."""
        with self.process:
            has_ended = self.process.poll() is not None
            self.process.kill()
        return not has_ended


class Servers:
    def __init__(self, stack, folder, place, writers):
        def writer():
            return Server(stack, folder, "writer", place, "--grace", GRACE_SECONDS, is_relayed=True)

        def daemon(shard):
            return Server(stack, folder, "serve", place, "--shard", shard, "--poll", POLL_SECONDS)

        def gateway(number):
            target = ",".join(self.addresses(number))
            return Server(stack, folder, "gateway", target, is_relayed=True)

        self.writers = [writer() for _ in range(writers)]
        self.shards = [[daemon(shard) for _ in range(REPLICAS)] for shard in range(SHARDS)]
        self.daemons = [each for replicas in self.shards for each in replicas]
        wait_until_ready(self.writers + self.daemons)
        self.gateways = list(map(gateway, range(GATEWAYS)))
        wait_until_ready(self.gateways)
        self.all = self.writers + self.daemons + self.gateways

    def addresses(self, client):
        """A client tries the writers in this order, so two clients keep two writers at work."""
        writers = self.writers[:: -1 if client % 2 else 1]
        return [each.address for each in writers + self.daemons]


def wait_until_ready(servers):
    for each in servers:
        each.wait_until_ready()
