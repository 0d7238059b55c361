# The documents of a part that may be hits: those that are not deleted, and that pass any filter
# and clauses.
from libc.stdint cimport uint8_t, uint32_t, uint64_t

from asc_core.search.phrases cimport Phrases, passes_phrases
from asc_core.search.rules cimport Rules
from asc_core.simd.kernels cimport load64, lowest_bit
from asc_core.storage.cursor cimport END
from asc_core.storage.postings cimport OCTET


cdef enum:
    BOUNDS_PER_OCTET = 64  # scoring one octet costs as much as the bounds of this many


cdef struct Allowed:
    const uint8_t *masks  # a byte per octet, a bit per slot, then 8 zero bytes; NULL allows all
    size_t octets
    size_t open_octets  # how many octets have an allowed document
    const uint32_t *open_list  # those octets, ascending; or NULL
    Phrases *phrases  # which the masks do not cover; or NULL


cdef inline bint are_few(const Allowed *allowed) noexcept nogil:
    """Whether scoring all the allowed documents costs less than a pass over the bounds."""
    return allowed.open_octets * BOUNDS_PER_OCTET < allowed.octets


cdef inline uint8_t mask_of(const Allowed *allowed, size_t octet) noexcept nogil:
    return 0xff if allowed.masks == NULL else allowed.masks[octet]


cdef inline bint allows(const Allowed *allowed, uint32_t slot) noexcept nogil:
    return allowed.masks == NULL or allowed.masks[slot // OCTET] >> slot % OCTET & 1


cdef inline bint confirms(const Allowed *allowed, uint32_t slot, Rules *rules) noexcept nogil:
    """The last test before a document is offered. It reads positions, so ask it only of one that
    the masks allow and that reaches the threshold."""
    return allowed.phrases == NULL or passes_phrases(allowed.phrases, slot, rules)


cdef inline bint allows_any(const Allowed *allowed, size_t first, size_t end) noexcept nogil:
    """Whether any document is allowed in the octets from `first` up to `end`."""
    while first < end and not mask_of(allowed, first):
        first += 1
    return first < end


cdef inline uint32_t next_allowed(const Allowed *allowed, uint32_t slot) noexcept nogil:
    """The first allowed slot from `slot` on, or END. `masks` must not be NULL."""
    cdef size_t octet = slot // OCTET
    cdef uint64_t bits = load64(allowed.masks + octet) >> slot % OCTET << slot % OCTET
    while not bits:
        octet += sizeof(bits)
        if octet >= allowed.octets:
            return END
        bits = load64(allowed.masks + octet)
    return octet * OCTET + lowest_bit(bits)
