# Checks UTF-8 without the GIL, and without making a Python string.
from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memcpy


cdef enum:
    LONGEST_CHARACTER = 4


cdef inline Py_ssize_t count_characters(const uint8_t *text, size_t size) noexcept nogil:
    """Returns -1 for whatever Python's decoder refuses."""
    cdef size_t length, at = 0, characters = size
    cdef uint64_t word
    while at < size:
        if at + sizeof(word) <= size:
            memcpy(&word, text + at, sizeof(word))
            if not word & 0x8080808080808080ULL:
                at += sizeof(word)
                continue
        while at < size and text[at] < 0x80:
            at += 1
        if at < size:
            length = sequence_length(text + at, size - at)
            if not length:
                return -1
            at += length
            characters -= length - 1
    return characters


cdef inline size_t sequence_length(const uint8_t *text, size_t size) noexcept nogil:
    """The bytes of the character at `text`, which is not ASCII, or 0 if it is ill-formed."""
    cdef uint8_t first = text[0]
    cdef size_t i, length = 2 if first < 0xe0 else 3 if first < 0xf0 else 4
    # The second byte's range rules out overlong forms, surrogates and anything above U+10FFFF.
    cdef uint8_t least = 0xa0 if first == 0xe0 else 0x90 if first == 0xf0 else 0x80
    cdef uint8_t most = 0x9f if first == 0xed else 0x8f if first == 0xf4 else 0xbf
    if not (0xc2 <= first <= 0xf4 and length <= size and least <= text[1] <= most):
        return 0
    for i in range(2, length):
        if text[i] & 0xc0 != 0x80:
            return 0
    return length
