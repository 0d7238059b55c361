"""The bound pass: B(segment), the sum of each term's weight times its maximum there.

A stored maximum is a 4-bit code, so a term's share of a bound comes from a 16-entry lookup table.
"""

cimport cython
from libc.math cimport ceil
from libc.stdint cimport UINT8_MAX, UINT16_MAX
from libc.string cimport memset

from asc_core.search.allowed cimport allows_any
from asc_core.search.buffer cimport fixed
from asc_core.search.collector cimport MARGIN
from asc_core.search.rules cimport expires
from asc_core.simd.dispatch cimport chosen_kernels
from asc_core.simd.kernels cimport ROW_STEP, WINDOW, prefetch
from asc_core.storage.postings cimport CODES, TOP_CODE, Codes, Postings, round_up

# Reading more rows than this at once would overflow the CPU's prefetch queue.
cdef size_t ROWS_AT_ONCE = 16
# If more than this fraction of octets is open, skipping closed ones later beats zeroing them now.
cdef double MOSTLY_OPEN = 0.9
# The work per term that a window counts for in `expires`. It is low, as the kernels are vectorised.
cdef size_t WORK_PER_WINDOW = 32


@cython.final
cdef class Bounds:
    def __init__(self, Part part):
        self.part = part
        self.kernels = chosen_kernels()
        self.buffers = []
        self.shares_buffer, self.lists_buffer = Buffer(), Buffer()
        self.rows_buffer, self.row_luts_buffer = Buffer(), Buffer()
        self.segments = <uint16_t *>fixed(self.buffers,
                                          round_up(part.segments, ROW_STEP) * sizeof(uint16_t))
        self.clusters = <uint16_t *>fixed(self.buffers, part.clusters * sizeof(uint16_t))

    cdef int reserve(self, size_t terms) except -1 nogil:
        self.shares = <uint16_t *>self.shares_buffer.reserve(terms * CODES * sizeof(uint16_t))
        self.rows = <const uint8_t **>self.rows_buffer.reserve(terms * sizeof(void *))
        self.row_luts = <uint8_t *>self.row_luts_buffer.reserve(terms * CODES)
        self.lists = <ListCursor *>self.lists_buffer.reserve(terms * sizeof(ListCursor))
        return 0

    cdef void compute(self, QueryTerms terms, const Allowed *allowed, Rules *rules) noexcept nogil:
        """Goes a window at a time, so that the sums stay in the first-level cache.

        The bounds are unusable if the search expires meanwhile.
        """
        cdef size_t run = self.part.segments_per_cluster, window, ready, done = 0
        self.share_out(terms)
        for window in range(round_up(self.part.segments, WINDOW) // WINDOW):
            if expires(rules, terms.count * WORK_PER_WINDOW):
                return
            self.add_window(window)
            if allowed.open_octets < allowed.octets * MOSTLY_OPEN:
                self.close_segments(window, allowed)
            ready = min((window + 1) * WINDOW, self.part.segments) // run
            self.kernels.run_maxima(self.segments + done * run, run, ready - done,
                                    self.clusters + done)
            done = ready
        self.kernels.run_maxima(self.clusters, self.part.clusters, 1, &self.highest)

    cdef void share_out(self, QueryTerms terms) noexcept nogil:
        """Sets `unit` and `shares`."""
        self.choose_unit(terms)
        self.fill_shares(terms)

    cdef void choose_unit(self, QueryTerms terms) noexcept nogil:
        """Picks the smallest unit at which a row's shares fit 8 bits and any bound fits 16."""
        cdef double total = 0, top_row = 0, top
        cdef size_t i
        for i in range(terms.count):
            top = top_share(terms.postings + i)
            total += top
            if terms.postings[i].segments.row != NULL:
                top_row = max(top_row, top)
        self.unit = MARGIN * max(top_row / UINT8_MAX, total / (UINT16_MAX - terms.count))

    cdef void fill_shares(self, QueryTerms terms) noexcept nogil:
        cdef const Codes *codes
        cdef uint16_t *shares
        cdef double step
        cdef size_t i
        cdef int code
        self.row_count = self.list_count = 0
        for i in range(terms.count):
            step = top_share(terms.postings + i) / (self.unit * TOP_CODE)
            shares = self.shares + CODES * i
            shares[0] = 0
            for code in range(1, CODES):
                shares[code] = <int>(step * code) + 1
            codes = &terms.postings[i].segments
            if codes.row != NULL:
                for code in range(CODES):
                    self.row_luts[CODES * self.row_count + code] = <uint8_t>shares[code]
                self.rows[self.row_count] = codes.row
                self.row_count += 1
            else:
                self.lists[self.list_count] = ListCursor(
                    codes.pieces, codes.pieces + codes.piece_count, codes.items, shares)
                self.list_count += 1

    cdef void add_window(self, size_t window) noexcept nogil:
        cdef size_t i, first = window * WINDOW
        cdef size_t count = round_up(min(self.part.segments - first, <size_t>WINDOW), ROW_STEP)
        cdef uint16_t *sums = self.segments + first
        memset(sums, 0, count * sizeof(uint16_t))
        for i in range(self.list_count):
            add_piece(sums, self.lists + i, window)
        i = 0
        while i < self.row_count:
            self.kernels.add_rows(sums, self.rows + i, self.row_luts + CODES * i,
                                  min(self.row_count - i, ROWS_AT_ONCE), first, count)
            i += ROWS_AT_ONCE

    cdef void close_segments(self, size_t window, const Allowed *allowed) noexcept nogil:
        """Zeroes the bounds of the window's segments that have no allowed document."""
        cdef size_t i, end = min((window + 1) * WINDOW, self.part.segments)
        cdef size_t octets = self.part.octets_per_segment
        cdef const uint8_t *masks = allowed.masks
        cdef uint16_t *bounds = self.segments
        if octets == 1:  # a separate loop, so that the compiler can vectorise it
            for i in range(window * WINDOW, end):
                bounds[i] &= -<uint16_t>(masks[i] != 0)
        else:
            for i in range(window * WINDOW, end):
                bounds[i] *= allows_any(allowed, i * octets, (i + 1) * octets)

    cdef double cluster_mean(self, size_t cluster) noexcept nogil:
        """AvgSBound, in units."""
        cdef size_t i, run = self.part.segments_per_cluster, total = 0
        for i in range(cluster * run, (cluster + 1) * run):
            total += self.segments[i]
        return <double>total / run

    cdef void drop_cluster(self, size_t cluster) noexcept nogil:
        """Zeroes the cluster's bounds, so that no band holds it."""
        cdef size_t run = self.part.segments_per_cluster
        memset(self.segments + cluster * run, 0, run * sizeof(uint16_t))
        self.clusters[cluster] = 0

    cdef uint16_t cut(self, size_t segments, uint16_t least, uint16_t most) noexcept nogil:
        """Returns a cut-off from `least` to `most` that about `segments` segments reach."""
        # For a small band, the clusters' maxima are a good proxy and are quicker to count.
        cdef size_t clusters = (segments + 1) // 2
        if 2 * clusters < self.part.clusters:
            return bisect(self.kernels, self.clusters, self.part.clusters, clusters, least, most)
        return bisect(self.kernels, self.segments, self.part.segments, segments, least, most)


cdef uint32_t least_units(double score, double unit) noexcept nogil:
    """The fewest units, at least 1, that reach `score`; UINT16_MAX + 1 if no 16-bit bound can."""
    return <uint32_t>min(max(ceil(score / unit), 1), UINT16_MAX + 1.0)


cdef uint16_t bisect(const Kernels *kernels, const uint16_t *values, size_t count, size_t wanted,
                     uint16_t least, uint16_t most) noexcept nogil:
    """Finds a cut-off in [least, most] that `wanted` values reach, or a few more; else `least`."""
    cdef size_t reaching, enough = wanted + wanted // 4  # a band need not be exact
    cdef uint16_t middle
    if kernels.count_at_least(values, count, least) <= enough:
        return least
    while least < most:
        middle = most - (most - least) // 2
        reaching = kernels.count_at_least(values, count, middle)
        if reaching < wanted:
            most = middle - 1
        elif reaching > enough:
            least = middle
        else:
            return middle
    return least


cdef inline double top_share(const Postings *postings) noexcept nogil:
    return MARGIN * postings.bound_stretch * postings.weights.query_weight * postings.top


cdef inline void add_item(uint16_t *sums, const uint16_t *shares, size_t item) noexcept nogil:
    sums[item >> 4] += shares[item & 15]


cdef inline void add_piece(uint16_t *sums, ListCursor *cursor, size_t window) noexcept nogil:
    if cursor.piece == cursor.end or cursor.piece.window != window:
        return
    cdef const uint16_t *items = cursor.items
    cdef const uint16_t *shares = cursor.shares
    cdef size_t i, length = cursor.piece.length
    # Prefetch the next piece, which is about as long, so that it loads while this window's rows are
    # added. A cache line holds 32 items.
    for i in range(0, length + 32, 32):
        prefetch(items + length + i)
    for i in range(0, length - length % 4, 4):  # unrolled, as the loop itself is much of the cost
        add_item(sums, shares, items[i])
        add_item(sums, shares, items[i + 1])
        add_item(sums, shares, items[i + 2])
        add_item(sums, shares, items[i + 3])
    for i in range(length - length % 4, length):
        add_item(sums, shares, items[i])
    cursor.items += length
    cursor.piece += 1
