# Where in its field each occurrence of a term lies. See docs/index-format.md.
from libc.stdint cimport uint8_t, uint32_t, uint64_t, uintptr_t

from asc_core.simd.kernels cimport FLOAT_BITS, Weights, load64, low_bits, weight_at


cdef enum:
    BLOCK = 32  # postings whose occurrences share an offset and a width
    GAP_FIELD = 5  # a block's first byte has the gaps' width in this many bits, and then the spans'
    # During a build, an occurrence is position << SPAN_BITS | span - 1. Its span is how many
    # positions it covers.
    SPAN_BITS = 4
    MAX_POSITION = (1 << 32 - SPAN_BITS) - 1
    MAX_FREQUENCY = 1 << 24  # float32 counts no further


cdef struct Positions:
    const uint32_t *starts  # by term number; NULL if the part has no positions
    const uint8_t *blocks
    size_t size  # of `blocks`, less the eight bytes of slack that end it


cdef struct Occurrences:
    # Reads one posting's occurrences, by ascending position.
    const uint8_t *values
    uint64_t bit
    uint32_t left
    uint32_t bits, span_bits
    uint32_t position, span  # of the one that was read last


cdef inline Positions positions_in(arrays) except *:
    """Points into a positions file's arrays, which may be None. The caller keeps them alive."""
    if arrays is None:
        return Positions(NULL, NULL, 0)
    return Positions(<const uint32_t *><uintptr_t>arrays["starts"].ctypes.data,
                     <const uint8_t *><uintptr_t>arrays["blocks"].ctypes.data,
                     max(0, len(arrays["blocks"]) - <Py_ssize_t>sizeof(uint64_t)))


cdef inline uint32_t frequency_at(const Weights *weights, size_t posting) noexcept nogil:
    """Opening a part does not verify its weights, and a NaN must not become a count."""
    cdef float weight = weight_at(weights, posting)
    return <uint32_t>weight if 0 <= weight <= <int>MAX_FREQUENCY else 0


cdef inline uint64_t sum_frequencies(const Weights *weights, size_t first,
                                     size_t end) noexcept nogil:
    cdef uint64_t bit, total = 0, bits = weights.bits, mask = (1ULL << bits) - 1
    cdef size_t i
    if bits == FLOAT_BITS:
        for i in range(first, end):
            total += frequency_at(weights, i)
        return total
    for i in range(first, end):
        bit = i * bits
        total += load64(weights.weights + bit // 8) >> bit % 8 & mask
    return total


cdef inline bint open_occurrences(Occurrences *reader, const Positions *positions, uint32_t term,
                                  const Weights *weights, size_t posting) noexcept nogil:
    """Returns False, with nothing to read, if a damaged file points outside itself."""
    cdef size_t at = positions.starts[term], back = posting // BLOCK * sizeof(uint32_t)
    cdef uint32_t count = frequency_at(weights, posting)
    reader.left = reader.position = 0
    if not back <= at < positions.size:
        return False
    if back:
        at += <uint32_t>load64(positions.blocks + at - back)
        if at >= positions.size:
            return False
    cdef uint64_t before = sum_frequencies(weights, posting // BLOCK * BLOCK, posting)
    reader.span_bits = positions.blocks[at] >> GAP_FIELD
    reader.bits = low_bits(positions.blocks[at], GAP_FIELD) + reader.span_bits
    reader.values, reader.bit = positions.blocks + at + 1, before * reader.bits
    at += ((before + count) * reader.bits + 7) // 8
    if reader.span_bits > SPAN_BITS or at >= positions.size:
        return False
    reader.left = count
    return True


cdef inline bint read_occurrence(Occurrences *reader) noexcept nogil:
    """Returns False if there is none left."""
    if not reader.left:
        return False
    cdef uint64_t value = low_bits(load64(reader.values + reader.bit // 8) >> reader.bit % 8,
                                   reader.bits)
    reader.position += value >> reader.span_bits
    reader.span = 1 + low_bits(value, reader.span_bits)
    reader.bit += reader.bits
    reader.left -= 1
    return True
