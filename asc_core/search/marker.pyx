"""Marks the documents that have a term, a window at a time, in a byte for each octet."""

from asc_core.simd.dispatch cimport chosen_kernels
from asc_core.simd.kernels cimport GROUP, Group

cdef enum:
    # Finding one octet in a term's row or list costs as much as reading this many of its entries.
    ROW_LOOKUP_COST = 2
    LIST_LOOKUP_COST = 5


cdef class Marker:
    def __init__(self, Part part):
        self.part, self.kernels, self.lookups_buffer = part, chosen_kernels(), Buffer()

    cdef int reserve_lookups(self) except -1 nogil:
        self.row_items = <uint16_t *>self.lookups_buffer.reserve(
            WINDOW * (sizeof(uint16_t) + sizeof(EntryRef)))
        self.refs = <EntryRef *>(self.row_items + WINDOW)
        return 0

    cdef void mark_term(self, size_t term, uint8_t *marks, Rules *rules) noexcept nogil:
        """Looks each candidate up, unless it is quicker to read all the entries in the window."""
        cdef size_t i, found, count = self.locate(term), first = self.first
        if not count:
            return
        cdef const Codes *codes = &self.postings[term].octets
        cdef const Group *groups = self.postings[term].weights.groups
        cdef const uint32_t *candidates = self.candidates
        cdef const EntryRef *refs = self.refs
        cdef uint32_t entry = self.entries[term].first
        cdef size_t cost = ROW_LOOKUP_COST if codes.row != NULL else LIST_LOOKUP_COST
        rules.work_left -= count
        if candidates == NULL or count < cost * self.open_octets:
            self.mark_all(term, marks)
            return
        if codes.row != NULL:
            found = self.kernels.find_in_row(codes.row, codes.ranks, candidates, self.open_octets,
                                             self.refs)
        else:
            found = self.kernels.find_in_list(codes.items + entry, count, entry, candidates, 0,
                                              self.open_octets, self.refs)
        for i in range(found):
            marks[candidates[refs[i].target] - first] |= (
                groups[refs[i].at // GROUP].masks[refs[i].at % GROUP])

    cdef const uint16_t *mark_all(self, size_t term, uint8_t *marks) noexcept nogil:
        """Marks the entries that `locate` found, and returns their list items."""
        cdef const Codes *codes = &self.postings[term].octets
        cdef const Group *groups = self.postings[term].weights.groups
        cdef const uint16_t *items = self.row_items
        cdef size_t entry = self.entries[term].first
        if codes.row == NULL:
            items = codes.items + entry
        else:
            self.kernels.list_row(codes.row + self.first // 2, round_up(self.octets, ROW_STEP),
                                  self.row_items)
        mark_entries(groups, entry, items, self.entries[term].count, marks)
        return items


cdef inline void mark_entries(const Group *groups, size_t entry, const uint16_t *items,
                              size_t count, uint8_t *marks) noexcept nogil:
    """Takes whole groups where it can, as those need no division and their loop is unrolled."""
    cdef size_t i, end = entry + count
    cdef const uint8_t *masks
    while entry < end:
        masks = &groups[entry // GROUP].masks[0]
        if entry % GROUP or end - entry < GROUP:
            marks[items[0] >> 4] |= masks[entry % GROUP]
            items += 1
            entry += 1
        else:
            for i in range(<size_t>GROUP):
                marks[items[i] >> 4] |= masks[i]
            items += GROUP
            entry += GROUP
