"""Programs that fork. test_forks.py runs each in a new interpreter, which has used no library."""

import asyncio
import gc
import os
import pickle
import signal
import sys
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from asc_client import AscError, AsyncClient, Client, forks

PATIENCE = forks.LONGEST_WAIT = int(os.environ["PATIENCE"])


def in_child(work):
    """The child leaves as a gunicorn worker does, through the interpreter's own shutdown."""
    if not (pid := os.fork()):
        signal.alarm(PATIENCE)
        work()
        sys.exit()
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 0


def run(outcome):
    """Lets one scenario drive both kinds of client."""
    return asyncio.run(outcome) if asyncio.iscoroutine(outcome) else outcome


def count(client):
    return len(run(client.search("word", 100)))


def assert_refused(work, advice):
    with pytest.raises(AscError, match=advice):
        work()


def delete(folder, id_):
    from asc_core import Writer

    with Writer(folder) as writer:
        writer.delete(id_)


@contextmanager
def busy(*tasks):
    """Repeats each task in a thread of the parent, where none may fail."""
    done, parent = threading.Event(), os.getpid()

    def repeat(task):
        end = time.monotonic() + PATIENCE
        while not done.is_set() and time.monotonic() < end:
            task()

    threads = ThreadPoolExecutor(len(tasks))
    futures = [threads.submit(repeat, task) for task in tasks]
    try:
        yield
    finally:
        if os.getpid() == parent:
            done.set()
            for future in futures:
                future.result()


def hold(owner, name):
    """Makes the next call of a function wait. Returns events: it has begun, and it may go on."""
    original, begun, released = getattr(owner, name), threading.Event(), threading.Event()

    def held(*arguments):
        setattr(owner, name, original)
        begun.set()
        released.wait(PATIENCE)
        return original(*arguments)

    setattr(owner, name, held)
    return begun, released


def folder_is_followed(kind, folder):
    client = kind.open(folder)
    assert count(client) == 8

    def grandchild():
        delete(folder, 6)
        assert count(client) == count(kind.open(folder)) == 6

    def child():
        delete(folder, 7)
        assert count(client) == 7 and run(client.get([7])) == [None]
        in_child(grandchild)
        run(client.close())
        assert_refused(lambda: count(client), "closed")

    in_child(child)
    delete(folder, 5)
    assert count(client) == 5
    run(client.close())
    in_child(lambda: assert_refused(lambda: count(client), "closed"))


def while_threads_search(kind, folder):
    client, queries = kind.open(folder), [{f"w{i}": 1 for i in range(100)}] * 50

    def search(batch):
        return [result.ids for result in run(client.search_batch(batch, 1000, algorithm="daat"))]

    def child():
        with ThreadPoolExecutor(3) as threads:
            assert list(threads.map(search, [queries[:1]] * 3)) == [expected] * 3

    expected = search(queries[:1])
    with busy(lambda: search(queries), lambda: search(queries)):
        for _ in range(5):
            in_child(child)


def while_a_thread_loads(kind, folder):
    """The thread is deep inside a part, where Python 3.11 holds a lock for all parts."""
    from asc_core.clustering import Shape

    def child():
        for each in (client, kind.open(folder)):
            assert run(each.get([0]))[0].id == "0" and count(each) == 7

    client = kind.open(folder)
    count(client)
    delete(folder, 7)
    begun, released = hold(Shape, "document_slots")
    thread = threading.Thread(target=lambda: run(client.get([0])))
    thread.start()
    assert begun.wait(PATIENCE)
    in_child(child)
    released.set()
    thread.join()


def while_a_thread_imports(kind, folder):
    thread = threading.Thread(target=lambda: count(kind.open(folder)))
    thread.start()
    while "asc_core" not in sys.modules:
        time.sleep(0.001)
    in_child(lambda: count(kind.open(folder)))
    thread.join()


def memory_is_shared(kind, folder):
    def allocated_by(client):
        tracemalloc.start()
        run(client.search({"w1": 1}))
        size, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return size

    def child():
        assert allocated_by(client) < allocated_by(pickle.loads(pickle.dumps(client))) / 4

    client = kind.open(folder)
    run(client.search({"w1": 1}))
    in_child(child)


def store_or_daemons(make, advice):
    """Children work until the parent itself uses the library. After that they are refused."""

    def works():
        assert count(unused) == count(make()) == 8

    def is_refused():
        copy = pickle.loads(pickle.dumps(clients[0]))
        for attempt in (lambda: clients[0], lambda: unused, lambda: copy, make):
            for _ in range(2):
                with pytest.raises(AscError, match=advice):
                    count(attempt())
        if isinstance(clients[0], Client):
            assert_refused(lambda: clients[0].topology, advice)

    def closes():
        run(clients[0].close())

    def collects():
        clients.clear()
        gc.collect()
        time.sleep(0.1)  # a collected client is closed in the background

    unused = pickle.loads(sys.stdin.buffer.read())
    in_child(works)
    clients = [make()]
    assert count(clients[0]) == 8
    with busy(lambda: count(clients[0])):
        for child in (is_refused, closes, collects):
            in_child(child)
    assert count(clients[0]) == 8
    closes()
    in_child(lambda: assert_refused(lambda: count(make()), advice))
    in_child(collects)


def store(kind, url):
    store_or_daemons(lambda: kind.open(url), "after forking.*asc pull")


def daemons(kind, address):
    store_or_daemons(lambda: kind.connect(address), "after forking.*spawn")


def encoder(kind, folder):
    from asc_core import Writer
    from asc_core.encoder import Encoder

    client, text = kind.open(folder), "a kitten and its interest " * 20

    def search():
        return run(client.search(text)).ids

    def child():
        assert search() == expected == run(kind.open(folder).search(text)).ids

    def writes():
        with Writer(folder) as writer:
            writer.add([{"id": "new", "text": text}])

    def is_refused():
        assert_refused(search, "forked while")
        assert run(client.search({"cats": 1})).ids

    expected = search()
    with busy(search):
        for _ in range(2):
            in_child(child)
    forks.LONGEST_WAIT = 0.01
    begun, released = hold(Encoder, "_encode")
    thread = threading.Thread(target=search)
    thread.start()
    assert begun.wait(PATIENCE)
    in_child(is_refused)
    released.set()
    thread.join()
    for _ in range(10):  # a thread that has just been joined is still ending
        (thread := threading.Thread(target=search)).start()
        thread.join()
        in_child(search)
    in_child(writes)
    assert run(kind.open(folder).search(text)).ids[0] == "new"


if __name__ == "__main__":
    scenario, kind, target = sys.argv[1:]
    globals()[scenario]({"Client": Client, "AsyncClient": AsyncClient}[kind], target)
