"""Real daemons in this process, whose searches a test can count and pause."""

import threading
from contextlib import ExitStack

from asc_server.daemon import daemon
from asc_server.service import SearchService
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
        make, answer = SearchService.__init__, SearchService._answer

        def made(service, *arguments):
            make(service, *arguments)
            service.node = self.nodes[-1]

        def held(service, *arguments):
            service.node.searches += 1
            service.node.flowing.wait(PATIENCE)
            return answer(service, *arguments)

        monkeypatch.setattr(SearchService, "__init__", made)
        monkeypatch.setattr(SearchService, "_answer", held)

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
