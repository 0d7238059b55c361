"""Finds the best window of a text's matches, holding only the recent ones.

A window starts at a match, and takes the following ones for as long as they fit. The best has the
most weight of distinct targets, then the most matches, and then comes first.
"""

cimport cython
from cpython.mem cimport PyMem_Free, PyMem_Realloc
from libc.string cimport memcpy, memmove

cdef enum:
    FEWEST_JUDGED = 2048  # matches at a time, which stay in the CPU's first cache


@cython.final
@cython.no_gc
cdef class Passages:
    def __dealloc__(self):
        PyMem_Free(self.recent.items)
        PyMem_Free(self.near_best.items)

    cdef void start(self, size_t length) noexcept:
        """Starts on another text."""
        self.length, self.most_recent = length, FEWEST_JUDGED
        self.recent.count = self.near_best.count = self.judged = 0
        self.best = Window(0, 0, 0, 0)

    cdef int add(self, size_t start, size_t end, Target *target) except -1:
        """Matches come nearly in order. Only a phrase comes late, after the words that it holds."""
        cdef size_t at = self.recent.count
        reserve(&self.recent, at + 1)
        cdef Match *items = self.recent.items
        end = min(end, start + self.length)
        while at and (items[at - 1].start > start
                      or items[at - 1].start == start and items[at - 1].end < end):
            items[at] = items[at - 1]
            at -= 1
        items[at] = Match(start, end, target)
        self.recent.count += 1
        self.judged = min(self.judged, start)
        return 0

    cdef int advance(self, size_t scanned) except -1:
        """Notes that the scan has reached this character, and now and then drops old matches."""
        cdef size_t dropped = 0
        if self.recent.count < self.most_recent or scanned <= 2 * self.length:
            return 0
        # A passage may reach one length beyond its window's start, and a phrase in it one more.
        self.judge(scanned - 2 * self.length)
        while (dropped < self.recent.count
               and self.recent.items[dropped].start + 2 * self.length < self.judged):
            dropped += 1
        self.recent.count -= dropped
        memmove(self.recent.items, self.recent.items + dropped, self.recent.count * sizeof(Match))
        self.most_recent = FEWEST_JUDGED + 2 * self.recent.count
        return 0

    cdef int judge(self, size_t until) except -1:
        """Judges the windows that start before this character."""
        cdef Match *items = self.recent.items
        cdef size_t i, first = 0, count = self.recent.count, best_first = count
        cdef Window window = Window(0, 0, 0, 0)
        while first < count and items[first].start < self.judged:
            first += 1
        cdef size_t end = first
        while first < count and items[first].start < until:
            window.start = items[first].start
            while end < count and items[end].end <= window.start + self.length:
                window.weight += items[end].target.weight * (items[end].target.count == 0)
                items[end].target.count += 1
                end += 1
            window.count = end - first
            if is_better(&window, &self.best):
                self.best, best_first = window, first
            items[first].target.count -= 1
            window.weight -= items[first].target.weight * (items[first].target.count == 0)
            first += 1
        for i in range(first, end):
            items[i].target.count = 0
        self.judged = until
        if best_first < count:
            for i in range(best_first, best_first + self.best.count):
                self.best.end = max(self.best.end, items[i].end)
            reserve(&self.near_best, count)
            memcpy(self.near_best.items, items, count * sizeof(Match))
            self.near_best.count = count
        return 0


cdef list spans_within(const Matches *matches, size_t start, size_t end):
    """What the matches cover between these characters, from `start`. Those that touch are one."""
    cdef list spans = []
    cdef size_t i, left = start, right = start
    for i in range(matches.count):
        if matches.items[i].start >= end:
            break
        if matches.items[i].start > right:
            if right > left:
                spans.append((left - start, right - start))
            left = matches.items[i].start
        right = max(right, min(matches.items[i].end, end))
    if right > left:
        spans.append((left - start, right - start))
    return spans


cdef inline int reserve(Matches *matches, size_t count) except -1:
    cdef void *moved
    if count > matches.room:
        moved = PyMem_Realloc(matches.items, (2 * count + 24) * sizeof(Match))
        if moved == NULL:
            raise MemoryError
        matches.items, matches.room = <Match *>moved, 2 * count + 24
    return 0
