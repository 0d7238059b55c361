"""Works through waiting calls for one short turn, from their requests to their responses."""

cimport cython
from libc.math cimport INFINITY

from asc_core.deadlines cimport check_deadline, now
from asc_core.search.hits cimport Hits
from asc_core.search.planner cimport Plan
from asc_server.calls cimport Call

from asc_contract import wire
from asc_contract.options import STORED_FIELDS
from asc_protos.v1 import search_pb2 as pb
from asc_server.failures import failure_of
from asc_server.monitor import GET, SCAN
from asc_server.responses import encode_documents, encode_message, encode_page, encode_response

# A query with a time budget up to this gets its budget as well, or it would spend much of it twice.
cdef double SHORT_BUDGET_SECONDS = 0.05
# The queries that are planned and then run together. Their hits are bounded as well as their
# number, because reading and writing those can take longer than finding them.
cdef size_t GROUP_QUERIES = 64, GROUP_HITS = 2048
cdef double LEAST_PACE = 1e-6


@cython.final
@cython.no_gc
cdef class Planned:
    """One query of a call, ready to run."""

    cdef Call call
    cdef Py_ssize_t index  # among the call's queries
    cdef bint is_patient  # whether only its caller's deadline can stop it


@cython.final
cdef class Turn:
    """Runs in one thread at a time. Each call that it ends has a response or a failure."""

    cdef object generations
    cdef double overrun  # the seconds past its turn after which a query is abandoned
    cdef readonly double pace  # the seconds that each query of the last group took
    # What the latest turn did.
    cdef readonly size_t queries, segments_scored, segments_skipped
    cdef readonly list postponed  # the calls that go to the back of the queue
    # The state of the turn under way.
    cdef double until, group_start
    cdef bint may_be_patient
    cdef list group, plans
    cdef size_t group_hits
    cdef object generation  # the group's

    def __init__(self, generations, double overrun):
        self.generations, self.overrun, self.pace = generations, overrun, LEAST_PACE
        self.postponed = []

    def take(self, list calls, double seconds, bint may_block):
        """Answers calls in order, and starts no query after `seconds`.

        Only if it `may_block` can the first query take any time.
        """
        cdef Call call
        cdef list begun = []
        self.queries = self.segments_scored = self.segments_skipped = self.group_hits = 0
        self.group, self.plans, self.generation = [], [], None
        self.group_start = now()
        self.until = self.group_start + seconds
        for call in calls:
            if call.is_over:
                continue
            if begun and (call.is_slow or now() >= self.until):
                break
            self.may_be_patient = (not begun and may_block
                                   and (call.is_slow or self.pace > self.overrun / 2))
            begun.append(call)
            self.start(call)
        self.run_group()
        self.generation = None
        # Calls that only ran out of turn before their first answer keep their place in the queue.
        self.postponed = [
            call for call in begun if not call.is_over and (call.is_slow or call.responses)
        ]

    cdef int start(self, Call call) except -1:
        try:
            check_deadline(call.deadline)
            if call.generation is None:
                call.begin(self.generations)
            if call.queries is None:
                return self.read(call)
        except Exception as error:
            return self.stop(call, error, None)
        if call.generation is not self.generation:
            self.run_group()
            self.generation = call.generation
        cdef Py_ssize_t index
        for index in range(len(call.responses), len(call.queries)):
            if not self.plan(call, index):
                break
            if self.is_group_full():
                self.run_group()
            if call.is_over or now() >= self.until:
                break
        return 0

    cdef bint is_group_full(self) except -1:
        cdef size_t count = len(self.group)
        return (count == GROUP_QUERIES or self.group_hits >= GROUP_HITS
                or self.group_start + count * self.pace >= self.until)

    cdef void end_early(self) noexcept:
        self.until = -INFINITY

    cdef int read(self, Call call) except -1:
        """Answers a call that searches nothing."""
        if call.method == GET:
            return self.get(call)
        if call.method == SCAN:
            return self.scan(call)
        message = pb.SchemaResponse()
        wire.write_schema_page(message, call.generation.shard.schema_page(call.request.cursor))
        call.finish(encode_message(message))
        return 0

    cdef int scan(self, Call call) except -1:
        """A page whose vectors take longer than the turn goes on from there in its next one."""
        cdef double deadline = self.limit(call, self.may_be_patient)
        page = call.reading.advance(self.until, deadline)
        if page is None:
            call.is_slow = True
        else:
            call.finish(encode_page(page, call.generation.number, deadline))
        return 0

    cdef int get(self, Call call) except -1:
        cdef double deadline = self.limit(call, self.may_be_patient)
        ids, options = wire.read_ids(call.request), call.options
        found, fields = call.generation.shard.get(
            ids, options.fields or STORED_FIELDS, options.filter, deadline - now())
        call.finish(encode_documents(found, fields, call.generation.number, deadline))
        return 0

    cdef bint plan(self, Call call, Py_ssize_t index) except -1:
        """Adds the query to the group, and says whether that worked."""
        cdef Planned planned = Planned.__new__(Planned)
        cdef Plan plan
        planned.call, planned.index, planned.is_patient = call, index, self.may_be_patient
        self.may_be_patient = False
        try:
            query, k, threshold = wire.read_query(call.queries[index])
            if call.options.offset:
                wire.check_depth(k + call.options.offset, call.generation.shard.manifest.documents)
            plan = call.generation.shard.plan(
                query, k, threshold, call.options, self.limit(call, planned.is_patient))
        except Exception as error:
            self.stop(call, error, index)
            return False
        self.group.append(planned)
        self.plans.append(plan)
        self.group_hits += plan.k
        return True

    cdef int run_group(self) except -1:
        """If the group proves much too slow for the turn, the next turn plans its rest again."""
        cdef list group = self.group, found
        cdef Planned planned
        if not group:
            return 0
        plans, self.group, self.plans, self.group_hits = tuple(self.plans), [], [], 0
        cdef double latest = self.until + self.overrun / 2
        cdef Py_ssize_t done = 0
        try:
            found = self.generation.shard.run(plans, latest)
        except Exception as error:  # such as MemoryError, with no telling which query caused it
            for planned in group:
                planned.call.fail(failure_of(error))
            return 0
        latest = max(latest, now() + self.overrun / 2)
        for planned, hits in zip(group, found):
            if done and now() > latest:
                break
            done += 1
            if not planned.call.is_over and planned.index == len(planned.call.responses):
                self.respond(planned, hits)
        if done < len(group):
            self.end_early()
        cdef double end = now()
        self.pace, self.group_start = max(LEAST_PACE, (end - self.group_start) / max(1, done)), end
        return 0

    cdef int respond(self, Planned planned, Hits hits) except -1:
        cdef Call call = planned.call
        cdef double deadline = self.limit(call, planned.is_patient)
        generation = self.generation
        try:
            if hits is None:
                raise TimeoutError
            generation.shard.complete(hits, call.options, deadline)
            call.add_response(encode_response(hits, generation.number, deadline))
        except Exception as error:
            return self.stop(call, error, planned.index)
        self.queries += 1
        self.segments_scored += hits.segments_scored
        self.segments_skipped += max(0, generation.segments - hits.segments_scored)
        return 0

    cdef double limit(self, Call call, bint is_patient) except? -1:
        if is_patient:
            return call.deadline
        cdef double budget = call.options.time_budget or 0
        cdef double allowed = self.overrun + (budget if budget <= SHORT_BUDGET_SECONDS else 0)
        return min(call.deadline, max(self.until, now()) + allowed)

    cdef int stop(self, Call call, error, query_index) except -1:
        """Fails the call, unless it has only outlasted the turn."""
        if isinstance(error, TimeoutError) and now() < call.deadline:
            call.is_slow = True
            self.end_early()
        else:
            call.fail(failure_of(error, query_index))
        return 0
