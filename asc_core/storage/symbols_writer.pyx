"""Learns a part's symbols from a sample of its text, and encodes text as symbols.pxd reads it."""

cimport cython
from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy

from asc_core.storage.symbols cimport (
    BYTE_SYMBOLS, FARTHEST_REPEAT, FIRST_REPEAT, LONGEST_REPEAT, LONGEST_SYMBOL, SHORTEST_REPEAT,
)

import numpy as np

cdef enum:
    # The trie of the symbols' strings is a hash table. Prose needs about two nodes for each symbol.
    NODE_BITS = 19
    NODES = 1 << NODE_BITS
    MOST_NODES = NODES // 2
    # Pairs are counted by their hash alone. Collisions only make a few rare pairs into symbols.
    PAIR_BITS = 24
    RECENT_BITS = 14

cdef uint64_t MULTIPLIER = 0x9e3779b97f4a7c15ULL


cdef struct Node:
    uint32_t edge  # from `edge_of`; 0 in an empty cell
    uint16_t symbol  # 0 if this string only leads to longer symbols
    uint16_t followers  # from `bit_of`, so that most matches end without probing for a child


cdef struct Recent:
    # Where each hash of SHORTEST_REPEAT bytes was last seen, counted over all the values so far.
    uint64_t *positions
    uint64_t position


cdef struct Match:
    size_t symbol
    size_t length


cdef inline uint32_t edge_of(size_t parent, uint8_t byte) noexcept nogil:
    """A parent is a node's cell or, for a string's first byte, NODES plus that byte."""
    return (parent + 1) << 8 | byte


cdef inline uint16_t bit_of(uint8_t byte) noexcept nogil:
    return 1 << (byte ^ byte >> 4) % 16


@cython.final
cdef class SymbolWriter:
    cdef Node[::1] nodes
    cdef uint16_t[::1] learned  # two earlier symbols for each new one
    cdef size_t count, node_count

    def __init__(self, list sample, uint8_t least_count):
        """Reads the sample once, with the symbols learned so far, as OnPair does. Two symbols that
        have followed each other `least_count` times become a new one."""
        cdef uint8_t[::1] pair_counts = np.zeros(1 << PAIR_BITS, np.uint8)
        cdef size_t[::1] sizes = np.fromiter(map(len, sample), np.uintp, len(sample))
        cdef bytes joined = b"".join(sample)
        cdef const uint8_t *text = joined
        cdef Py_ssize_t i
        self.nodes = np.zeros(NODES, "u4, u2, u2")
        self.learned = np.empty(2 * (FIRST_REPEAT - BYTE_SYMBOLS), np.uint16)
        self.count = BYTE_SYMBOLS
        with nogil:
            for i in range(sizes.shape[0]):
                self.learn(text, sizes[i], &pair_counts[0], least_count)
                text += sizes[i]

    @property
    def pairs(self):
        return np.asarray(self.learned[:2 * (self.count - BYTE_SYMBOLS)])

    def encode(self, list values):
        """Returns each value's symbols. Several threads can do so at once."""
        cdef size_t[::1] sizes = np.fromiter(map(len, values), np.uintp, len(values))
        cdef bytes joined = b"".join(values), room = bytes(2 * len(joined))
        cdef const uint8_t *text = joined
        cdef uint8_t *coded = room
        cdef uint64_t[::1] positions = np.zeros(1 << RECENT_BITS, np.uint64)
        cdef Recent recent = Recent(&positions[0], 0)
        cdef size_t i, size, written = 0
        with nogil:
            for i in range(<size_t>sizes.shape[0]):
                size, sizes[i] = sizes[i], self.write(text, sizes[i], coded + written, &recent)
                text += size
                written += sizes[i]
        cdef list encoded = []
        for i in range(<size_t>sizes.shape[0]):
            encoded.append(coded[:sizes[i]])
            coded += sizes[i]
        return encoded

    cdef void learn(self, const uint8_t *text, size_t size, uint8_t *pair_counts,
                    uint8_t least_count) noexcept nogil:
        cdef Match match, previous = Match(0, LONGEST_SYMBOL)
        cdef uint8_t *seen
        cdef size_t at = 0
        while at < size and self.count < FIRST_REPEAT and self.node_count < MOST_NODES:
            match = self.longest_match(text + at, size - at)
            at += match.length
            if previous.length + match.length <= LONGEST_SYMBOL:
                seen = pair_counts + (
                    (previous.symbol << 16 | match.symbol) * MULTIPLIER >> 64 - PAIR_BITS)
                seen[0] += 1
                if seen[0] == least_count:
                    seen[0] = 0
                    match = self.join(previous, match, text + at)
            previous = match

    cdef Match join(self, Match first, Match second, const uint8_t *end) noexcept nogil:
        """Adds a symbol for two matches in a row, which stop at `end`."""
        cdef Match joined = Match(self.count, first.length + second.length)
        cdef const uint8_t *text = end - joined.length
        cdef uint64_t hash_ = text[0] + 1
        cdef size_t i, cell = NODES + text[0]
        cdef uint32_t edge
        for i in range(1, joined.length):
            hash_, edge = (hash_ << 8 ^ hash_ >> 56 ^ text[i]) * MULTIPLIER, edge_of(cell, text[i])
            if i > 1:
                self.nodes[cell].followers |= bit_of(text[i])
            cell = self.cell_of(hash_, edge)
            self.node_count += not self.nodes[cell].edge
            self.nodes[cell].edge = edge
        self.nodes[cell].symbol = joined.symbol
        self.learned[2 * (self.count - BYTE_SYMBOLS)] = first.symbol
        self.learned[2 * (self.count - BYTE_SYMBOLS) + 1] = second.symbol
        self.count += 1
        return joined

    cdef inline size_t cell_of(self, uint64_t hash_, uint32_t edge) noexcept nogil:
        """The cell that has this edge, or the empty one where it belongs. The hash is of the text
        and not of the parent, so that the CPU can fetch several nodes of a path at once."""
        cdef size_t cell = hash_ >> 64 - NODE_BITS
        while self.nodes[cell].edge != edge and self.nodes[cell].edge:
            cell = (cell + 1) % NODES
        return cell

    cdef inline Match longest_match(self, const uint8_t *text, size_t size) noexcept nogil:
        cdef uint64_t hash_ = text[0] + 1
        cdef size_t i, symbol, cell = NODES + text[0], best = <size_t>text[0] << 8 | 1
        cdef uint16_t followers = 0xffff
        for i in range(1, min(size, <size_t>LONGEST_SYMBOL)):
            if not followers & bit_of(text[i]):
                break
            hash_ = (hash_ << 8 ^ hash_ >> 56 ^ text[i]) * MULTIPLIER
            cell = self.cell_of(hash_, edge_of(cell, text[i]))
            if not self.nodes[cell].edge:
                break
            # Symbol and length share a word, so that choosing takes no branch.
            symbol, followers = self.nodes[cell].symbol, self.nodes[cell].followers
            best = symbol << 8 | i + 1 if symbol else best
        return Match(best >> 8, best & 0xff)

    cdef size_t write(self, const uint8_t *text, size_t size, uint8_t *coded,
                      Recent *recent) noexcept nogil:
        """Returns the bytes written, which are at most two for each byte of the text."""
        cdef size_t distance = 0, at = 0, written = 0
        cdef uint16_t numbers[2]
        cdef Match match
        while at < size:
            match.length = repeat_length(recent, text, at, size, &distance)
            if match.length:
                numbers[0], numbers[1] = FIRST_REPEAT + match.length - SHORTEST_REPEAT, distance
                memcpy(coded + written, numbers, 4)
                written += 4
            else:
                match = self.longest_match(text + at, size - at)
                numbers[0] = match.symbol
                memcpy(coded + written, numbers, 2)
                written += 2
            at += match.length
        recent.position += size
        return written


cdef inline size_t repeat_length(Recent *recent, const uint8_t *text, size_t at, size_t size,
                                 size_t *distance) noexcept nogil:
    """How many bytes from `at` on repeat those `distance` earlier, or 0 if too few do."""
    cdef size_t length = SHORTEST_REPEAT, most = min(size - at, <size_t>LONGEST_REPEAT)
    cdef uint64_t words[2]
    if most < SHORTEST_REPEAT:
        return 0
    memcpy(words, text + at, sizeof(words))
    cdef size_t cell = (words[0] * MULTIPLIER ^ words[1]) * MULTIPLIER >> 64 - RECENT_BITS
    distance[0] = recent.position + at - recent.positions[cell]
    recent.positions[cell] = recent.position + at
    if not 0 < distance[0] <= min(at, <size_t>FARTHEST_REPEAT):
        return 0
    cdef const uint8_t *earlier = text + at - distance[0]
    if memcmp(earlier, text + at, SHORTEST_REPEAT):
        return 0
    while length < most and earlier[length] == text[at + length]:
        length += 1
    return length
