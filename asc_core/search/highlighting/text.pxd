# Valid UTF-8, read in place.
from libc.stdint cimport uint8_t, uint32_t, uint64_t

from asc_core.byte_search cimport WORD, every_byte, first_bytes, mixed
from asc_core.simd.kernels cimport load64


cdef struct Text:
    const uint8_t *data
    size_t size


cdef inline bint continues(uint8_t byte) noexcept nogil:
    """Whether the byte is not the first of its character."""
    return byte & 0xc0 == 0x80


cdef inline size_t size_of(uint8_t first) noexcept nogil:
    return 1 + (first >= 0xc0) + (first >= 0xe0) + (first >= 0xf0)


cdef inline uint32_t code_at(const uint8_t *at) noexcept nogil:
    if at[0] < 0x80:
        return at[0]
    if at[0] < 0xe0:
        return (at[0] & 0x1f) << 6 | at[1] & 0x3f
    if at[0] < 0xf0:
        return (at[0] & 0x0f) << 12 | (at[1] & 0x3f) << 6 | at[2] & 0x3f
    return (at[0] & 0x07) << 18 | (at[1] & 0x3f) << 12 | (at[2] & 0x3f) << 6 | at[3] & 0x3f


cdef inline size_t previous(Text text, size_t at) noexcept nogil:
    """Where the character that holds byte `at - 1` starts."""
    at -= 1
    while continues(text.data[at]):
        at -= 1
    return at


cdef inline size_t starts_in(uint64_t word) noexcept nogil:
    """How many characters start in these eight bytes."""
    return ((~word >> 7 | word >> 6) & every_byte(1)) * every_byte(1) >> 56


cdef inline size_t characters_between(Text text, size_t at, size_t end) noexcept nogil:
    cdef size_t count = 0
    while at + WORD <= end:
        count += starts_in(load64(text.data + at))
        at += WORD
    while at < end:
        count += not continues(text.data[at])
        at += 1
    return count


cdef inline size_t after_characters(Text text, size_t at, size_t count) noexcept nogil:
    """The byte that is `count` characters after `at`, or the text's end."""
    while count >= WORD and at + WORD <= text.size:
        count -= starts_in(load64(text.data + at))
        at += WORD
    while at < text.size and (count or continues(text.data[at])):
        count -= not continues(text.data[at])
        at += 1
    return at


cdef inline uint32_t hash_of(const uint8_t *data, size_t size, uint64_t seed) noexcept nogil:
    """It reads up to seven bytes past the end, for which every text here has room."""
    seed += size << 32
    while size >= WORD:
        seed = mixed(seed, load64(data))
        data += WORD
        size -= WORD
    return mixed(seed, first_bytes(load64(data), size) if size else 0) >> 32
