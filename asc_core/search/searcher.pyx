"""Runs one search at a time over a shard's parts, with the GIL released."""

cimport cython
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.stdint cimport uint8_t, uint32_t

from asc_core.deadlines cimport check_deadline
from asc_core.search.algorithms.algorithm cimport Algorithm, Counters
from asc_core.search.allowed cimport Allowed, allows
from asc_core.search.answer cimport Answer, IdTables
from asc_core.search.buffer cimport Buffer, fixed
from asc_core.storage.cursor cimport END, Cursor, advance, contribution, start
from asc_core.search.derived cimport Derived
from asc_core.search.part cimport Part
from asc_core.search.rules cimport Rules, read_rules, share_of, start_clock
from asc_core.search.scratch cimport PartScratch, Scratch, kind_of
from asc_core.search.terms cimport Query, QueryTerms
from asc_core.storage.postings cimport Postings, name_of

import numpy as np


@cython.final
cdef class Selection:
    """The documents of each part that may be hits. A bitmap of None stands for all."""

    cdef Allowed *by_part
    cdef list owners

    def __init__(self, list parts, list bitmaps):
        cdef const uint8_t[::1] masks
        cdef Part part
        self.owners = bitmaps[:]
        self.by_part = <Allowed *>fixed(self.owners, len(parts) * sizeof(Allowed))
        for number, part in enumerate(parts):
            self.by_part[number] = Allowed(NULL, part.octets, part.octets)
            if bitmaps[number] is not None:
                masks = bitmaps[number]
                self.by_part[number] = Allowed(&masks[0], part.octets,
                                               np.count_nonzero(bitmaps[number]))

    def allows(self, size_t part, uint32_t slot):
        return allows(self.by_part + part, slot)


@cython.final
cdef class Searcher:
    """Searches the parts in turn, each from the threshold that those before it have set."""

    cdef Scratch scratch
    cdef list views, parts, part_scratches
    cdef IdTables ids
    cdef size_t documents

    def __init__(self, Scratch scratch, list views, list ids):
        self.scratch, self.views, self.ids = scratch, views, IdTables(ids)
        self.parts = [view.part for view in views]
        self.part_scratches = [view.scratch for view in views]
        self.documents = sum([(<Part>part).documents for part in self.parts])

    def search(self, dict weights, k, float threshold, options, Selection selection,
               double deadline):
        """Raises OptionError, ValueError for a bad term or weight, and TimeoutError."""
        # One more than there are, so that no threshold forms where k is out of reach.
        cdef Answer answer = Answer.empty(self.ids, min(k, self.documents + 1), threshold)
        cdef PartScratch each = self.part_scratches[0]
        cdef Derived derived  # keeps the data alive while the algorithm points into it
        cdef Algorithm algorithm
        cdef Rules rules
        cdef size_t number
        self.scratch.lock.acquire(deadline)
        try:
            rules = read_rules(options, each.algorithm(options.algorithm).honours, deadline)
            self.load(weights)
            for number, each in enumerate(self.part_scratches):
                if not (each.terms.count and selection.by_part[number].open_octets):
                    continue
                algorithm = each.algorithm(options.algorithm)
                algorithm.allowed, algorithm.derived = selection.by_part[number], NULL
                derived = self.derived(number, algorithm.derivation)
                if derived is not None:
                    derived.cover_query(each.terms, deadline)
                    algorithm.derived = derived.by_term
                algorithm.reserve()
                start_clock(&rules)
                algorithm.rules = share_of(rules, each.part.documents, self.documents)
                run(algorithm, min(answer.k, each.part.documents + 1), answer.least)
                rules.work_left = algorithm.rules.work_left  # the work on small parts adds up
                answer.add(number, algorithm.collector, algorithm.scored)
        finally:
            self.scratch.lock.release()
        return answer

    cdef inline Derived derived(self, size_t part, kind):
        """None if there is nothing to derive."""
        return None if kind is None else self.views[part].derived(kind)

    cdef int load(self, dict weights) except -1:
        cdef Query query = self.scratch.query
        cdef PartScratch each
        cdef size_t number
        query.load(weights)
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
        kind = kind_of(name).derives
        for number in range(len(self.views)):
            derived = self.derived(number, kind)
            if derived is not None:
                derived.cover_all()

    def shares(self, dict weights, list hits, Selection live, double deadline):
        """The terms that a live document has, and for each hit what its terms add to it.

        `hits` holds, for each part, the place in the list of each of its hits, by slot.
        """
        cdef list names, shares = [None] * sum(map(len, hits))
        cdef set matched = set()
        cdef PartScratch each
        cdef size_t number
        self.scratch.lock.acquire(deadline)
        try:
            self.load(weights)
            for number, each in enumerate(self.part_scratches):
                names = held_names(each.terms, live.by_part + number, deadline)
                matched.update([name for name in names if name is not None])
                add_shares(each.terms, names, hits[number], shares, deadline)
        finally:
            self.scratch.lock.release()
        return matched, shares


cdef int run(Algorithm algorithm, size_t k, float threshold) except -1:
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


cdef int add_shares(QueryTerms terms, list names, dict places, list shares,
                    double deadline) except -1:
    """Reads a term at a time into a table, and then makes the dicts a hit at a time.

    Dicts that grew together would lie all over memory, and freeing millions of their entries
    would hold other calls up for long after the deadline.
    """
    cdef size_t term, hit, hits = len(places)
    cdef Buffer buffer = Buffer()
    cdef float *table = <float *>buffer.reserve(terms.count * hits * sizeof(float))
    cdef Cursor cursor
    cdef uint32_t slot
    for term in range(terms.count):
        check_deadline(deadline)
        for hit, slot in enumerate(places):
            start(&cursor, terms.postings + term, slot)
            if cursor.slot == slot:
                table[term * hits + hit] = contribution(&cursor, terms.part.norms)
    for hit, place in enumerate(places.values()):
        check_deadline(deadline)
        shares[place] = by_term = {}
        for term in range(terms.count):
            if table[term * hits + hit]:
                by_term[names[term]] = table[term * hits + hit]
    return 0
