cimport cython
from libc.stdint cimport uint8_t, uint32_t

from asc_core.search.highlighting.text cimport Text, code_at, previous

ctypedef uint8_t Role

cdef enum:
    # What a character means for cutting. It has exactly one of these five:
    BLANK = 1 << 0  # a space, a tab or a line break
    OPENER = 1 << 1  # ASCII punctuation that no word holds, so a chunk may start with it
    IDEOGRAPH = 1 << 2  # of a script without spaces, and analysed just as it is written
    SOLID = 1 << 3  # it ends a run of such a script
    STICKY = 1 << 4  # it may vanish or join its neighbour, as a mark does
    # And any of these:
    INERT = 1 << 5  # punctuation beyond ASCII, which folds to no letter or digit
    RAISED = 1 << 6  # it may be a footnote, if three letters come before it

    # A longer chunk is analysed a piece at a time, so that memory stays bounded.
    LONGEST_CHUNK = 4096


cdef struct Chunk:
    # Its tokens are those that start from byte `start` to before `end`. To find them, the analyser
    # must see the bytes from `first` to before `last`.
    size_t first, start, end, last
    bint is_unfinished  # it goes on after `end`


@cython.final
cdef class Chunker:
    cdef Role *roles  # by code point; 0 until it is met
    cdef object is_ideograph
    cdef bint unwraps, has_openers
    cdef list owners

    cdef Role learn(self, uint32_t code) except 0
    cdef int chunk_at(self, Text text, size_t start, Chunk *chunk) except -1
    cdef Py_ssize_t end_of_chunk(self, Text text, size_t start, Role *seen) except -1
    cdef Py_ssize_t start_of_chunk(self, Text text, size_t at, size_t least) except -1
    cdef Py_ssize_t end_of_wrap(self, Text text, size_t at) except -1
    cdef bint is_cut(self, Text text, size_t at, Role before, Role after) noexcept

    cdef inline Role role_at(self, Text text, size_t at) except 0:
        cdef uint32_t code = code_at(text.data + at)
        return self.roles[code] or self.learn(code)


cdef inline bint is_blank(uint8_t byte) noexcept nogil:
    return byte in b" \t\n\r"


cdef inline bint is_letter(uint8_t byte) noexcept nogil:
    return <uint8_t>((byte | 0x20) - ord("a")) < 26


cdef inline bint follows_hyphen(Text text, size_t at) noexcept nogil:
    return code_at(text.data + previous(text, at)) in (0x2d, 0xad, 0x2010, 0x2011)
