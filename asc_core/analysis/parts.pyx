"""Divides a word into parts, first where its bonds are loosest.

"U.S.-based" divides into the pieces U.S and based, and then U.S into the parts U and S. Pieces are
what a reader would count as words. They never depend on letter case, as parts can.
"""

from asc_core.analysis.characters cimport (
    CAPITAL, DIGIT, JOINER, LETTER, NOT_ASCII, SMALL, PyUnicode_FromKindAndData, after_run, between,
    character_at, is_at, is_between_digits, span_of, text_of,
)
from asc_core.analysis.words cimport LONGEST_SPAN

import re

_LETTER = r"[^\W\d_]"
cdef object is_abbreviation = re.compile(  # U.S, AT&T, S&P500
    rf"(?:{_LETTER}(?:\.{_LETTER}){{1,7}}|{_LETTER}{{1,3}}&{_LETTER}{{1,3}})[0-9]*(?:'[sS])?"
).fullmatch

cdef enum:
    MOST_RUNS = 4  # FY2018Q3 has four runs of letters or digits. More are a code or a formula.
    FEWEST_HEXADECIMAL_DIGITS = 4


cdef struct Cut:
    # What lies between two parts, which may be nothing.
    Py_ssize_t first, end

# A rule lists where it cuts a text, and returns the number of cuts.
ctypedef int (*Rule)(Span text, Cut *cuts) except -1


cdef int divide(str word, Division *division) except -1:
    """The word has at most MAX_WORD_CHARACTERS, and must outlive the division."""
    cdef Span text = span_of(word)
    division.parts[WHOLE].text, division.parts[WHOLE].parent = text, WHOLE
    division.part_count = division.layers[0].count = 1
    division.layers[0].parts[0], division.finest = WHOLE, 0
    if text.kinds & JOINER:
        split(division, at_hyphens)
        split(division, at_line_breaks)
        split(division, at_dots_between_words)
    division.pieces = division.finest
    if text.kinds & DIGIT:
        split(division, at_numbers)
    if text.kinds & JOINER:
        split(division, at_dots)  # only abbreviations still have any
    cdef int part_count = division.part_count, finest = division.finest
    if text.kinds & CAPITAL and may_change_case(text):
        split(division, at_changes_of_case)
    give_positions(division)
    if has_wide_piece(division):  # no other rule makes so many parts
        division.part_count, division.finest = part_count, finest
        give_positions(division)
    return 0


cdef str closed_up(Span text):
    """The text as it would be written without joiners: node.js becomes nodejs."""
    cdef Py_UCS4 kept[MAX_WORD_CHARACTERS]
    cdef Py_ssize_t i, end, at = 0, count = 0
    cdef bint stays
    while at < text.length:
        end = at
        while character_at(text, end) in "-_.\n":
            end += 1
        # Between two digits a joiner stays, or 1-2 would be 12.
        stays = end == at or is_between_digits(text, at, end)
        end = max(end, at + 1)
        for i in range(at, end):
            kept[count] = character_at(text, i)
            count += stays and kept[count] != "\n"
        at = end
    return PyUnicode_FromKindAndData(sizeof(Py_UCS4), kept, count)


cdef inline int split(Division *division, Rule rule) except -1:
    """Adds a layer, if the rule cuts any of the finest parts."""
    cdef Layer *coarser = division.layers + division.finest
    cdef Layer *finer = coarser + 1
    cdef Cut cuts[MAX_WORD_CHARACTERS]
    cdef int i, j, number, count
    cdef Span text
    cdef Part *part
    finer.count = 0
    for i in range(coarser.count):
        number = coarser.parts[i]
        text = division.parts[number].text
        count = rule(text, cuts)
        if count == 0:
            append(finer, number)
            continue
        cuts[count].first = text.length
        for j in range(count + 1):
            part = division.parts + division.part_count
            part.text = between(text, cuts[j - 1].end if j else 0, cuts[j].first)
            part.parent = number
            append(finer, division.part_count)
            division.part_count += 1
    division.finest += finer.count > coarser.count
    return 0


cdef inline void append(Layer *layer, int number) noexcept:
    layer.parts[layer.count] = number
    layer.count += 1


cdef void give_positions(Division *division) noexcept:
    cdef const Layer *finest = division.layers + division.finest
    cdef int number, position
    cdef Part *part
    for number in range(division.part_count):
        division.parts[number].end = 0
    for position in range(finest.count):
        part = division.parts + finest.parts[position]
        while part.end <= position:  # up to the whole word, which is its own parent
            if part.end == 0:
                part.start = position
            part.end = position + 1
            part = division.parts + part.parent


cdef bint has_wide_piece(const Division *division) noexcept:
    cdef const Layer *pieces = division.layers + division.pieces
    cdef const Part *piece
    cdef int i
    for i in range(pieces.count):
        piece = division.parts + pieces.parts[i]
        if piece.end - piece.start > LONGEST_SPAN:
            return True
    return False


cdef int at_hyphens(Span text, Cut *cuts) except -1:
    """And at underscores and commas, but not at a hyphen that ends a line."""
    cdef Py_ssize_t at
    cdef Py_UCS4 character
    cdef int count = 0
    for at in range(text.length):
        character = character_at(text, at)
        if character == "_" and character_at(text, at - 1) == "_":
            cuts[count - 1].end += 1
        elif character in "_,":
            count = add(cuts, count, at, at + 1)
        elif character == "-" and character_at(text, at + 1) != "\n":
            count = add(cuts, count, at - (character_at(text, at - 1) == "."), at + 1)
    return count


cdef int at_line_breaks(Span text, Cut *cuts) except -1:
    cdef Py_ssize_t at
    cdef int count = 0
    for at in range(text.length):
        if character_at(text, at) == "-":  # only those that end a line are left
            count = add(cuts, count, at - (character_at(text, at - 1) == "."), at + 2)
    return count


cdef int at_dots(Span text, Cut *cuts) except -1:
    """And at ampersands, but not inside a number."""
    cdef Py_ssize_t at
    cdef Py_UCS4 character
    cdef int count = 0
    for at in range(text.length):
        character = character_at(text, at)
        if character == "&" or character == "." and not is_between_digits(text, at, at + 1):
            count = add(cuts, count, at, at + 1)
    return count


cdef int at_dots_between_words(Span text, Cut *cuts) except -1:
    cdef int count = at_dots(text, cuts)
    # Most names in code are too long before their first dot for the pattern to be worth a try.
    if count and (cuts[0].first == 1 or character_at(text, cuts[0].first) == "&"):
        return 0 if is_abbreviation(text_of(text)) else count
    return count


cdef int at_numbers(Span text, Cut *cuts) except -1:
    cdef Py_ssize_t at = 0
    cdef int count = 0
    while at < text.length:
        if at:
            count = add(cuts, count, at, at)
        if is_at(text, at, DIGIT):
            at = end_of_number(text, at)
        else:
            while at < text.length and not is_at(text, at, DIGIT):
                at += 1
    cdef int runs = count + 1
    return 0 if runs > MOST_RUNS or (runs > 2 and is_hexadecimal(text)) else count


cdef Py_ssize_t end_of_number(Span text, Py_ssize_t at) noexcept:
    """An ending stays with its number, as in 19th, 1990s and p53's."""
    at = after_run(text, at, DIGIT)
    while character_at(text, at) == "." and is_at(text, at + 1, DIGIT):
        at = after_run(text, at + 1, DIGIT)
    cdef Py_UCS4 first = in_lower_case(text, at), second = in_lower_case(text, at + 1)
    cdef bint is_plural = at + 1 == text.length and first == "s"
    cdef bint is_ordinal = at + 2 == text.length and (
        first == "s" and second == "t" or first in "nr" and second == "d"
        or first == "t" and second == "h")
    return text.length if is_plural or is_ordinal or first == "'" else at


cdef bint is_hexadecimal(Span text) noexcept:
    cdef bint has_prefix = character_at(text, 0) == "0" and in_lower_case(text, 1) == "x"
    cdef Py_ssize_t at, first = 2 * has_prefix
    for at in range(first, text.length):
        if not (is_at(text, at, DIGIT) or "a" <= in_lower_case(text, at) <= "f"):
            return False
    return text.length - first >= FEWEST_HEXADECIMAL_DIGITS


cdef inline Py_UCS4 in_lower_case(Span text, Py_ssize_t at) noexcept:
    """Only ASCII letters change."""
    cdef Py_UCS4 character = character_at(text, at)
    return <unsigned>character | 0x20 if "A" <= character <= "Z" else <unsigned>character


cdef int at_changes_of_case(Span text, Cut *cuts) except -1:
    """One letter alone makes no part, so iPhone, mRNA and URLs stay whole."""
    cdef Py_ssize_t at
    cdef int count = 0
    for at in range(2, text.length):
        if is_at(text, at, CAPITAL) and is_at(text, at - 2, LETTER) and (
                is_at(text, at - 1, SMALL) and is_at(text, at + 1, LETTER)  # getTotal
                or is_at(text, at - 1, CAPITAL) and is_at(text, at + 1, SMALL)
                and is_at(text, at + 2, SMALL)):  # HTTPServer
            count = add(cuts, count, at, at)
    return count if count and may_change_case(text) else 0


cdef bint may_change_case(Span span) except -1:
    """Some letters are too new for Python to know their case, and so could not be folded."""
    if not span.kinds & NOT_ASCII:
        return True
    cdef str text = text_of(span)
    return not (text[1:].islower() or text.isupper()) and text != text.lower()


cdef inline int add(Cut *cuts, int count, Py_ssize_t first, Py_ssize_t end) noexcept:
    cuts[count] = Cut(first, end)
    return count + 1
