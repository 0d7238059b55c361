"""Tests one document for a query's phrases, by its terms' positions.

A token can cover several positions, as "nodejs" covers those of "node" and "js", and a phrase can
have several spellings. So a match is a path through the phrase's graph. The test takes the field a
stretch at a time, and follows the edges in order. Each moves the paths that have reached its source
on to its target, wherever its term occurs.
"""

from libc.stdint cimport UINT32_MAX
from libc.string cimport memset

from asc_core.search.clauses cimport FINISH, START
from asc_core.search.rules cimport expires
from asc_core.storage.cursor cimport Cursor, start
from asc_core.storage.positions cimport SPAN_BITS, open_occurrences, read_occurrence

cdef enum:
    # The last bits of Arrivals are for the paths that a token carries into the next stretch.
    CARRIED = 1 << SPAN_BITS
    STRETCH = 64 * ARRIVAL_WORDS - CARRIED


cdef bint passes_phrases(Phrases *phrases, uint32_t slot, Rules *rules) noexcept nogil:
    """Whether the document has each required phrase and no excluded one. Not so after expiry."""
    cdef size_t i, field
    cdef bint is_found
    for i in range(phrases.count):
        is_found = False
        for field in range(phrases.width):
            is_found = is_found or has_phrase(phrases, phrases.items + i, field, slot, rules)
        if is_found == phrases.items[i].is_excluded or rules.has_expired:
            return False
    return True


cdef bint has_phrase(Phrases *phrases, const Phrase *phrase, size_t field, uint32_t slot,
                     Rules *rules) noexcept nogil:
    cdef const Edge *edges = phrases.edges + phrase.first_edge
    cdef size_t i, count = phrase.end_edge - phrase.first_edge
    cdef Arrivals *arrivals = phrases.arrivals
    cdef uint32_t next_start, first = 0
    cdef Reader *reader
    memset(arrivals, 0, phrase.nodes * sizeof(Arrivals))
    for i in range(count):
        phrases.readers[i].is_open = False
    while not expires(rules, 8 * count):
        next_start = UINT32_MAX
        memset(arrivals + START, 0xff, sizeof(Arrivals))
        for i in range(count):
            if is_reached(arrivals + edges[i].source):
                reader = phrases.readers + i
                if not reader.is_open:  # only now, as most documents never get to a later word
                    open_reader(reader, phrases.postings + edges[i].term * phrases.width + field,
                                &phrases.positions, slot)
                follow(reader, first, arrivals + edges[i].source, arrivals + edges[i].target)
                if edges[i].source == START and not reader.is_spent:
                    next_start = min(next_start, reader.occurrences.position)
        if is_reached(arrivals + FINISH):
            return True
        if carry_over(arrivals + FINISH + 1, phrase.nodes - FINISH - 1):
            first += STRETCH
        elif next_start == UINT32_MAX:
            break
        else:
            first = next_start
    return False


cdef inline bint is_reached(const Arrivals *arrivals) noexcept nogil:
    return (arrivals.bits[0] | arrivals.bits[1] | arrivals.bits[2] | arrivals.bits[3]) != 0


cdef inline void follow(Reader *reader, uint64_t first, const Arrivals *source,
                        Arrivals *target) noexcept nogil:
    """Reads the term's occurrences up to the end of the stretch that starts at `first`."""
    cdef Occurrences occurrences = reader.occurrences
    cdef bint is_spent = reader.is_spent
    cdef size_t at, end
    while not is_spent and occurrences.position < first + STRETCH:
        if occurrences.position >= first:
            at = occurrences.position - first
            end = at + occurrences.span
            target.bits[end // 64] |= (source.bits[at // 64] >> at % 64 & 1) << end % 64
        is_spent = not read_occurrence(&occurrences)
    reader.occurrences, reader.is_spent = occurrences, is_spent


cdef inline bint carry_over(Arrivals *arrivals, size_t nodes) noexcept nogil:
    """Moves on to the next stretch, and says whether any path reaches into it."""
    cdef uint64_t carried, any_carried = 0
    cdef size_t i
    for i in range(nodes):
        carried = arrivals[i].bits[ARRIVAL_WORDS - 1] >> 64 - CARRIED
        memset(arrivals + i, 0, sizeof(Arrivals))
        arrivals[i].bits[0] = carried
        any_carried |= carried
    return any_carried != 0


cdef inline void open_reader(Reader *reader, const Postings *postings, const Positions *positions,
                             uint32_t slot) noexcept nogil:
    """Moves to the term's first occurrence in the document, if it has one."""
    cdef Cursor cursor
    reader.is_open = reader.is_spent = True
    if postings.header == NULL:
        return
    start(&cursor, postings, slot)
    if cursor.slot == slot:
        open_occurrences(&reader.occurrences, positions, postings.header.number,
                         &postings.weights, cursor.posting)
        reader.is_spent = not read_occurrence(&reader.occurrences)
