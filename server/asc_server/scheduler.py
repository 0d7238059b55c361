"""The daemon's one queue: which calls it takes, in which order they run, and in which thread."""

from abc import ABC, abstractmethod
from queue import SimpleQueue
from threading import Thread
from time import monotonic
from typing import Self

from asc_protos.event_loop import doorbell
from asc_server.calls import Call
from asc_server.failures import CANCELLED, QUEUE_IS_FULL, CallError, failure_of
from asc_server.generations import Generations
from asc_server.monitor import SEARCH_BATCH, Monitor
from asc_server.turn import Turn

# Batches may fill this share of the queue. The rest is kept for single queries.
BATCH_SHARE = 0.75

# Handing a turn to another thread and back takes about as long as a search, so turns run on the
# event loop. They are short there, so that a client reads some answers while the next are found.
LOOP_TURN_SECONDS = 0.0005
# The loop reads nothing during a turn, so under heavy work it could neither shed load nor answer
# probes. A worker thread takes over after BUSY_SECONDS without a rest, and for a spell after a
# slow query. A spell is a multiple of that query's time, so few are started in vain.
WORKER_TURN_SECONDS = 0.002
BUSY_SECONDS = 0.005
SHORTEST_REST_SECONDS = 0.0001  # a call that comes sooner was already waiting inside gRPC
SLOW_QUERY_SECONDS = 0.001
SPELL_MULTIPLE = 20
LONGEST_SPELL_SECONDS = 1.0
# A query that runs this far past its turn is abandoned, and starts again in a turn of its own. So
# it holds up neither the answers that are ready nor the quick queries behind it.
OVERRUN_SECONDS = 0.003


class Caller(ABC):
    """A stream, or an RPC with one call."""

    # gRPC accepts one RPC in several rounds of the event loop. If each then ran there, the queue
    # would never fill, and an overload would wait unseen inside gRPC.
    may_run_on_loop = False

    def __init__(self) -> None:
        self.calls: dict[Call, None] = {}  # those that wait or run, the oldest first

    @abstractmethod
    def deliver(self, call: Call) -> None:
        """Takes a call that is over."""


class Scheduler:
    """Calls run in the order that they came, and one that needs a second turn goes to the back.

    Only the event loop may use it.
    """

    def __init__(self, generations: Generations, limit: int, monitor: Monitor) -> None:
        self._limit, self._monitor, self._loop = limit, monitor, doorbell().loop
        self._queue: dict[Call, None] = {}
        self._turn = Turn(generations, OVERRUN_SECONDS)
        self._has_turn = False  # whether one is due or under way
        self._for_worker: SimpleQueue[list[Call] | None] = SimpleQueue()
        self._busy_since = self._idle_since = self._worker_until = 0.0
        monitor.queue_limit.set(limit)
        monitor.queue_depth.set_function(self._queue.__len__)

    def __enter__(self) -> Self:
        Thread(target=self._work, name="search", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._for_worker.put(None)

    def is_busy(self) -> bool:
        return bool(self._queue)

    def is_full(self, method: str) -> bool:
        """Whether a new caller's first call would be refused."""
        return self._lacks_room(method) and not self._displaced_by(method, 0)

    def submit(self, call: Call) -> None:
        caller = call.caller
        if self._lacks_room(call.method):
            displaced = self._displaced_by(call.method, len(caller.calls))
            self.fail(displaced or call, QUEUE_IS_FULL)
            if not displaced:
                return
        self._queue[call] = caller.calls[call] = None
        self._wake()

    def fail(self, call: Call, failure: CallError) -> None:
        """Ends a call at once, whether it is new, waiting or running."""
        call.fail(failure)
        self._end(call)

    def drop(self, calls: list[Call]) -> None:
        for call in calls:
            self.fail(call, CANCELLED)

    def set_aside(self, caller: Caller) -> None:
        """Its calls neither run nor take up room until it is resumed."""
        for call in caller.calls:
            self._queue.pop(call, None)

    def resume(self, caller: Caller) -> None:
        self._queue.update(caller.calls)
        self._wake()

    def _lacks_room(self, method: str) -> bool:
        return len(self._queue) >= self._limit * (BATCH_SHARE if method == SEARCH_BATCH else 1)

    def _displaced_by(self, method: str, own_calls: int) -> Call | None:
        """In a full queue, a caller with few calls takes a place from the one with the most."""
        if not self._queue or (method == SEARCH_BATCH and len(self._queue) >= self._limit):
            return None
        most = max([call.caller.calls for call in self._queue], key=len)
        return next(reversed(most)) if len(most) > own_calls + 1 else None

    def _wake(self) -> None:
        """The turn comes after the loop's other events, so all the calls that are here share it."""
        if not self._has_turn:
            self._has_turn = True
            if (now := monotonic()) > self._idle_since + SHORTEST_REST_SECONDS:
                self._busy_since = now
            self._loop.call_soon(self._start_turn)

    def _start_turn(self) -> None:
        if not (calls := list(self._queue)):
            self._has_turn = False
        elif self._suits_loop(calls[0]):
            self._take_turn(calls, may_block=False)
            self._end_turn(calls)
        else:
            self._for_worker.put(calls)

    def _suits_loop(self, first: Call) -> bool:
        is_quiet = self._worker_until < monotonic() < self._busy_since + BUSY_SECONDS
        return is_quiet and first.caller.may_run_on_loop and not first.is_slow

    def _work(self) -> None:
        while calls := self._for_worker.get():
            self._take_turn(calls, may_block=True)
            self._loop.call_soon_threadsafe(self._end_turn, calls)
            del calls  # they hold their generations in memory

    def _take_turn(self, calls: list[Call], may_block: bool) -> None:
        try:
            seconds = WORKER_TURN_SECONDS if may_block else LOOP_TURN_SECONDS
            self._turn.take(calls, seconds, may_block)
        except Exception as error:  # a fault of ours must not leave the queue stuck
            for call in calls:
                call.fail(failure_of(error))

    def _end_turn(self, calls: list[Call]) -> None:
        turn, queue = self._turn, self._queue
        self._monitor.searched(turn.queries, turn.segments_scored, turn.segments_skipped)
        for call in calls:
            if call.is_over and call in call.caller.calls:
                self._end(call)
        while turn.postponed:
            if (call := turn.postponed.pop(0)) in queue:
                queue[call] = queue.pop(call)
        if turn.pace > SLOW_QUERY_SECONDS:
            spell = min(SPELL_MULTIPLE * turn.pace, LONGEST_SPELL_SECONDS)
            self._worker_until = monotonic() + spell
        if queue:
            self._loop.call_soon(self._start_turn)
        else:
            self._has_turn, self._idle_since = False, monotonic()

    def _end(self, call: Call) -> None:
        self._queue.pop(call, None)
        call.caller.calls.pop(call, None)
        if failure := call.failure:
            self._monitor.failed(call.method, failure.code, **failure.logged)
        else:
            self._monitor.answered(call.method, call.age())
        call.caller.deliver(call)
