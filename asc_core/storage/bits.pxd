# Packs integers of any width up to 32, low bit first.
from libc.stdint cimport uint8_t, uint32_t, uint64_t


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
    packer.pending |= <uint64_t>value << packer.pending_bits
    packer.pending_bits += bits
    while packer.pending_bits >= 8:
        packer.at[0] = <uint8_t>packer.pending
        packer.at += 1
        packer.pending >>= 8
        packer.pending_bits -= 8


cdef inline uint8_t *finish_packing(Packer *packer) noexcept nogil:
    """Returns the address after the last byte. It may write a 0 there."""
    packer.at[0] = <uint8_t>packer.pending
    return packer.at + (packer.pending_bits > 0)
