"""Real daemons in this process, whose searches a test can count and pause."""

import threading
from contextlib import ExitStack

from asc_core import Shard
from asc_server.daemon import daemon
from asc_server.scheduler import Scheduler
from asc_server.settings import Settings
from support.daemons import PATIENCE


class Node:
    def __init__(self):
        self.searches = 0  # how many have started
        self.flowing = threading.Event()  # clear it to pause searches once they hold the shard
        self.flowing.set()
        self.stack = ExitStack()

    def stop(self):
        self.flowing.set()
        self.stack.close()


class Fleet:
    def __init__(self, monkeypatch):
        self.nodes = []
        make, take_turn, plan = Scheduler.__init__, Scheduler._take_turn, Shard.plan
        turn = threading.local()

        def made(scheduler, *arguments):
            make(scheduler, *arguments)
            scheduler.node = self.nodes[-1]

        def taken(scheduler, calls, may_block):
            turn.node, turn.may_block = scheduler.node, may_block
            return take_turn(scheduler, calls, may_block)

        def held(shard, *arguments):
            if node := getattr(turn, "node", None):
                if not (node.flowing.is_set() or turn.may_block):
                    raise TimeoutError  # as a long search does on the event loop
                node.searches += 1
                node.flowing.wait(PATIENCE)
            return plan(shard, *arguments)

        monkeypatch.setattr(Scheduler, "__init__", made)
        monkeypatch.setattr(Scheduler, "_take_turn", taken)
        monkeypatch.setattr(Shard, "plan", held)

    def start(self, folder, shard=0, **settings):
        self.nodes.append(node := Node())
        node.address = node.stack.enter_context(daemon(folder, shard, Settings(**settings)))
        node.port = int(node.address.rpartition(":")[2])
        return node

    def stop(self):
        for node in self.nodes:
            node.stop()


def addresses(*nodes):
    return [node.address for node in nodes]
