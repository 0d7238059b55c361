"""Runs one search at a time over a shard's parts, with the GIL released."""

cimport cython
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.stdint cimport uint32_t

from asc_core.deadlines cimport check_deadline
from asc_core.search.algorithms.algorithm cimport Algorithm, Counters
from asc_core.search.allowed cimport Allowed, allows
from asc_core.search.buffer cimport Buffer
from asc_core.search.derived cimport Derived
from asc_core.search.hits cimport Hits, IdTables
from asc_core.search.part cimport Part
from asc_core.search.planner cimport Plan, Selection
from asc_core.search.rules cimport Rules, share_of, start_clock
from asc_core.search.scratch cimport PartScratch, Scratch
from asc_core.search.terms cimport QueryTerms, WeightedTerms
from asc_core.storage.cursor cimport END, Cursor, advance, contribution, start
from asc_core.storage.postings cimport Postings, name_of

from asc_core.search.scratch import KINDS


@cython.final
cdef class Searcher:
    """Searches the parts in turn. Each starts from the threshold that the earlier ones reached."""

    cdef Scratch scratch
    cdef list views, parts, part_scratches
    cdef IdTables ids
    cdef size_t documents

    def __init__(self, Scratch scratch, list views, list ids):
        self.scratch, self.views, self.ids = scratch, views, IdTables(ids)
        self.parts = [view.part for view in views]
        self.part_scratches = [view.scratch for view in views]
        self.documents = sum([(<Part>part).documents for part in self.parts])

    def run(self, Plan plan not None):
        """Raises TimeoutError."""
        # k is capped at one more than there are documents, so that a list of them all is not full.
        cdef size_t k = min(plan.k, self.documents + 1)
        cdef Hits hits = Hits.empty(self.ids, plan.terms, k, plan.least)
        cdef Selection selection = plan.selection
        cdef Rules rules = plan.rules
        cdef PartScratch each
        cdef Derived derived  # keeps the data alive while the algorithm points into it
        cdef Algorithm algorithm
        cdef size_t number
        self.scratch.lock.acquire(rules.deadline)
        try:
            self.look_up(plan.terms)
            for number, each in enumerate(self.part_scratches):
                if not (each.terms.count and selection.by_part[number].open_octets):
                    continue
                algorithm = each.algorithm(plan.algorithm)
                algorithm.allowed, algorithm.derived = selection.by_part[number], NULL
                derived = self.derived(number, algorithm.derivation)
                if derived is not None:
                    derived.cover_query(each.terms, rules.deadline)
                    algorithm.derived = derived.by_term
                algorithm.reserve()
                start_clock(&rules)
                algorithm.rules = share_of(rules, each.part.documents, self.documents)
                search_part(algorithm, min(k, each.part.documents + 1), hits.least)
                rules.work_left = algorithm.rules.work_left  # the work on small parts adds up
                hits.add(number, algorithm.collector, algorithm.scored)
        finally:
            self.scratch.lock.release()
        return hits

    cdef inline Derived derived(self, size_t part, kind):
        """None if there is nothing to derive."""
        return None if kind is None else self.views[part].derived(kind)

    cdef int look_up(self, WeightedTerms query) except -1:
        cdef PartScratch each
        cdef size_t number
        for number, each in enumerate(self.part_scratches):
            each.part.borrow_statistics(<Part>self.parts[number])
            each.terms.prefetch_buckets(query)
        for each in self.part_scratches:
            each.terms.prefetch_records(query)
        for each in self.part_scratches:
            each.terms.look_up(query)
        return 0

    def prepare(self, name):
        """Derives now, for every term, what searches with this algorithm would derive.

        It needs no scratch space, so earlier generations go on searching meanwhile.
        """
        cdef Derived derived
        kind = KINDS[name].derives
        for number in range(len(self.views)):
            derived = self.derived(number, kind)
            if derived is not None:
                derived.cover_all()

    def shares(self, WeightedTerms terms, list hits, Selection live, double deadline):
        """The terms that some live document has, and each term's share of each hit's score.

        `hits` holds, for each part, a dict from each hit's slot to its position in the list.
        """
        cdef list names, shares = [None] * sum(map(len, hits))
        cdef set matched = set()
        cdef PartScratch each
        cdef size_t number
        self.scratch.lock.acquire(deadline)
        try:
            self.look_up(terms)
            for number, each in enumerate(self.part_scratches):
                names = held_names(each.terms, live.by_part + number, deadline)
                matched.update([name for name in names if name is not None])
                add_shares(each.terms, names, hits[number], shares, deadline)
        finally:
            self.scratch.lock.release()
        return matched, shares


cdef int search_part(Algorithm algorithm, size_t k, float threshold) except -1:
    algorithm.scored = Counters(0, 0, 0)
    algorithm.collector.reset(k, threshold)
    with nogil:
        algorithm.run()
        if not algorithm.rules.has_expired:
            algorithm.collector.finish()
    if algorithm.rules.has_expired:
        raise TimeoutError
    return 0


cdef bint is_held(const Postings *postings, const Allowed *allowed) noexcept:
    cdef Cursor cursor
    start(&cursor, postings, 0)
    while cursor.slot != END and not allows(allowed, cursor.slot):
        advance(&cursor)
    return cursor.slot != END


cdef str name_in(const Postings *postings):
    return PyUnicode_DecodeUTF8(<const char *>name_of(postings.header),
                                postings.header.name_length, NULL)


cdef list held_names(QueryTerms terms, const Allowed *live, double deadline):
    """Each term's name, or None if only deleted documents have it."""
    cdef list names = []
    cdef size_t term
    for term in range(terms.count):
        check_deadline(deadline)
        names.append(name_in(terms.postings + term) if is_held(terms.postings + term, live)
                     else None)
    return names


cdef int add_shares(QueryTerms terms, list names, dict positions, list shares,
                    double deadline) except -1:
    """Reads a term at a time into a matrix, and then makes the dicts a hit at a time.

    Dicts that grew together would lie all over memory, and freeing millions of their entries
    would hold other calls up for long after the deadline.
    """
    cdef size_t term, hit, hits = len(positions)
    cdef Buffer buffer = Buffer()
    cdef float *matrix = <float *>buffer.reserve(terms.count * hits * sizeof(float))
    cdef Cursor cursor
    cdef uint32_t slot
    for term in range(terms.count):
        check_deadline(deadline)
        for hit, slot in enumerate(positions):
            start(&cursor, terms.postings + term, slot)
            if cursor.slot == slot:
                matrix[term * hits + hit] = contribution(&cursor, terms.part.norms)
    for hit, position in enumerate(positions.values()):
        check_deadline(deadline)
        shares[position] = by_term = {}
        for term in range(terms.count):
            if matrix[term * hits + hit]:
                by_term[names[term]] = matrix[term * hits + hit]
    return 0
