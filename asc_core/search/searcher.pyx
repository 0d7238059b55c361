"""Runs plans over the parts of one shard or of several, with the GIL released."""

cimport cython
from cpython.object cimport PyObject
from cpython.sequence cimport PySequence_Fast_ITEMS
from libc.stdint cimport uint32_t

from asc_core.deadlines cimport check_deadline, now
from asc_core.search.algorithms.algorithm cimport Algorithm, Counters
from asc_core.search.allowed cimport Allowed, allows
from asc_core.search.buffer cimport Buffer
from asc_core.search.collector cimport Collector
from asc_core.search.derived cimport Derived
from asc_core.search.hits cimport Documents, Hits
from asc_core.search.part cimport Part
from asc_core.search.planner cimport Plan, Selection
from asc_core.search.rules cimport Rules, expires, share_of, start_clock
from asc_core.search.scratch cimport PartScratch, Scratch
from asc_core.search.tally cimport Tally
from asc_core.search.terms cimport QueryTerms, WeightedTerms
from asc_core.storage.cursor cimport END, Cursor, advance, contribution, start
from asc_core.storage.postings cimport Postings, name_of
from asc_core.storage.value_sets cimport ValueSets

from asc_core.search.scratch import KINDS


def run(tuple searchers, Documents documents, tuple plans, double until):
    """The hits of each plan, from all the searchers' shards. It releases the GIL once for them all.

    After the first plan, it starts none once `until` has passed. A plan that passes its deadline
    ends the list too, with None for its hits.
    """
    cdef Plan plan
    cdef list found = [Hits.empty(documents, plan) for plan in plans]
    cdef PyObject **shard_at = PySequence_Fast_ITEMS(searchers)
    cdef PyObject **plan_at = PySequence_Fast_ITEMS(plans)
    cdef PyObject **hits_at = PySequence_Fast_ITEMS(found)
    cdef size_t shard, first_part, shards = len(searchers), count = len(plans), done = 0
    try:
        with nogil:
            while done < count and (done == 0 or now() < until):
                first_part = 0
                for shard in range(shards):
                    (<Searcher>shard_at[shard]).search(
                        <Plan>plan_at[done], <Hits>hits_at[done], first_part)
                    first_part += (<Searcher>shard_at[shard]).part_count
                (<Hits>hits_at[done]).skip_offset()
                done += 1
    except TimeoutError:
        return [*found[:done], None]
    return found if done == count else found[:done]


@cython.final
cdef class Searcher:
    """Searches one shard's parts in turn, each from the threshold that the earlier ones reached.

    Plans and hits number the parts of all the shards that they cover. `first_part` is the number
    that this shard's first part has among those.
    """

    cdef Scratch scratch
    cdef list views, parts, part_scratches
    cdef PyObject **part_at  # the items of those two lists, for use without the GIL
    cdef PyObject **scratch_at
    cdef readonly size_t part_count
    cdef size_t documents

    def __init__(self, Scratch scratch, list views):
        self.scratch, self.views, self.part_count = scratch, views, len(views)
        self.parts = [view.part for view in views]
        self.part_scratches = [view.scratch for view in views]
        self.part_at = PySequence_Fast_ITEMS(self.parts)
        self.scratch_at = PySequence_Fast_ITEMS(self.part_scratches)
        self.documents = sum([(<Part>part).documents for part in self.parts])

    cdef int search(self, Plan plan, Hits hits, size_t first_part) except -1 nogil:
        """Adds this shard's hits. Raises TimeoutError."""
        cdef Rules rules = plan.rules
        cdef size_t number
        self.scratch.lock.wait(rules.deadline)
        try:
            self.look_up(plan.terms)
            for number in range(self.part_count):
                self.search_part(number, first_part + number, plan, &rules, hits)
        finally:
            self.scratch.lock.release()
        return 0

    cdef int search_part(self, size_t number, size_t part, Plan plan, Rules *rules,
                         Hits hits) except -1 nogil:
        cdef PyObject *each = self.scratch_at[number]
        if not ((<PartScratch>each).terms.count and plan.selection.by_part[part].open_octets):
            return 0
        if (<PartScratch>each).algorithm.kind is not plan.algorithm:
            (<PartScratch>each).use(<void *>plan.algorithm)
        cdef PyObject *algorithm = <PyObject *>(<PartScratch>each).algorithm
        (<Algorithm>algorithm).allowed = plan.selection.by_part[part]
        if plan.clauses is not None:
            (<PartScratch>each).matcher.narrow(&(<Algorithm>algorithm).allowed, plan.clauses, rules)
            raise_if_expired(rules)
            if not (<Algorithm>algorithm).allowed.open_octets:
                return 0
        if plan.wants_count or plan.facets is not None:
            count_matches(<PartScratch>each, &(<Algorithm>algorithm).allowed, rules, hits, part)
        (<Algorithm>algorithm).derived = NULL
        if (<Algorithm>algorithm).derivation is not None:
            self.derive(number, <Algorithm>algorithm, plan)
        run_algorithm(<Algorithm>algorithm, rules, self.documents, hits, part)
        return 0

    cdef int derive(self, size_t number, Algorithm algorithm, Plan plan) except -1 with gil:
        cdef Derived derived = self.derived(number, algorithm.derivation)
        if derived is not None:
            derived.cover_query(algorithm.terms, plan.rules.deadline)
            algorithm.derived, plan.derived = derived.by_term, derived
        return 0

    cdef inline Derived derived(self, size_t part, kind):
        """None if there is nothing to derive."""
        return None if kind is None else self.views[part].derived(kind)

    cdef int look_up(self, WeightedTerms query) except -1 nogil:
        cdef PyObject **each = self.scratch_at
        cdef size_t i
        for i in range(self.part_count):
            (<PartScratch>each[i]).part.borrow_statistics(<Part>self.part_at[i])
            (<PartScratch>each[i]).terms.prefetch_buckets(query)
        for i in range(self.part_count):
            (<PartScratch>each[i]).terms.prefetch_records(query)
        for i in range(self.part_count):
            (<PartScratch>each[i]).terms.look_up(query)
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

    def add_shares(self, WeightedTerms terms, dict labels, list hits, Selection live,
                   size_t first_part, list shares, double deadline):
        """Puts in `shares` each term's share of each hit's score. Returns the terms that match.

        `labels` maps the terms' stored names to those that are shown. `hits` holds, for each part,
        a dict from each hit's slot to its position in the list.
        """
        cdef list names
        cdef set matched = set()
        cdef PartScratch each
        cdef size_t number
        self.scratch.lock.acquire(deadline)
        try:
            self.look_up(terms)
            for number, each in enumerate(self.part_scratches, first_part):
                names = held_names(each.terms, labels, live.by_part + number, deadline)
                matched.update([name for name in names if name is not None])
                add_shares(each.terms, names, hits[number], shares, deadline)
        finally:
            self.scratch.lock.release()
        return matched


cdef int count_matches(PartScratch each, const Allowed *allowed, Rules *rules, Hits hits,
                       size_t part) except -1 nogil:
    cdef size_t i, matches = each.counter.count(each.terms, allowed, rules)
    raise_if_expired(rules)
    hits.matches += matches
    for i in range(hits.tally_count if matches else 0):
        each.counter.count_values(<Tally>hits.tally_at[i], part)
        expires(rules, matches)
        raise_if_expired(rules)
    return 0


cdef int start_collector(Collector collector, size_t documents, Hits hits,
                         size_t part) except -1 nogil:
    cdef PyObject *sets
    if hits.plan.groups is None:
        return collector.reset(min(hits.k, documents + 1), hits.least)
    # A part with fewer groups than k gets a threshold once it has a hit in each.
    sets = hits.plan.groups.at[part]
    collector.reset(min(hits.k, (<ValueSets>sets).most_groups), hits.least)
    return collector.collapse((<ValueSets>sets).by_rank, (<ValueSets>sets).count)


cdef int run_algorithm(Algorithm algorithm, Rules *rules, size_t shard_documents, Hits hits,
                       size_t part) except -1 nogil:
    algorithm.reserve()
    start_clock(rules)
    algorithm.rules = share_of(rules[0], algorithm.part.documents, shard_documents)
    algorithm.scored = Counters(0, 0, 0)
    start_collector(algorithm.collector, algorithm.part.documents, hits, part)
    if algorithm.allowed.phrases != NULL:  # a higher threshold spares reading positions
        algorithm.collector.tighten_often()
    algorithm.run()
    raise_if_expired(&algorithm.rules)
    algorithm.collector.finish()
    rules.work_left = algorithm.rules.work_left  # the work on small parts adds up
    return hits.add(part, algorithm.collector, algorithm.scored)


cdef inline int raise_if_expired(const Rules *rules) except -1 nogil:
    if rules.has_expired:
        with gil:
            raise TimeoutError
    return 0


cdef bint is_held(const Postings *postings, const Allowed *allowed) noexcept:
    cdef Cursor cursor
    start(&cursor, postings, 0)
    while cursor.slot != END and not allows(allowed, cursor.slot):
        advance(&cursor)
    return cursor.slot != END


cdef bytes name_in(const Postings *postings):
    return (<const char *>name_of(postings.header))[:postings.header.name_length]


cdef list held_names(QueryTerms terms, dict labels, const Allowed *live, double deadline):
    """Each term's name, or None if only deleted documents have it."""
    cdef list names = []
    cdef size_t term
    for term in range(terms.count):
        check_deadline(deadline)
        names.append(labels[name_in(terms.postings + term)]
                     if is_held(terms.postings + term, live) else None)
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
                matrix[term * hits + hit] = contribution(&cursor)
    for hit, position in enumerate(positions.values()):
        check_deadline(deadline)
        shares[position] = by_term = {}
        for term in range(terms.count):
            if matrix[term * hits + hit]:
                by_term[names[term]] = matrix[term * hits + hit]
    return 0
