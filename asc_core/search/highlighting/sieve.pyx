"""Skips the text that cannot hold a term, without analysing it. It may pass too much, never less.

In ASCII, a word or a part of one starts at a digit, at a capital, or at a letter that follows no
letter. Its term starts with the same letters and digits, if the stemmer changes only endings. So
the sieve finds those starts, 64 bytes at a time, and compares them with the terms' prefixes.
Beyond ASCII it knows only ideographs and punctuation, and passes everything else.
"""

cimport cython
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.stdint cimport UINT64_MAX
from libc.string cimport memchr, memcpy, memset

from asc_core.byte_search cimport WORD
from asc_core.search.highlighting.chunker cimport IDEOGRAPH, INERT, Role, follows_hyphen, is_letter
from asc_core.search.highlighting.text cimport code_at, size_of
from asc_core.simd.kernels cimport load64, lowest_bit

from asc_core.analysis.stemmers import MOST_ADDED_LETTERS

cdef size_t MOST_ADDED = MOST_ADDED_LETTERS

cdef enum:
    BLOCK = 64
    LONGEST_PREFIX = 6
    FARTHEST_LOOK = 24  # in bytes; a start that is still in doubt after these is passed
    BITS_PER_TERM = 512  # so that about one start in a hundred passes by chance
    OTHER = 36  # the column of any byte but the 26 letters and 10 digits

cdef uint8_t COLUMNS[256]
for byte in range(256):
    COLUMNS[byte] = int(chr(byte), OTHER) if bytes([byte]).isalnum() else OTHER


cdef struct Block:
    uint64_t starts  # a bit for each byte but a space, and a small letter after a letter
    bint has_space


@cython.final
@cython.no_gc
cdef class Sieve:
    def __cinit__(self, Chunker chunker, bytes added_letters, size_t terms):
        self.chunker, self.added_letters = chunker, added_letters
        self.shift = 64 - 9
        while 1ULL << 64 - self.shift < terms * BITS_PER_TERM:
            self.shift -= 1
        self.bits = <uint64_t *>PyMem_Calloc(1ULL << 64 - 6 - self.shift, sizeof(uint64_t))
        if self.bits == NULL:
            raise MemoryError
        self.passes_words = added_letters is None
        if self.passes_words:
            memset(self.seconds, 0xff, sizeof(self.seconds))
        else:
            memset(self.seconds + 0x80, 0xff, 0x80 * sizeof(uint64_t))
            self.seconds[ord("\n")] = self.seconds[ord("\r")] = UINT64_MAX

    def __dealloc__(self):
        PyMem_Free(self.bits)

    cdef int add(self, const uint8_t *term, size_t size) except -1:
        cdef Text text = Text(term, size)
        cdef size_t at, count = 0, first = 0, kept = size
        cdef uint64_t prefix = 0, seconds = UINT64_MAX
        cdef bint has_word = False
        if size and term[0] >= 0x80:
            set_bit(self, ideograph_key(code_at(term)))
        while (not self.passes_words and kept > 1 and size - kept < MOST_ADDED
               and memchr(<const char *>self.added_letters, term[kept - 1],
                          len(self.added_letters))):
            kept -= 1
        for at in range(size):
            if term[at] >= 0xc0:
                has_word |= not self.chunker.role_at(text, at) & INERT
            elif COLUMNS[term[at]] != OTHER and count < LONGEST_PREFIX and (at < kept or not count):
                prefix, count = extended(prefix, term[at]), count + 1
                if count == 1:
                    first = term[at]
                elif count == 2:
                    seconds = 1ULL << COLUMNS[term[at]] | 1ULL << OTHER
        if has_word:  # what it was made from is not ASCII either
            return 0
        self.passes_all |= count == 0  # a term of punctuation alone, as `spaces` has
        set_bit(self, prefix)
        self.seconds[first] |= seconds
        if is_letter(first):
            self.seconds[first ^ 0x20] |= seconds
        return 0

    cdef Py_ssize_t next(self, Text text, size_t at, size_t end, size_t resumed) except -1:
        """The first character from `at` on that may be in a match, or one at or after `end`.

        A chunk starts at `resumed`, and nothing from there to `at` has passed.
        """
        cdef uint8_t padded[BLOCK + 2]
        cdef const uint8_t *data
        cdef size_t found, following, lane
        cdef uint64_t starts, kept
        cdef Block block
        # The rules cut a very long word wherever its length runs out, so there any byte is a start.
        cdef bint is_in_long_word = at > resumed
        if self.passes_all:
            return at
        while at < end:
            if text.data[at] == ord(" ") and at + 1 < end and text.data[at + 1] >= 0xc0:
                at += 1  # a block would be wasted on text that is mostly not ASCII
            if text.data[at] >= 0xc0:
                following = at
                found = self.next_beyond_ascii(text, &following, end)
                if found < following:
                    return found
                is_in_long_word |= at > resumed
                at = following
                continue
            data = text.data + at
            if at == 0 or at + BLOCK >= text.size:  # a block is read with a byte on either side
                memset(padded, ord(" "), sizeof(padded))
                data = <const uint8_t *>memcpy(padded + 1, data,
                                               min(<size_t>BLOCK + 1, text.size - at))
            block = block_at(data, at > resumed and is_letter(text.data[at - 1]))
            starts, kept = UINT64_MAX if is_in_long_word else block.starts, 0
            while starts:  # with no branch on the outcome, which would be mispredicted
                lane = lowest_bit(starts)
                kept |= (self.seconds[data[lane]] >> COLUMNS[data[lane + 1]] & 1) << lane
                starts &= starts - 1
            following = at + BLOCK
            while kept:
                found = at + lowest_bit(kept)
                kept &= kept - 1
                if found >= text.size:
                    break
                if text.data[found] >= 0x80:
                    following = found
                    break
                if self.starts_term(text, found):
                    return found
            # A block that is left early may hide the start of a long word, so it counts as one.
            is_in_long_word = not block.has_space or following < at + BLOCK
            at = following
        return min(at, text.size)

    cdef Py_ssize_t next_beyond_ascii(self, Text text, size_t *at, size_t end) except -1:
        """Moves `at` over the characters that are not ASCII, and just past one that it returns."""
        cdef size_t start, following = at[0]
        cdef Role role
        while following < end and text.data[following] >= 0x80:
            start, role = following, self.chunker.role_at(text, following)
            following += size_of(text.data[start])
            if (has_bit(self, ideograph_key(code_at(text.data + start))) if role & IDEOGRAPH
                    else not role & INERT):
                at[0] = following
                return start
        at[0] = following
        return following

    cdef bint starts_term(self, Text text, size_t at) except -1:
        cdef uint64_t prefix = 0
        cdef size_t count = 0, end = min(text.size, at + FARTHEST_LOOK)
        if text.data[at] in b"\r\n":  # a word that is cut at a line's end may be of any length
            while at and text.data[at - 1] in b" \t":
                at -= 1
            return at and follows_hyphen(text, at)
        if self.passes_words:
            return COLUMNS[text.data[at]] != OTHER
        for at in range(at, end):
            if COLUMNS[text.data[at]] != OTHER:
                prefix, count = extended(prefix, text.data[at]), count + 1
                if has_bit(self, prefix):
                    return True
                if count == LONGEST_PREFIX:
                    return False
            elif text.data[at] == ord(" "):
                return False
        return end < text.size


cdef inline uint64_t extended(uint64_t prefix, uint8_t byte) noexcept nogil:
    return prefix << 6 | COLUMNS[byte] + 1


cdef inline uint64_t ideograph_key(uint64_t code) noexcept nogil:
    return code << 6 * LONGEST_PREFIX


cdef inline size_t bit_of(Sieve sieve, uint64_t key) noexcept:
    return key * 0x9e3779b97f4a7c15ULL >> sieve.shift


cdef inline void set_bit(Sieve sieve, uint64_t key) noexcept:
    sieve.bits[bit_of(sieve, key) // 64] |= 1ULL << bit_of(sieve, key) % 64


cdef inline bint has_bit(Sieve sieve, uint64_t key) noexcept:
    return sieve.bits[bit_of(sieve, key) // 64] >> bit_of(sieve, key) % 64 & 1


cdef inline Block block_at(const uint8_t *data, bint follows_letter) noexcept nogil:
    cdef uint8_t flags[BLOCK]
    cdef uint8_t spaces = 0
    cdef uint64_t starts = 0
    cdef int i
    # The compiler turns this loop into vector instructions.
    for i in range(BLOCK):
        spaces |= data[i] == ord(" ")
        flags[i] = may_start(data[i], is_letter(data[i - 1]))
    flags[0] = may_start(data[0], follows_letter)
    for i in range(BLOCK // WORD):
        starts |= (load64(flags + i * WORD) * 0x0102040810204080ULL >> 56) << i * WORD
    return Block(starts, spaces)


cdef inline uint8_t may_start(uint8_t byte, uint8_t follows_letter) noexcept nogil:
    cdef uint8_t is_small = <uint8_t>(byte - ord("a")) < 26
    return (byte != ord(" ")) & ((is_small & follows_letter) ^ 1)
