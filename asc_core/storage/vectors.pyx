"""Gathers chosen documents' vectors from the postings, which are the only place that has them."""

cimport cython
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.math cimport floor, log10, pow, rint
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free, realloc

from asc_core.deadlines cimport now
from asc_core.simd.kernels cimport low_bits, lowest_bit, weight_at
from asc_core.storage.cursor cimport END, Cursor, seek, settle, start
from asc_core.storage.postings cimport (
    OCTET, PREFIX_BYTES, Header, Postings, count_bits, field_of, name_of, read_postings,
)
from asc_core.storage.walk cimport Walker

import numpy as np

cdef enum:
    FIRST_ROOM = 16  # entries of a row
    STEPS_PER_CLOCK_READING = 4096
    LONGEST_STEP = 16  # in octets. To a chosen slot that is further on, seeking beats stepping.
    ENTRY_BYTES = 32  # what a term and its weight cost beyond the term's text, as JSON or objects
    # A float32 holds any decimal of 6 significant digits, and 9 tell any two float32 apart.
    FEWEST_DIGITS = 6
    MOST_DIGITS = 9


cdef struct Entry:
    uint32_t term  # its number in the document's part
    float weight


cdef struct Row:
    Entry *entries
    uint32_t count, room
    size_t size  # in bytes, once it is handed over


@cython.final
cdef class Vocabulary:
    """One part's terms. Each name is made once, and shared by all the vectors that have it."""

    cdef Walker walker
    cdef dict terms_by_field
    cdef list names  # by term number; None until it is wanted

    def __init__(self, Walker walker, fields):
        self.walker, self.names = walker, [None] * walker.offsets.shape[0]
        self.terms_by_field = {field: walker.terms_of(field) for field in fields}

    cdef inline object name(self, size_t term):
        cdef const Header *header
        cdef size_t prefix
        if self.names[term] is None:
            header = self.walker.header(term)
            prefix = PREFIX_BYTES if field_of(header) else 0
            self.names[term] = PyUnicode_DecodeUTF8(<const char *>name_of(header) + prefix,
                                                    header.name_length - prefix, NULL)
        return self.names[term]


@cython.final
cdef class VectorRows:
    """A row for each key, with that document's terms in every search field of vectors.

    Filling them takes a pass over all the postings, which `fill` makes in steps of any length. If
    the rows outgrow `most_postings`, the last ones are dropped. One thread at a time may fill them.
    """

    cdef readonly size_t count  # of the rows that are kept
    cdef const uint64_t[::1] keys
    cdef Row *rows
    cdef size_t postings_held, most_postings
    cdef list parts
    cdef dict fields  # their names, by number
    cdef dict vocabularies  # by part
    cdef list unwalked  # pairs of a part and a field

    # The state of the walk through one field of one part.
    cdef Walker walker
    cdef size_t term, end_term  # the next term to open, and the first that is not the field's
    cdef Postings postings
    cdef Cursor cursor
    cdef const uint32_t[::1] chosen_slots  # ascending, and then END
    cdef const uint32_t[::1] chosen_rows  # the row of each of those
    cdef const uint8_t[::1] masks  # by octet: a bit for each chosen slot
    cdef const uint32_t[::1] chosen_before  # by octet: how many chosen slots are in earlier ones

    def __init__(self, list parts, keys, dict fields, size_t most_postings):
        self.keys, self.count, self.most_postings = keys, len(keys), most_postings
        self.parts, self.fields, self.vocabularies = parts, fields, {}
        self.rows = <Row *>calloc(self.count + 1, sizeof(Row))
        if self.rows == NULL:
            raise MemoryError
        numbers = np.flatnonzero(np.bincount((keys >> 32).astype(np.intp))).tolist()
        self.unwalked = [(part, field) for part in numbers for field in fields][::-1]
        self.cursor.slot = END

    def __dealloc__(self):
        if self.rows != NULL:
            self.keep_rows(0)
            free(self.rows)

    def fill(self, double until):
        """Goes on until about that time, and returns whether the rows are complete."""
        while True:
            if self.cursor.slot != END or self.term < self.end_term:
                self.walk_some()
            elif self.unwalked:
                self.begin(*self.unwalked[len(self.unwalked) - 1])
                self.unwalked.pop()
            else:
                # Cython 3.1 cannot chain an assignment to memoryviews.
                self.masks, self.chosen_before = None, None
                self.chosen_slots, self.chosen_rows = None, None
                return True
            if now() >= until:
                return False

    def sizes(self, size_t first, size_t end):
        """About how many bytes each of these rows takes, once `vectors` has read it."""
        cdef int64_t[::1] sizes = np.zeros(end - first, np.int64)
        cdef size_t row
        for row in range(first, min(end, self.count)):
            sizes[row - first] = self.rows[row].size
        return np.asarray(sizes)

    def vectors(self, size_t first, size_t end):
        """For each of these rows, its weights by term for each field in which it has any."""
        return [self.read(row) for row in range(first, min(end, self.count))]

    cdef dict read(self, size_t row):
        cdef Vocabulary vocabulary = self.vocabularies[self.keys[row] >> 32]
        cdef dict vectors = {}, vector = None
        cdef size_t i, field, end_term = 0
        cdef Entry entry
        for i in range(self.rows[row].count):
            entry = self.rows[row].entries[i]
            if entry.term >= end_term:
                field = field_of(vocabulary.walker.header(entry.term))
                end_term = vocabulary.terms_by_field[field].stop
                vectors[self.fields[field]] = vector = {}
            vector[vocabulary.name(entry.term)] = as_number(entry.weight)
        return vectors

    def begin(self, part, field):
        stored, keys = self.parts[part], np.asarray(self.keys)[:self.count]
        rows = np.flatnonzero(keys >> 32 == part)
        slots = stored.slots_by_rank[keys[rows].astype(np.uint32)]
        order, marks = np.argsort(slots), np.zeros(stored.shape.slots, bool)
        marks[slots] = True
        self.masks = stored.bitmap(marks)
        by_octet = np.bincount(slots // OCTET + 1, minlength=stored.shape.octets + 1)
        self.chosen_before = np.cumsum(by_octet, dtype=np.uint32)
        self.chosen_slots = np.append(slots[order], np.uint32(END))
        self.chosen_rows = rows[order].astype(np.uint32)
        if part not in self.vocabularies:
            self.vocabularies[part] = Vocabulary(Walker(stored), self.fields)
        cdef Vocabulary vocabulary = self.vocabularies[part]
        self.walker, terms = vocabulary.walker, vocabulary.terms_by_field[field]
        self.term, self.end_term = terms.start, terms.stop

    cdef int walk_some(self) except -1:
        cdef int _step
        for _step in range(STEPS_PER_CLOCK_READING):
            if self.cursor.slot != END:
                self.take_octet(&self.cursor)
            elif self.term < self.end_term:
                read_postings(self.walker.header(self.term), self.walker.octets,
                              self.walker.segments, &self.postings)
                start(&self.cursor, &self.postings, 0)
                self.term += 1
            else:
                break
        while self.postings_held > self.most_postings and self.count > 1:
            self.keep_rows(self.count // 2)
        return 0

    cdef inline int take_octet(self, Cursor *cursor) except -1:
        """Adds the chosen postings of the cursor's octet, and moves on to a later one."""
        cdef size_t lane, row, octet = cursor.slot // OCTET
        cdef unsigned chosen = self.masks[octet], wanted = cursor.mask & chosen
        while wanted:
            lane, wanted = lowest_bit(wanted), wanted & wanted - 1
            row = self.chosen_rows[self.chosen_before[octet] + count_bits(low_bits(chosen, lane))]
            if row < self.count:
                self.add(self.rows + row, cursor.posting + count_bits(low_bits(cursor.mask, lane)))
        cdef uint32_t following = self.chosen_slots[self.chosen_before[octet + 1]]
        if following == END:
            cursor.slot = END
        elif following // OCTET > octet + LONGEST_STEP:
            seek(cursor, following)
        else:
            cursor.posting += count_bits(cursor.mask)
            cursor.mask = 0
            settle(cursor)
        return 0

    cdef inline int add(self, Row *row, uint32_t posting) except -1:
        """Adds a posting of the open term."""
        cdef size_t room
        cdef void *grown
        if row.count == row.room:
            room = row.room + row.room // 2 + FIRST_ROOM
            grown = realloc(row.entries, room * sizeof(Entry))
            if grown == NULL:
                raise MemoryError
            row.entries, row.room = <Entry *>grown, room
        row.entries[row.count] = Entry(self.term - 1, weight_at(&self.postings.weights, posting))
        row.count += 1
        row.size += ENTRY_BYTES + self.postings.header.name_length
        self.postings_held += 1
        return 0

    cdef void keep_rows(self, size_t count) noexcept:
        while self.count > count:
            self.count -= 1
            self.postings_held -= self.rows[self.count].count
            free(self.rows[self.count].entries)


cdef inline object as_number(float weight):
    """Quantised weights are integers again, which JSON writes and reads several times as fast."""
    if weight == <int64_t>weight:
        return <int64_t>weight
    return shortened(weight)


cdef double shortened(float weight) noexcept:
    """A short decimal that rounds to this float32: 0.1, and not 0.10000000149011612."""
    cdef double rounded, scale = pow(10, FEWEST_DIGITS - 1 - floor(log10(weight)))
    cdef int _digits
    for _digits in range(FEWEST_DIGITS, MOST_DIGITS + 1):
        rounded = rint(weight * scale) / scale
        if <float>rounded == weight:
            return rounded
        scale *= 10
    return weight
