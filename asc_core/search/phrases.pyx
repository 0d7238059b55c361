"""Tests one document for a query's phrases, by its terms' positions.

A token can cover several positions, as "nodejs" covers those of "node" and "js", and a phrase can
have several spellings. So a match is a path through the phrase's graph. The test sweeps the field
from each occurrence of a first term, and notes for each node at which positions some path arrives.
"""

from libc.stdint cimport UINT32_MAX
from libc.string cimport memset

from asc_core.search.clauses cimport FINISH, START
from asc_core.search.rules cimport expires
from asc_core.storage.cursor cimport Cursor, start
from asc_core.storage.positions cimport open_occurrences, read_occurrence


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
    """Bit n of a node's `arrivals` says that a path reaches it n positions after `position`."""
    cdef const Edge *edges = phrases.edges + phrase.first_edge
    cdef size_t i, count = phrase.end_edge - phrase.first_edge
    cdef uint32_t *arrivals = phrases.arrivals
    cdef uint32_t next_start, pending, position = 0
    cdef Reader *reader
    memset(arrivals, 0, phrase.nodes * sizeof(uint32_t))
    for i in range(count):
        phrases.readers[i].is_open = False
    while position != UINT32_MAX and not expires(rules, count):
        next_start, pending = UINT32_MAX, 0
        for i in range(count):
            if edges[i].source != START and not arrivals[edges[i].source] & 1:
                continue
            reader = phrases.readers + i
            if not reader.is_open:  # only now, as most documents never get to a later word
                open_reader(reader, phrases.postings + edges[i].term * phrases.width + field,
                            &phrases.positions, slot)
            while not reader.is_spent and reader.occurrences.position <= position:
                if reader.occurrences.position == position:
                    if edges[i].target == FINISH:
                        return True
                    arrivals[edges[i].target] |= 1 << reader.occurrences.span
                reader.is_spent = not read_occurrence(&reader.occurrences)
            if edges[i].source == START and not reader.is_spent:
                next_start = min(next_start, reader.occurrences.position)
        for i in range(phrase.nodes):
            arrivals[i] >>= 1
            pending |= arrivals[i]
        position = position + 1 if pending else next_start
    return False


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
