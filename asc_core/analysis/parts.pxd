from asc_core.analysis.boundaries cimport MAX_WORD_CHARACTERS
from asc_core.analysis.characters cimport Span


cdef enum:
    MOST_LAYERS = 7  # the whole word, and one for each rule that `divide` applies
    WHOLE = 0  # the number of the part that is the whole word


cdef struct Part:
    Span text
    int start, end  # the positions that it covers
    int parent  # the number of the part that it was cut from


cdef struct Layer:
    # A whole word, divided in one way.
    int count
    short parts[MAX_WORD_CHARACTERS]  # their numbers


cdef struct Division:
    # The parts are a tree with at most one leaf for each character.
    int part_count
    Part parts[2 * MAX_WORD_CHARACTERS]
    # From the whole word to its finest parts, which take a position each.
    Layer layers[MOST_LAYERS]
    int finest
    int pieces  # the layer of the pieces, none of which covers more than LONGEST_SPAN positions


cdef int divide(str word, Division *division) except -1
cdef str closed_up(Span text)
