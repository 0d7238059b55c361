"""Per-term data that only one algorithm needs, computed from the postings on first use and cached.

A list is read in chunks, so a search can stop at its deadline in the middle of a long list. The
next search that has the term resumes from there.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.float cimport FLT_MAX
from libc.math cimport INFINITY
from libc.stdlib cimport free, malloc, realloc

from asc_core.deadlines cimport check_deadline, now
from asc_core.search.buffer cimport fixed
from asc_core.storage.cursor cimport END, Cursor, advance, impact, start
from asc_core.storage.postings cimport OCTET

cdef float LEAST = 1e-45
# Postings per chunk. The slowest derivation, vbmw's, takes about 15 ms on one. It is a multiple of
# bmw's block size, so that no block is cut short.
cdef size_t CHUNK = 32768


cdef class Derivation:
    """A resumable computation over one term's list. Each subclass makes one kind of data."""

    # True if the result only bounds scores, so that it may be computed from overestimated impacts.
    holds_bounds = True

    def __cinit__(self):
        self.passes_left = 1

    def __dealloc__(self):
        free(self.made)

    cdef int take(self, const Impacts *impacts) except -1 nogil:
        """Adds the list's next chunk to `made`."""
        with gil:
            raise NotImplementedError

    cdef void *resize(self, size_t size) except NULL nogil:
        """Reallocates `made` to `size` bytes, and returns its new address."""
        cdef void *moved = realloc(self.made, size)
        if moved == NULL:
            with gil:
                raise MemoryError
        self.made = moved
        return moved

    cdef int resume(self, double deadline) except -1:
        """Runs until done or the deadline. Always does one chunk, so that retries progress."""
        cdef size_t most = min(<size_t>self.postings.octets.count * OCTET, CHUNK)
        cdef Impacts impacts = Impacts(<uint32_t *>malloc(most * sizeof(uint32_t)),
                                       <float *>malloc(most * sizeof(float)), 0, END)
        try:
            if impacts.slots == NULL or impacts.values == NULL:
                raise MemoryError
            with nogil:
                while self.passes_left:
                    decode(&self.postings, self.next_slot, &impacts)
                    self.take(&impacts)
                    self.next_slot = 0 if impacts.following == END else impacts.following
                    self.passes_left -= impacts.following == END
                    if now() > deadline:
                        break
        finally:
            free(impacts.slots)
            free(impacts.values)
        return 0


@cython.final
@cython.no_gc_clear
cdef class Derived:
    """One kind of data, for the terms of one part.

    Threads may share it without a lock: `by_term` and `unfinished` change only under the GIL, a
    finished result never changes, and a thread pops a derivation from `unfinished` to work on it.
    """

    def __init__(self, Part part, kind):
        self.part, self.kind, self.unfinished, self.buffers = part, kind, {}, []
        self.by_term = <void **>fixed(self.buffers, part.terms * sizeof(void *))
        self.room = part.terms

    def __dealloc__(self):
        cdef size_t term
        for term in range(self.room):
            free(self.by_term[term])

    cdef int cover(self, const Header *header, double deadline) except -1:
        """Derives one term's data. `by_term` stays NULL for it only if the deadline has passed."""
        cdef size_t term = header.number
        cdef Derivation work = self.unfinished.pop(term, None)
        if work is None:
            work = self.kind()
            work.part = self.part
            self.part.read(header, &work.postings)  # under this part's statistics, not a search's
        work.resume(deadline)
        if self.by_term[term] != NULL:  # another thread finished the same term meanwhile
            return 0
        if work.passes_left:
            self.unfinished[term] = work
        else:
            self.by_term[term], work.made = work.made, NULL
            self.unfinished.pop(term, None)
        return 0

    cdef int cover_query(self, QueryTerms terms, double deadline) except -1:
        """Derives whatever the query's terms still lack. Raises TimeoutError at the deadline."""
        cdef size_t term
        for term in range(terms.count):
            while self.by_term[terms.postings[term].header.number] == NULL:
                self.cover(terms.postings[term].header, deadline)
                check_deadline(deadline)
        return 0

    cdef int cover_all(self) except -1:
        cdef const Header *header
        cdef size_t bucket
        if self.is_complete:
            return 0
        for bucket in range(self.part.buckets):
            header = self.part.header_in(bucket)
            if self.part.term_table[bucket] and self.by_term[header.number] == NULL:
                self.cover(header, INFINITY)
                PyErr_CheckSignals()
        self.is_complete = True
        return 0


cdef void decode(const Postings *postings, uint32_t slot, Impacts *impacts) noexcept nogil:
    """Decodes the chunk that starts at `slot`."""
    cdef Cursor cursor
    cdef size_t count = 0
    cdef float value
    start(&cursor, postings, slot)
    while cursor.slot != END and count < CHUNK:
        # Opening a part does not verify its weights, and a NaN must not become an index.
        value = impact(&cursor)
        impacts.values[count] = min(value, FLT_MAX) if value > LEAST else LEAST
        impacts.slots[count] = cursor.slot
        count += 1
        advance(&cursor)
    impacts.count, impacts.following = count, cursor.slot
