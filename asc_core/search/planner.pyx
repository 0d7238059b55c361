"""Turns a query and its options into a plan, which is all that the algorithms see of them."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport SIZE_MAX, uint8_t, uint32_t

from asc_core.analysis.characters cimport is_ascii
from asc_core.deadlines cimport TimedLock, check_deadline
from asc_core.search.allowed cimport allows, are_few
from asc_core.search.buffer cimport fixed
from asc_core.search.interpreter cimport Boosts, Interpreter
from asc_core.search.rules cimport WORK_PER_CLOCK_READING
from asc_core.storage.value_sets cimport ValueSets

import numpy as np

from asc_contract.errors import InvalidQueryError, OptionError
from asc_contract.filter import path_of
from asc_contract.limits import MAX_QUERY_CHARACTERS
from asc_contract.options import DEFAULT_OPTIONS
from asc_contract.query import Query, as_query
from asc_core.filtering.evaluation import evaluator_of
from asc_core.search.scratch import KINDS
from asc_core.storage.part import FIELDS_KEPT

FILTERS_KEPT = 64  # each costs one bit per document
cdef Py_ssize_t MAX_CHARACTERS = MAX_QUERY_CHARACTERS


@cython.final
cdef class Selection:
    """The documents of each part that may be hits. A bitmap of None stands for all of a part's."""

    def __init__(self, list parts, list bitmaps):
        cdef const uint8_t[::1] masks
        cdef const uint32_t[::1] open_list
        cdef Allowed *allowed
        self.owners = bitmaps[:]
        self.by_part = <Allowed *>fixed(self.owners, len(parts) * sizeof(Allowed))
        for number, ((shard, n), bitmap) in enumerate(zip(parts, bitmaps)):
            allowed = self.by_part + <size_t>number
            allowed.octets = allowed.open_octets = shard.parts[n].shape.octets
            if bitmap is not None:
                masks = bitmap
                allowed.masks, allowed.open_octets = &masks[0], np.count_nonzero(bitmap)
            if allowed.open_octets and are_few(allowed):
                open_list = np.flatnonzero(bitmap != 0).astype(np.uint32)  # bools are far quicker
                allowed.open_list = &open_list[0]
                self.owners.append(open_list)

    def allows(self, size_t part, uint32_t slot):
        return allows(self.by_part + part, slot)


@cython.final
@cython.no_gc
cdef class Plan:
    """One search. planner.pxd lists what it holds."""


@cython.final
cdef class Planner:
    """Plans for some shards of one generation. Raises InvalidQueryError and TimeoutError."""

    cdef readonly Selection live
    cdef object manifest, catalogue
    cdef Interpreter interpreter
    cdef list parts  # of all the shards, each as (its shard, its number there)
    cdef dict selections  # by filter, the least recently used first
    cdef TimedLock selecting
    cdef dict fields  # by option and name

    def __init__(self, manifest, list shards, catalogue, synonyms):
        self.manifest, self.catalogue = manifest, catalogue
        self.parts = [(shard, n) for shard in shards for n in range(len(shard.parts))]
        self.interpreter = Interpreter(manifest.schema, synonyms)
        live = [None if shard.deleted[n] is None else shard.live(n) for shard, n in self.parts]
        self.live = Selection(self.parts, live)
        self.selections, self.selecting, self.fields = {}, TimedLock(), {}

    def plan(self, query, k, float threshold, options, double deadline, WeightedTerms terms):
        cdef Plan plan = Plan.__new__(Plan)
        if options is not DEFAULT_OPTIONS:
            self.plan_page(plan, options, deadline)
        if k < 1:
            raise InvalidQueryError(f"k must be 1 or more, not {k}")
        if not threshold >= 0:
            raise InvalidQueryError(f"threshold must be 0 or more, not {threshold}")
        plan.selection = self.select(options.filter, deadline)
        plan.terms = terms
        self.interpret(plan, query, options, deadline)
        plan.k, plan.least = min(k + plan.offset if plan.offset else k, SIZE_MAX), threshold
        plan.algorithm, plan.rules = KINDS[options.algorithm], rules_of(options, deadline)
        return plan

    cdef int plan_page(self, Plan plan, options, double deadline) except -1:
        if options.fields or options.highlight:
            self.check_stores_fields()
        plan.offset, plan.wants_count = options.offset, options.count
        if options.collapse is not None:
            plan.groups = self.field("collapse", options.collapse, deadline)
        if options.facets:
            plan.facets = tuple([self.field("facets", name, deadline) for name in options.facets])
        return 0

    cdef FieldSets field(self, str option, str name, double deadline):
        cdef FieldSets field = self.fields.get((option, name))
        if field is not None:
            return field
        path, by_part = path_of(name), []
        self.catalogue.check_has_values(option, path, is_empty=not self.manifest.documents)
        for shard, number in self.parts:
            check_deadline(deadline)
            by_part.append(sets := shard.parts[number].value_sets(path))
            if option == "collapse":
                (<ValueSets?>sets).rank_sets()
        if len(self.fields) >= FIELDS_KEPT:
            self.fields.clear()
        self.fields[option, name] = field = FieldSets(name, tuple(by_part))
        return field

    def check_stores_fields(self):
        if not self.manifest.schema.store_fields:
            raise OptionError("this index was built without stored fields")

    cpdef Selection select(self, filter_, double deadline):
        """The live documents that pass the filter, which may be None."""
        if filter_ is None:
            return self.live
        self.selecting.acquire(deadline)
        try:
            selection = self.selections.pop(filter_.digest, None)
            if selection is None:
                selection = self.evaluate(evaluator_of(filter_, deadline), deadline)
            self.selections[filter_.digest] = selection
            if len(self.selections) > FILTERS_KEPT:
                del self.selections[next(iter(self.selections))]
            return selection
        finally:
            self.selecting.release()

    cdef Selection evaluate(self, filter_, double deadline):
        try:
            self.catalogue.check_is_indexed(filter_)
            if self.manifest.documents:  # in an empty index, every field would be unknown
                self.catalogue.check(filter_)
        except InvalidQueryError as error:
            raise OptionError(str(error)) from None
        bitmaps = [filter_.admitted(s.parts[n], s.live(n), deadline) for s, n in self.parts]
        return Selection(self.parts, bitmaps)

    cdef int interpret(self, Plan plan, query, options, double deadline) except -1:
        cdef Interpreter interpreter = self.interpreter
        cdef Boosts boosts = interpreter.usual_boosts
        if options.boosts:
            boosts = interpreter.boosts(options.boosts)
        synonyms = interpreter.synonyms if interpreter.synonyms and options.synonyms else None
        cdef bint has_clauses = False
        if synonyms is None and is_plain_text(query):
            text, vector = query, None
        else:
            if type(query) is not Query:
                query = as_query(query)
            text, vector, has_clauses = query.text, query.vector, query.has_clauses
        cdef list texts = None
        try:
            if has_clauses or synonyms is not None or vector is not None:
                texts = interpreter.read(query, deadline)
            if plan.terms is None:
                plan.terms = interpreter.weigh(text, vector, texts, boosts, synonyms, deadline)
            if has_clauses:
                plan.clauses = interpreter.restrict(query, texts, boosts, synonyms, deadline)
        except ValueError as error:
            raise InvalidQueryError(str(error)) from None
        return 0


cdef inline bint is_plain_text(query) noexcept:
    """Such a query is valid, and making a `Query` of it would take as long as planning it."""
    return type(query) is str and is_ascii(query) and len(<str>query) <= MAX_CHARACTERS


cdef Rules rules_of(options, double deadline) except *:
    cdef Rules rules = Rules(options.mu, options.eta, INFINITY, SIZE_MAX, SIZE_MAX, INFINITY,
                             deadline, WORK_PER_CLOCK_READING, False)
    if options.time_budget is not None:
        rules.seconds = options.time_budget
    if options.cluster_budget is not None:
        rules.clusters = options.cluster_budget
    if options.postings_budget is not None:
        rules.postings = options.postings_budget
    return rules
