"""The quick way through ordinary text: words to which no rule applies but case and stemming."""

from asc_core.analysis.boundaries import MAX_WORD_CHARACTERS

cdef Py_ssize_t LONGEST = MAX_WORD_CHARACTERS


def ordinary_words(list chunks, fold, frozenset stop_words, bint keeps_apostrophes):
    """For each chunk, its one word after `fold`, or None if the chunk needs the full rules."""
    return [ordinary_word(chunk, fold, stop_words, keeps_apostrophes) for chunk in chunks]


cdef object ordinary_word(str chunk, fold, frozenset stop_words, bint keeps_apostrophes):
    cdef Py_ssize_t i, start = 0, end = len(chunk), capitals = 0, digits = 0
    cdef Py_UCS4 character
    # A dot before a word (.NET) and a sign after one (C++) have rules of their own.
    while start < end and is_punctuation(chunk[start]) and chunk[start] != ".":
        start += 1
    while start < end and is_punctuation(chunk[end - 1]) and chunk[end - 1] not in "+#":
        end -= 1
    if not 0 < end - start <= LONGEST:
        return None
    for i in range(start, end):
        character = chunk[i]
        if is_capital(character):
            capitals += 1
        elif is_digit(character):
            digits += 1
        elif character == "'":
            # The last character is no apostrophe, so this one has another character after it.
            if not (keeps_apostrophes and is_small(chunk[i + 1])):
                return None
        elif not is_small(character):
            return None
    if 0 < digits < end - start:
        return None
    if capitals == 0 and digits == 0:
        return chunk[start:end]
    word = fold(chunk[start:end])
    if capitals == end - start:
        return None if word in stop_words else word
    return word if capitals == is_capital(chunk[start]) else None


cdef inline bint is_capital(Py_UCS4 character) noexcept:
    return "A" <= character <= "Z"


cdef inline bint is_small(Py_UCS4 character) noexcept:
    return "a" <= character <= "z"


cdef inline bint is_digit(Py_UCS4 character) noexcept:
    return "0" <= character <= "9"


cdef inline bint is_punctuation(Py_UCS4 character) noexcept:
    return character < 128 and not (
        is_small(character) or is_capital(character) or is_digit(character))
