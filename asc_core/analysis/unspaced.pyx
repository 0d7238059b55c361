"""Scripts that put no spaces between words are indexed as characters and pairs of them."""

from asc_core.analysis.words cimport Word, is_marked, new_word, single_word

import regex

# Korean has spaces, but joins particles to its words.
UNSPACED = (
    r"[[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{scx=Hangul}\p{Line_Break=SA}]"
    r"&&[\p{L}\p{Nl}]]"
)
CHARACTER = regex.compile(rf"{UNSPACED}\p{{M}}{{0,8}}", regex.V1)
UNSPACED_RUN = regex.compile(rf"((?:{CHARACTER.pattern})+)", regex.V1)


def bigram_words(str run, term_of):
    """One word for each character: the bigram that it starts, or at the end the character alone.

    The last word scores nothing. It is there so that a run of n characters takes n positions.
    """
    cdef list characters = CHARACTER.findall(run)
    cdef str pair, last = term_of(characters[len(characters) - 1])
    cdef Py_ssize_t at
    cdef Word word = single_word(last, is_marked(last))
    if len(characters) == 1:
        yield word
        return
    for at in range(len(characters) - 1):
        pair = term_of(characters[at] + characters[at + 1])
        word = single_word(pair, is_marked(pair))
        word.tokens = ((term_of(characters[at]), 0, 1), word.tokens[0])
        yield word
    yield new_word(((last, 0, 1),), 1, 0, (), ((last,),), word.is_stop_word)


def bigram_sources(str run, term_of):
    """Each of `bigram_words` with its character, and its tokens' spans from that character on."""
    cdef list characters = CHARACTER.findall(run), sourced = []
    for word, character, following in zip(bigram_words(run, term_of), characters,
                                          [*characters[1:], ""]):
        spans = [(0, len(character)), (0, len(character + following))]
        sourced.append((word, character, spans[:len(word.tokens)]))
    return sourced
