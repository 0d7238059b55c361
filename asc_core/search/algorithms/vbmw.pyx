"""Variable BlockMax-WAND (Mallia et al., 2017): BlockMax-WAND over blocks that fit the impacts.

A block's error is the sum of how far its impacts lie under its maximum. The best cut minimises the
errors plus a charge λ for each block, and is a shortest path whose edges are blocks. From each
posting it is enough to try the longest block under each of a few ceilings on cost, and sliding
windows find those in linear time. λ is tuned until there are about as many blocks as bmw has.
Each chunk of a long list is cut separately, with its own λ.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport uint32_t
from libc.stdlib cimport free, malloc

from asc_core.search.algorithms.bmw cimport BLOCK_SIZE, Bmw, cut_evenly
from asc_core.search.blocks cimport Block, Blocks, add_block, slot_at, with_room
from asc_core.search.derived cimport Derivation, Impacts

# The ceilings rise from λ by this factor, which is also the path's approximation ratio.
cdef double CEILING_GROWTH = 1.4
cdef double BLOCKS_TOLERANCE = 1.15

cdef enum:
    CEILINGS = 8  # up to 15 λ: a costlier block can be cut in two for little more
    MOST_TRIES = 6


cdef struct Node:
    # A possible block boundary: node i lies just before posting i.
    double impacts_before
    double distance
    uint32_t previous  # on the shortest path here
    uint32_t next_higher  # the first later posting with a higher impact


cdef struct Window:
    size_t end
    size_t peak  # its highest posting


@cython.final
cdef class VariableBlocks(Derivation):
    cdef int take(self, const Impacts *impacts) except -1 nogil:
        if impacts.count <= BLOCK_SIZE:
            return cut_evenly(self, impacts)
        cdef Node *nodes = <Node *>malloc((impacts.count + 1) * sizeof(Node))
        cdef size_t count
        if nodes == NULL:
            with gil:
                raise MemoryError
        try:
            link(impacts, nodes)
            count = tune_path(impacts, nodes)
            follow_path(with_room(self, count), impacts, nodes, count)
        finally:
            free(nodes)
        return 0


@cython.final
cdef class Vbmw(Bmw):
    derives = VariableBlocks


cdef void link(const Impacts *impacts, Node *nodes) noexcept nogil:
    cdef size_t i, higher
    nodes[0].impacts_before = 0
    for i in range(impacts.count):
        nodes[i + 1].impacts_before = nodes[i].impacts_before + impacts.values[i]
    for i in reversed(range(impacts.count)):
        higher = i + 1
        while higher < impacts.count and impacts.values[higher] <= impacts.values[i]:
            higher = nodes[higher].next_higher
        nodes[i].next_higher = higher


cdef size_t tune_path(const Impacts *impacts, Node *nodes) noexcept nogil:
    """Leaves a path of about the wanted number of blocks in `nodes`, and returns that number."""
    cdef double surplus, wanted = (impacts.count + BLOCK_SIZE - 1) // BLOCK_SIZE
    cdef double charge = 0.2 * nodes[impacts.count].impacts_before / wanted  # a typical final λ
    cdef size_t _, blocks = 0
    for _ in range(<size_t>MOST_TRIES):
        blocks = shortest_path(impacts, nodes, charge)
        surplus = blocks / wanted
        if 1 / BLOCKS_TOLERANCE <= surplus <= BLOCKS_TOLERANCE:
            break
        charge *= surplus ** 0.7  # damped, or it would overshoot
    return blocks


cdef size_t shortest_path(const Impacts *impacts, Node *nodes, double charge) noexcept nogil:
    cdef Window windows[CEILINGS]
    cdef size_t i, first, blocks = 0
    cdef double ceiling
    for i in range(impacts.count + 1):
        nodes[i].distance = INFINITY if i else 0
    for i in range(<size_t>CEILINGS):
        windows[i] = Window(0, 0)
    for first in range(impacts.count):
        ceiling = charge
        for i in range(<size_t>CEILINGS):
            ceiling *= CEILING_GROWTH
            slide(windows + i, impacts, nodes, first, charge, ceiling)
    i = impacts.count
    while i:
        i, blocks = nodes[i].previous, blocks + 1
    return blocks


cdef inline void slide(Window *window, const Impacts *impacts, Node *nodes, size_t first,
                       double charge, double ceiling) noexcept nogil:
    """Starts the window at `first` and grows it to the ceiling, relaxing each edge on the way."""
    cdef size_t end = max(window.end, first + 1), peak = window.peak
    cdef double cost
    if peak < first:
        peak = first
        while nodes[peak].next_higher < end:
            peak = nodes[peak].next_higher
    while True:
        cost = charge + (end - first) * <double>impacts.values[peak] - (
            nodes[end].impacts_before - nodes[first].impacts_before)
        if nodes[first].distance + cost < nodes[end].distance:
            nodes[end].distance, nodes[end].previous = nodes[first].distance + cost, first
        if end == impacts.count or cost >= ceiling:
            break
        if impacts.values[end] > impacts.values[peak]:
            peak = end
        end += 1
    window[0] = Window(end, peak)


cdef void follow_path(Blocks *blocks, const Impacts *impacts, const Node *nodes,
                      size_t count) noexcept nogil:
    """Appends the path's `count` blocks."""
    cdef Block *added = blocks.items + blocks.count
    cdef size_t i, last = impacts.count
    while last:
        add_block(blocks, impacts, nodes[last].previous, last, slot_at(impacts, last))
        last = nodes[last].previous
    for i in range(count // 2):  # the path was read from its end
        added[i], added[count - 1 - i] = added[count - 1 - i], added[i]
