"""Exhaustive document-at-a-time scoring: the answer that every other algorithm must give."""

cimport cython
from libc.stdint cimport uint32_t

from asc_core.search.algorithms.traversal cimport Term, Traversal
from asc_core.search.allowed cimport allows, next_allowed
from asc_core.search.rules cimport expires
from asc_core.storage.cursor cimport END, advance


@cython.final
cdef class Daat(Traversal):
    cdef void run(self) noexcept nogil:
        cdef uint32_t slot, following = END
        cdef double total
        cdef Term *term
        cdef size_t i, count = self.terms.count
        self.open_lists()
        for i in range(count):
            following = min(following, self.lists[i].cursor.slot)
        while following != END and not expires(&self.rules, count):
            slot, following, total = following, END, 0
            if not allows(&self.allowed, slot):
                slot = next_allowed(&self.allowed, slot)
                for i in range(count):
                    following = min(following, self.pass_to(self.lists + i, slot))
                continue
            for i in range(count):
                term = self.lists + i
                if term.cursor.slot == slot:
                    total += self.take(term)
                    advance(&term.cursor)
                following = min(following, term.cursor.slot)
            self.finish(slot, total)
