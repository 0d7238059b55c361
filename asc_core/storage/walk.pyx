"""Reads a part's terms and postings back, to count them or to merge parts."""

cimport cython
from cpython cimport array
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int64_t, uint32_t

from asc_core.simd.kernels cimport GROUP, Group, load64, weight_at
from asc_core.storage.cursor cimport END, Cursor, advance, seek, start
from asc_core.storage.positions cimport (
    MAX_POSITION, SPAN_BITS, Occurrences, open_occurrences, positions_in, read_occurrence,
)
from asc_core.storage.postings cimport (
    OCTET, Header, Postings, bucket_of, count_bits, field_of, find_term, hash_name, name_of,
    read_postings,
)

import array
from bisect import bisect_left

import numpy as np

from asc_core.rows import Rows


@cython.final
cdef class Walker:
    def __init__(self, stored):
        self.records = stored.arrays["term_records"]
        self.term_table = term_table = stored.arrays["term_table"]
        self.offsets = np.sort(term_table[term_table != 0])
        self.octets, self.segments = stored.shape.octets, stored.shape.segments
        self.position_arrays, self.positions = stored.positions, positions_in(stored.positions)

    def terms_of(self, field):
        """The numbers of a search field's terms."""
        every = range(len(self.offsets))
        return range(*[bisect_left(every, each, key=self.field_at) for each in (field, field + 1)])

    def field_at(self, size_t number):
        return field_of(self.header(number))

    def names(self, numbers=None):
        """The names of the terms with these numbers, or of all terms."""
        cdef const Header *header
        cdef list names = []
        for number in range(len(self.offsets)) if numbers is None else numbers:
            header = self.header(number)
            names.append((<const char *>name_of(header))[:header.name_length])
        return names

    def numbers(self, list names):
        """Each name's term number, or -1 if the part lacks the term."""
        cdef int64_t[::1] numbers = np.empty(len(names), np.int64)
        cdef const Header *header
        cdef size_t i, buckets = self.term_table.shape[0]
        cdef bytes name
        for i, name in enumerate(names):
            header = find_term(&self.records[0], &self.term_table[0], buckets,
                               bucket_of(hash_name(name, len(name)), buckets), name, len(name))
            numbers[i] = -1 if header == NULL else <int64_t>header.number
        return np.asarray(numbers)

    def lists(self, chosen, terms, with_positions):
        """A row for each of a range of terms, with its postings in the slots that `chosen` marks.

        Raises ValueError if the positions are damaged.
        """
        cdef array.array slots = array.array("I"), weights = array.array("f")
        cdef array.array occurrences = array.array("I") if with_positions else None
        counts = self.walk(chosen, terms, slots, weights, occurrences)
        return Rows(np.concatenate([[0], np.cumsum(counts)]), np.asarray(slots),
                    np.asarray(weights), self.octets * OCTET,
                    np.asarray(occurrences) if with_positions else None)

    def counts(self, chosen):
        """For each term, how many of its postings are in the slots that `chosen` marks."""
        return self.walk(chosen, range(len(self.offsets)), None, None, None)

    def sizes(self):
        """Each term's number of postings, deleted documents' included."""
        cdef int64_t[::1] sizes = np.empty(self.offsets.shape[0], np.int64)
        cdef Postings postings
        cdef const Group *group
        cdef size_t last
        cdef Py_ssize_t term
        for term in range(sizes.shape[0]):
            read_postings(self.header(term), self.octets, self.segments, &postings)
            last = postings.octets.count - 1
            group = postings.weights.groups + last // GROUP
            # The shift drops the bytes after the last entry's mask.
            sizes[term] = group.first_posting + count_bits(
                load64(group.masks) << 8 * (GROUP - 1 - last % GROUP))
        return np.asarray(sizes)

    def check_positions(self, terms):
        """Raises ValueError unless all the occurrences of a range of terms can be read."""
        self.walk(np.ones(self.octets * OCTET, bool), terms, None, None, array.array("I"))

    cdef walk(self, chosen, terms, array.array slots, array.array weights,
              array.array occurrences):
        # following[slot] is the first chosen slot from there on, so the cursor can skip the rest.
        chosen_slots = np.where(chosen, np.arange(len(chosen), dtype=np.uint32), np.uint32(END))
        cdef const uint32_t[::1] following = np.minimum.accumulate(chosen_slots[::-1])[::-1].copy()
        cdef int64_t[::1] counts = np.zeros(len(terms), np.int64)
        cdef Py_ssize_t term, first = terms.start, total = 0
        cdef Postings postings
        cdef Cursor cursor
        for term in range(len(terms)):
            read_postings(self.header(first + term), self.octets, self.segments, &postings)
            start(&cursor, &postings, 0)
            while cursor.slot != END and following[cursor.slot] != END:
                if following[cursor.slot] != cursor.slot:
                    seek(&cursor, following[cursor.slot])
                    continue
                if slots is not None:
                    array.resize_smart(slots, total + 1)
                    array.resize_smart(weights, total + 1)
                    slots.data.as_uints[total] = cursor.slot
                    weights.data.as_floats[total] = weight_at(&postings.weights, cursor.posting)
                if occurrences is not None:
                    self.add_occurrences(&cursor, occurrences)
                    if slots is None:  # they were only read to check them
                        array.resize_smart(occurrences, 0)
                counts[term] += 1
                total += 1
                advance(&cursor)
            PyErr_CheckSignals()
        return np.asarray(counts)

    cdef int add_occurrences(self, const Cursor *cursor, array.array occurrences) except -1:
        cdef Occurrences reader
        cdef Py_ssize_t at = len(occurrences)
        cdef const Postings *postings = cursor.postings
        cdef bint is_sound = open_occurrences(&reader, &self.positions, postings.header.number,
                                              &postings.weights, cursor.posting)
        is_sound &= reader.left == weight_at(&postings.weights, cursor.posting)
        array.resize_smart(occurrences, at + reader.left)
        cdef uint32_t last = 0
        while read_occurrence(&reader):
            is_sound &= last <= reader.position <= MAX_POSITION
            occurrences.data.as_uints[at] = reader.position << SPAN_BITS | reader.span - 1
            at, last = at + 1, reader.position
        if not is_sound:
            raise ValueError(f"term number {postings.header.number} has damaged positions")
        return 0
