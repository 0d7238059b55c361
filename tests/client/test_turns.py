import threading
import time

from asc_client.remote.turns import Turns


def test_one_who_leaves_and_returns_goes_to_the_back():
    turns, order = Turns(), []

    def wait(name):
        with turns:
            order.append(name)

    threads = [threading.Thread(target=wait, args=(name,)) for name in "abc"]
    with turns:
        for count, thread in enumerate(threads, 1):
            thread.start()
            while len(turns._waiting) < count:
                time.sleep(0.001)
    wait("again")
    assert order == ["a", "b", "c", "again"]
