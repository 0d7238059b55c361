# Packs integers of any width up to 32, low bit first.
from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy


cdef struct Packer:
    uint8_t *at
    uint64_t pending
    unsigned pending_bits


cdef inline uint8_t width_of(uint32_t value) noexcept nogil:
    cdef uint8_t bits = 0
    while <uint64_t>value >> bits:
        bits += 1
    return bits


cdef inline void pack(Packer *packer, uint32_t value, unsigned bits) noexcept nogil:
    """It may write zeros to the eight bytes after the value."""
    cdef uint64_t pending = packer.pending | <uint64_t>value << packer.pending_bits
    bits += packer.pending_bits
    memcpy(packer.at, &pending, sizeof(pending))
    packer[0] = Packer(packer.at + bits // 8, pending >> bits // 8 * 8, bits % 8)


cdef inline uint8_t *finish_packing(Packer *packer) noexcept nogil:
    """Returns the address after the last byte."""
    return packer.at + (packer.pending_bits > 0)
