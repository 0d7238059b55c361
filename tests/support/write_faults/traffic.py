"""Threads that write and search without pause, and check each answer."""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from random import Random
from threading import Event, Lock

from support.daemons import PATIENCE, eventually
from support.write_faults.owner import SMALL_KINDS, Owner, tally_search
from support.write_faults.ways import PassingError

OWNERS_PER_WAY = 2
STREAM_EVERY = 8  # writes of a way's first owner
SHARE_SENT_AGAIN = 0.1
SECONDS_TO_REST = 2
PAUSE = 0.01  # between searches, or the searchers would keep the writers from the interpreter


class Traffic:
    def __init__(self, ways, auditor, seed):
        """`auditor` reads the index itself, and not through its daemons."""
        self._ways, self._auditor, self._seed = ways, auditor, seed
        self.ways_by_owner = {
            Owner(f"{way.name}{n}", seed): way for way in ways for n in range(OWNERS_PER_WAY)
        }
        self.counts, self.faults, self._resting = Counter(), 0, []
        self.writing, self.searching = {}, set()  # the calls in flight; the writes by owner
        self._seen, self._threads, self._lock, self._ended = [], [], Lock(), Event()

    @contextmanager
    def running(self):
        """At its end, every write has been answered, and every search has been checked."""
        with ThreadPoolExecutor(len(self.ways_by_owner) + len(self._ways)) as pool:
            for number, (owner, way) in enumerate(self.ways_by_owner.items()):
                streams = number % OWNERS_PER_WAY == 0
                self._threads.append(pool.submit(self._keep_writing, owner, way, streams))
            self._threads += [pool.submit(self._keep_searching, way) for way in self._ways]
            try:
                yield
            finally:
                self._ended.set()
        self._raise_failures()
        for owner, generation, tally in self._seen:
            assert tally == owner.tally_in(generation), (
                f"generation {generation} has lost, repeated or split a write of {owner.name}"
            )

    def wait_until(self, condition):
        return eventually(lambda: self._raise_failures() or condition())

    def wait_for_a_write_of_each_way(self):
        """Of two writers on a store, a busy one can overtake the other without end. So if a way is
        slow to have its turn, the others rest."""
        before, end = {way: way.written for way in self._ways}, time.monotonic() + SECONDS_TO_REST

        def have_all_written():
            done = [way for way in self._ways if way.written > before[way]]
            self._resting = done if time.monotonic() > end else []
            return len(done) == len(self._ways)

        self.wait_until(have_all_written)
        self._resting = []

    def has_changed(self, owner, earlier, later):
        """Whether the owner's documents differ between two generations."""
        return self._read_directly(owner, earlier) != self._read_directly(owner, later)

    def count(self, what, amount=1):
        with self._lock:
            self.counts[what] += amount

    def _raise_failures(self):
        for thread in self._threads:
            if thread.done():
                thread.result()

    def _keep_writing(self, owner, way, streams):
        while not self._ended.is_set():
            if way in self._resting:
                time.sleep(PAUSE)
                continue
            is_stream = streams and len(owner.answered) % STREAM_EVERY == 1
            write = owner.next_write("stream" if is_stream else owner.random.choice(SMALL_KINDS))
            faults = self.faults
            self.writing[owner] = write
            write.generation = self._send(write, way)
            del self.writing[owner]
            owner.answered.append(write)
            way.note_written(write.generation)
            self.count(write.kind)
            generation, tally = self._search(owner, way)
            assert tally == owner.tally_in(generation), f"{write.key} is not in the next search"
            if self.faults != faults:
                self._audit(owner, write)
            if owner.random.random() < SHARE_SENT_AGAIN:
                self._send_again(owner.random.choice(owner.answered), owner.random)

    def _send(self, write, way):
        answer = self._patiently(way.write, write)
        report = {name: answer[name] for name in write.report}
        assert report == write.report, f"{write.key} ({write.kind}) reported {report}"
        return answer["generation"]

    def _audit(self, owner, write):
        """A replacement or an update that is applied twice reports the same counts. But it is then
        in the generation before the one that its answer names."""
        self._read_directly(owner, write.generation - 1)
        self.count("audited")

    def _read_directly(self, owner, generation):
        result = self._auditor.search(**tally_search(owner), generation=generation)
        self._seen.append((owner, result.generation, tally := dict(result.facets["write"])))
        return tally

    def _send_again(self, write, random):
        """Applied again, an old write would undo later ones, and so change the final state."""
        if write.kind != "stream":
            generation = self._send(write, random.choice(self._ways))
            assert generation == write.generation, f"{write.key} was applied again"
            self.count("sent again")

    def _keep_searching(self, way):
        random = Random(f"{way.name} {self._seed}")
        while not self._ended.wait(PAUSE):
            self._search(random.choice(list(self.ways_by_owner)), way)

    def _search(self, owner, way):
        floor, call = way.written, object()
        self.searching.add(call)
        generation, tally = self._patiently(way.search, tally_search(owner))
        self.searching.remove(call)
        assert generation >= floor, f"{way.name} wrote generation {floor}, then read {generation}"
        self._seen.append((owner, generation, tally))
        self.count("search")
        return generation, tally

    def _patiently(self, call, argument):
        end = time.monotonic() + PATIENCE
        while True:
            try:
                return call(argument)
            except PassingError as error:
                if time.monotonic() > end:
                    raise
                self.count(f"{call.__name__} retried after {error}")
                time.sleep(5 * PAUSE)
