"""Makes a `Word` of a word's text, which is indexed both whole and by its parts."""

from asc_core.analysis.boundaries cimport MAX_WORD_CHARACTERS
from asc_core.analysis.characters cimport DIGIT, Span, after_run, character_at, is_at
from asc_core.analysis.language cimport scored_term
from asc_core.analysis.parts cimport WHOLE, Division, Layer, Part, closed_up, divide
from asc_core.analysis.words cimport LONGEST_SPAN, is_marked, new_word

from asc_core.analysis.words import STOP_MARK


cdef Word word_of(str text, Language language):
    cdef Division division
    if text[0] == ".":
        return with_leading_dot(word_of(text[1:], language))
    divide(text, &division)
    return compound(&division, language) if division.finest else undivided(language.terms(text))


cdef Word scores_of(str text, Language language):
    """As `word_of`, but only the terms, the width and whether it is a stop word are certain."""
    cdef Division division
    if text[0] == ".":
        return word_of(text, language)
    divide(text, &division)
    return scoring(&division, None, language)


cdef list spans_of(str text, Word word):
    """Where in a word's text each of its tokens is.

    A span takes in the parts that it touches: a reader sees getInvoiceTotal as one thing.
    """
    cdef Division division
    cdef Py_ssize_t dot = text[0] == "."
    cdef str bare = text[dot:]
    divide(bare, &division)
    cdef const Layer *finest = division.layers + division.finest
    cdef Span part, whole = division.parts[WHOLE].text
    cdef list starts = [], ends = []  # by position
    cdef Py_ssize_t position, start
    for position in range(finest.count):
        part = division.parts[finest.parts[position]].text
        start = dot + (part.data - whole.data) // whole.width
        starts.append(starts[position - 1] if position and ends[position - 1] == start else start)
        ends.append(start + part.length)
    for position in range(finest.count - 1, 0, -1):
        if starts[position - 1] == starts[position]:
            ends[position - 1] = ends[position]
    return [(0 if term.startswith(".") else starts[first], ends[end - 1])
            for term, first, end in word.tokens]


cdef Word undivided(tuple terms):
    cdef str term = terms[0], scored = scored_term(terms)
    if len(terms) == 1:
        return new_word(((term, 0, 1),), 1, not is_marked(term), terms, (terms,), is_marked(term))
    return new_word(((term, 0, 1), (terms[1], 0, 1)), 1, not is_marked(term), (scored,),
                    ((term,),), is_marked(scored))


cdef Word compound(Division *division, Language language):
    cdef list terms_of = []  # by part; None for one that covers too many positions to be indexed
    cdef const Layer *pieces = division.layers + division.pieces
    cdef const Part *part
    cdef int i, length = 0
    for i in range(division.part_count):
        part = division.parts + i
        terms_of.append(
            language.terms(closed_up(part.text)) if part.end - part.start <= LONGEST_SPAN else None)
    for i in range(pieces.count):
        length += not is_marked(terms_of[pieces.parts[i]][0])
    cdef Word word = scoring(division, terms_of, language)
    word.tokens, word.length = tokens_of(division, terms_of), length
    word.spellings = spellings_of(division, terms_of)
    return word


cdef Word scoring(Division *division, list terms_of, Language language):
    """A word that has only what a query scores. `terms_of` is None if the parts have none yet."""
    cdef short numbers[2 * MAX_WORD_CHARACTERS]  # no part is listed twice
    cdef list terms = [], stop_terms = []
    cdef int i
    for i in range(list_scored_parts(division, numbers)):
        if terms_of is None:
            term = scored_term(language.terms(closed_up(division.parts[numbers[i]].text)))
        else:
            term = scored_term(terms_of[numbers[i]])
        (stop_terms if is_marked(term) else terms).append(term)
    return new_word((), division.parts[WHOLE].end, 0, tuple(terms or stop_terms), (), not terms)


cdef tuple tokens_of(Division *division, list terms_of):
    """By start, and then from the finest part to the coarsest."""
    cdef const Layer *finest = division.layers + division.finest
    cdef list tokens = []
    cdef int position, number
    for position in range(finest.count):
        number = finest.parts[position]
        while division.parts[number].start == position and terms_of[number] is not None:
            for term in <tuple>terms_of[number]:
                tokens.append((term, position, division.parts[number].end))
            if number == WHOLE:
                break
            number = division.parts[number].parent
    return tuple(tokens)


cdef tuple spellings_of(Division *division, list terms_of):
    """One for each layer whose parts are all indexed, from the finest."""
    cdef list spelling, spellings = []
    cdef const Layer *layer
    cdef int depth, i
    for depth in range(division.finest, -1, -1):
        layer, spelling = division.layers + depth, []
        for i in range(layer.count):
            terms = terms_of[layer.parts[i]]
            if terms is None:  # so a part of each coarser layer is not indexed either
                return tuple(spellings)
            spelling.append((<tuple>terms)[0])
        spellings.append(tuple(spelling))
    return tuple(spellings)


cdef int list_scored_parts(Division *division, short *numbers) noexcept:
    """A query scores the pieces as they were typed, and documents hold the other spellings.

    It adds the whole of node.js, and the parts of a piece where they mean something alone.
    Returns how many parts it has listed.
    """
    cdef const Layer *pieces = division.layers + division.pieces
    cdef const short *finest = division.layers[division.finest].parts
    cdef const Part *piece
    cdef int i, position, count = pieces.count
    cdef bint all_tell
    for i in range(pieces.count):
        numbers[i] = pieces.parts[i]
        piece = division.parts + pieces.parts[i]
        if piece.end - piece.start > 1:
            all_tell = has_telling_parts(division, piece)
            for position in range(piece.start, piece.end):
                if all_tell or is_year_or_version(division.parts[finest[position]].text):
                    numbers[count], count = finest[position], count + 1
    if pieces.count > 1 and division.parts[WHOLE].end <= LONGEST_SPAN:
        if is_name_in_code(division.parts[WHOLE].text):
            numbers[count], count = WHOLE, count + 1
    return count


cdef bint has_telling_parts(Division *division, const Part *piece) noexcept:
    """Those of InvoiceTotal, RTX4090 and iPhone15 are telling. Those of p53 and CD34 are not."""
    cdef Py_ssize_t longest_word = 0
    cdef bint has_short_number = False
    cdef int position
    cdef Span text
    for position in range(piece.start, piece.end):
        text = division.parts[division.layers[division.finest].parts[position]].text
        if is_at(text, 0, DIGIT):
            has_short_number |= text.length < 3
        elif text.length < 2:
            return False
        else:
            longest_word = max(longest_word, text.length)
    return longest_word > 3 or (longest_word > 0 and not has_short_number)


cdef bint is_year_or_version(Span text) noexcept:
    cdef Py_ssize_t at = after_run(text, 0, DIGIT)
    cdef Py_UCS4 first = character_at(text, 0), second = character_at(text, 1)
    if at == text.length:
        return at == 4 and (first == "1" and second == "9" or first == "2" and second == "0")
    while character_at(text, at) == ".":
        at = after_run(text, at + 1, DIGIT)
    return at == text.length


cdef bint is_name_in_code(Span text) noexcept:
    """Whether it is letters that only dots and underscores join."""
    cdef Py_ssize_t at
    cdef Py_UCS4 character
    for at in range(text.length):
        character = character_at(text, at)
        if not (character in "._" or character.isalnum() and not character.isdecimal()):
            return False
    return True


cdef Word with_leading_dot(Word word):
    """Adds a term with the dot, so that a query for .NET prefers it to net."""
    if word.width > LONGEST_SPAN or word.is_stop_word:
        return word
    term = "." + word.spellings[len(word.spellings) - 1][0].removesuffix(STOP_MARK)
    tokens = ((term, 0, word.width), *word.tokens)
    return new_word(tokens, word.width, word.length, (*word.terms, term), word.spellings, False)
