"""Score-at-a-time over impact-ordered lists, as in JASS and IOQP (Mackenzie et al., 2022).

Each list is regrouped into tiers of equal 8-bit impact. The query's tiers are added into
accumulators, highest contribution first, until none is left or the postings budget is spent.

JASS and IOQP rank by the accumulators. Here impacts are rounded up, so an accumulator is a bound,
and the documents with the highest accumulators are then rescored with their true weights.
"""

cimport cython
from libc.stdint cimport UINT16_MAX, uint16_t, uint32_t, uint64_t
from libc.string cimport memset

from asc_core.ordering cimport partition, sort
from asc_core.search.algorithms.traversal cimport Traversal
from asc_core.search.bounds cimport bisect, least_units
from asc_core.search.buffer cimport Buffer, fixed
from asc_core.search.collector cimport Collector
from asc_core.search.derived cimport Derivation, Impacts
from asc_core.search.part cimport Part
from asc_core.search.rules cimport WORK_PER_CLOCK_READING, Rules, expires
from asc_core.search.terms cimport QueryTerms
from asc_core.simd.dispatch cimport chosen_kernels
from asc_core.simd.kernels cimport Kernels
from asc_core.storage.cursor cimport END, seek, start
from asc_core.storage.postings cimport OCTET

cdef enum:
    LEVELS = 256


cdef struct Tier:
    float top
    uint32_t end  # an index into its list's `slots`; a tier starts where the previous one ends


cdef struct TieredList:
    size_t count
    Tier *tiers  # by descending impact
    uint32_t *slots


@cython.final
cdef class ImpactOrder(Derivation):
    """A counting sort by level: one pass counts the postings, and a second scatters them."""

    # A level's `end` is its count in the first pass, and its next free index in the second.
    cdef Tier levels[LEVELS]

    def __cinit__(self):
        self.passes_left = 2

    cdef int take(self, const Impacts *impacts) except -1 nogil:
        cdef double top = self.postings.top * self.postings.bound_stretch
        if self.postings.norms != NULL:
            top = min(top, 1)  # which no BM25 impact exceeds
        if self.passes_left == 1:
            self.scatter(impacts, top)
        else:
            self.count(impacts, top)
            if impacts.following == END:
                self.lay_out_tiers()
        return 0

    cdef void count(self, const Impacts *impacts, double top) noexcept nogil:
        """Counts each level's postings, and finds their true maximum, for a tighter bound."""
        cdef Tier *level
        cdef size_t i
        for i in range(impacts.count):
            level = self.levels + level_of(impacts.values[i], top)
            level[0] = Tier(max(level.top, impacts.values[i]), level.end + 1)

    cdef int lay_out_tiers(self) except -1 nogil:
        cdef size_t level, tiers = 0, postings = 0
        cdef uint32_t end = 0
        for level in range(<size_t>LEVELS):
            tiers += self.levels[level].end != 0
            postings += self.levels[level].end
        cdef TieredList *tiered = <TieredList *>self.resize(
            sizeof(TieredList) + tiers * sizeof(Tier) + postings * sizeof(uint32_t))
        tiered.count, tiered.tiers = 0, <Tier *>(tiered + 1)
        tiered.slots = <uint32_t *>(tiered.tiers + tiers)
        for level in reversed(range(<size_t>LEVELS)):
            if self.levels[level].end:
                self.levels[level].end, end = end, end + self.levels[level].end
                tiered.tiers[tiered.count] = Tier(self.levels[level].top, end)
                tiered.count += 1
        return 0

    cdef void scatter(self, const Impacts *impacts, double top) noexcept nogil:
        cdef uint32_t *slots = (<TieredList *>self.made).slots
        cdef Tier *level
        cdef size_t i
        for i in range(impacts.count):
            level = self.levels + level_of(impacts.values[i], top)
            slots[level.end] = impacts.slots[i]
            level.end += 1


@cython.final
cdef class Saat(Traversal):
    derives = ImpactOrder

    cdef const Kernels *kernels
    cdef uint16_t *accumulators  # by slot, in units
    cdef double unit
    cdef uint32_t *candidates
    # A sort key per tier: units << 32 | term << 16 | LEVELS - tier. A term's tiers stay in order.
    cdef uint64_t *schedule
    cdef Buffer schedule_buffer
    cdef list buffers

    def __init__(self, Part part, QueryTerms terms, Collector collector):
        super().__init__(part, terms, collector)
        self.kernels = chosen_kernels()
        self.schedule_buffer, self.buffers = Buffer(), []
        self.accumulators = <uint16_t *>fixed(self.buffers, part.slots * sizeof(uint16_t))
        self.candidates = <uint32_t *>fixed(self.buffers, part.slots * sizeof(uint32_t))

    cdef int reserve(self) except -1 nogil:
        cdef size_t term, tiers = 0
        for term in range(self.terms.count):
            tiers += self.tiered(term).count
        self.schedule = <uint64_t *>self.schedule_buffer.reserve(tiers * sizeof(uint64_t))
        return Traversal.reserve(self)

    cdef inline const TieredList *tiered(self, size_t term) noexcept nogil:
        return <const TieredList *>self.derived_for(term)

    cdef void run(self) noexcept nogil:
        self.open_lists()
        cdef size_t tiers = self.schedule_tiers()
        cdef size_t added = self.accumulate(tiers)
        if not self.rules.has_expired:
            self.score(added, tiers)
        memset(self.accumulators, 0, self.part.slots * sizeof(uint16_t))

    cdef void score(self, size_t added, size_t tiers) noexcept nogil:
        if self.allowed.masks != NULL:
            self.apply_masks()
        cdef uint32_t unread = self.unread_units(added, tiers)
        cdef uint32_t lowest_leader = self.score_leaders(unread)
        cdef uint32_t lowest_scored = self.score_rest(lowest_leader)
        if added < tiers:
            self.collector.skip((lowest_scored - 1 + unread) * self.unit)

    cdef size_t schedule_tiers(self) noexcept nogil:
        cdef size_t term, tier, count = 0
        cdef uint64_t units
        cdef double total = 0
        for term in range(self.terms.count):
            total += self.lists[term].scale * self.tiered(term).tiers[0].top
        self.unit = total / (UINT16_MAX - self.terms.count)  # each term may round up by one
        for term in range(self.terms.count):
            for tier in range(self.tiered(term).count):
                units = <uint64_t>(
                    self.lists[term].scale * self.tiered(term).tiers[tier].top / self.unit) + 1
                self.schedule[count] = units << 32 | term << 16 | (LEVELS - tier)
                count += 1
        sort_in_time(self.schedule, count, &self.rules)
        return count

    cdef size_t accumulate(self, size_t tiers) noexcept nogil:
        """Adds the scheduled tiers until the budget is spent. Returns how many were completed."""
        cdef size_t i, tier, posting, first, length, budget = self.rules.postings
        cdef uint16_t *accumulators = self.accumulators
        cdef const TieredList *tiered
        cdef uint16_t units
        for i in range(tiers):
            units, tiered = self.schedule[i] >> 32, self.tiered(term_of(self.schedule[i]))
            tier = LEVELS - <uint16_t>self.schedule[i]
            first = tiered.tiers[tier - 1].end if tier else 0
            length = tiered.tiers[tier].end - first
            for posting in range(first, first + min(length, budget)):
                accumulators[tiered.slots[posting]] += units
            if length > budget or expires(&self.rules, length):
                return i
            budget -= length
        return tiers

    cdef void apply_masks(self) noexcept nogil:
        cdef size_t octet, lane
        for octet in range(self.part.octets):
            for lane in range(<size_t>OCTET):
                self.accumulators[octet * OCTET + lane] *= self.allowed.masks[octet] >> lane & 1

    cdef uint32_t unread_units(self, size_t added, size_t tiers) noexcept nogil:
        """The most that any accumulator can lack: the sum of each term's highest unread tier."""
        cdef uint32_t units = 0
        cdef size_t i
        memset(self.keys, 0, self.terms.count * sizeof(uint64_t))
        for i in reversed(range(added, tiers)):
            self.keys[term_of(self.schedule[i])] = self.schedule[i] >> 32
        for i in range(self.terms.count):
            units += self.keys[i]
        return units

    cdef uint32_t score_leaders(self, uint32_t unread) noexcept nogil:
        """Rescores about k documents with the highest accumulators. Returns the cut-off used."""
        cdef uint32_t least = least_units(self.collector.threshold - unread * self.unit, self.unit)
        if least <= UINT16_MAX:
            least = bisect(self.kernels, self.accumulators, self.part.slots, self.collector.k,
                           least, UINT16_MAX)
            self.score_between(least, UINT16_MAX)
            self.collector.tighten()
        return least

    cdef uint32_t score_rest(self, uint32_t lowest_leader) noexcept nogil:
        """Rescores the rest whose accumulators reach the threshold. Returns the final cut-off."""
        cdef uint32_t least = least_units(self.collector.threshold, self.unit)
        if least < lowest_leader:
            self.score_between(least, lowest_leader - 1)
        return min(least, lowest_leader)

    cdef void score_between(self, uint16_t least, uint16_t most) noexcept nogil:
        cdef size_t i, term
        cdef uint32_t slot
        cdef double total
        for term in range(self.terms.count):
            start(&self.lists[term].cursor, self.terms.postings + term, 0)
        for i in range(self.kernels.select(self.accumulators, self.part.slots, least, most, 0,
                                           self.candidates)):
            if expires(&self.rules, self.terms.count):
                return
            slot, total = self.candidates[i], 0
            for term in range(self.terms.count):
                seek(&self.lists[term].cursor, slot)
                if self.lists[term].cursor.slot == slot:
                    total += self.take(self.lists + term)
            self.finish(slot, total)


cdef inline size_t term_of(uint64_t scheduled) noexcept nogil:
    return <uint16_t>(scheduled >> 16)


cdef void sort_in_time(uint64_t *keys, size_t count, Rules *rules) noexcept nogil:
    """As `sort`, but it stops if the search expires. A long query has millions of tiers."""
    cdef size_t pivot
    while not expires(rules, count):
        if count <= WORK_PER_CLOCK_READING:
            sort(keys, count)
            return
        pivot = partition(keys, count)
        sort_in_time(keys, pivot, rules)
        keys += pivot + 1
        count -= pivot + 1


cdef inline size_t level_of(float impact, double top) noexcept nogil:
    """Clamps the level, because `top` can be wrong: opening a part does not verify weights."""
    cdef double level = impact / top * (LEVELS - 1)
    return <size_t>level if 0 <= level < LEVELS else LEVELS - 1
