# Tests eight bytes at once. Terms are short, so a loop over their bytes would mostly pay for
# mispredicting its end. Each test sets the top bit of the first byte that passes.
from libc.stdint cimport uint8_t, uint64_t

from asc_core.simd.kernels cimport low_bits, lowest_bit

cdef enum:
    WORD = 8


cdef inline uint64_t every_byte(uint8_t byte) noexcept nogil:
    return 0x0101010101010101ULL * byte


cdef inline uint64_t bytes_below(uint64_t word, uint8_t limit) noexcept nogil:
    return (word - every_byte(limit)) & ~word & every_byte(0x80)


cdef inline uint64_t bytes_equal(uint64_t word, uint8_t byte) noexcept nogil:
    return bytes_below(word ^ every_byte(byte), 1)


cdef inline size_t first_marked(uint64_t marks) noexcept nogil:
    return lowest_bit(marks) // 8


cdef inline uint64_t first_bytes(uint64_t word, size_t count) noexcept nogil:
    """`count` is under WORD."""
    return low_bits(word, 8 * count)


cdef inline uint64_t mixed(uint64_t hash_, uint64_t word) noexcept nogil:
    """Adds a word to a hash, of which the high bits are the best."""
    hash_ = (hash_ ^ word) * 0x9e3779b97f4a7c15ULL
    return (hash_ ^ hash_ >> 32) * 0x9e3779b97f4a7c15ULL
