"""Remembers what the analyser made of each chunk, for all the queries of all an index's shards.

Threads share a lexicon under the GIL. An entry is one `bytes` object, which never changes, so a
thread that holds one is safe from another that replaces it.
"""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.string cimport memcmp, memcpy, memset

from asc_core.analysis.words cimport Word
from asc_core.byte_search cimport WORD
from asc_core.search.buffer cimport fixed
from asc_core.search.highlighting.text cimport after_characters, characters_between, hash_of

from functools import lru_cache

from asc_contract.schema import Analysis
from asc_core.analysis import Analyser
from asc_core.analysis.places import placed_words
from asc_core.analysis.stemmers import ADDED_LETTERS

LITERAL_ANALYSIS = Analysis("words", "none", (), revision=2)
LEXICONS_KEPT = 4

cdef enum:
    # A chunk's hash picks a set, which holds the WAYS entries that it has had most use for. A word
    # takes about 100 bytes, so a full lexicon has 15 MB, and at the very most 70.
    SETS = 1 << 15
    WAYS = 4
    LARGEST_ENTRY = 480


@lru_cache(LEXICONS_KEPT)
def lexicon_for(analysis, bint has_literals):
    return Lexicon(analysis, has_literals)


@cython.final
cdef class Lexicon:
    def __init__(self, analysis, bint has_literals):
        """`analysis` is None for an index of vectors whose terms are not analysed words."""
        self.analyser = Analyser(analysis) if analysis else None
        self.literal_analyser = Analyser(LITERAL_ANALYSIS) if has_literals else None
        analysis = analysis or LITERAL_ANALYSIS
        self.chunker = Chunker(analysis)
        # The first revision of `words` can start a word amid letters, 15 after an apostrophe.
        if (analysis.tokeniser, analysis.revision) != ("words", 1):
            self.added_letters = ADDED_LETTERS.get(analysis.stemmer)
        self.entries, self.owners = [None] * (SETS * WAYS), []
        self.hashes = <uint32_t *>fixed(self.owners, SETS * WAYS * sizeof(uint32_t))

    cdef bytes entry(self, Text text, const Chunk *chunk):
        cdef const uint8_t *key = text.data + chunk.first
        cdef size_t size = chunk.last - chunk.first, before = chunk.start - chunk.first
        cdef size_t own = chunk.end - chunk.start
        cdef uint32_t hash_ = hash_of(key, size, own) or 1  # an empty way has 0
        cdef size_t way, first = hash_ % SETS * WAYS
        cdef const Entry *entry
        cdef bytes found
        for way in range(first, first + WAYS):
            if self.hashes[way] != hash_:
                continue
            found = <bytes>self.entries[way]
            entry = <const Entry *>PyBytes_AS_STRING(found)
            if (entry.size == size and entry.before == before and entry.own == own
                    and memcmp(tokens_of(entry) + entry.token_count, key, size) == 0):
                if way > first:  # it moves up, away from the last way, which new entries take
                    self.entries[way] = self.entries[way - 1]
                    self.hashes[way] = self.hashes[way - 1]
                    self.entries[way - 1], self.hashes[way - 1] = found, hash_
                return found
        found = self.analyse(text, chunk)
        if len(found) <= LARGEST_ENTRY:
            way = first
            while way < first + WAYS - 1 and self.hashes[way]:
                way += 1
            self.entries[way], self.hashes[way] = found, hash_
        return found

    cdef bytes analyse(self, Text text, const Chunk *chunk):
        cdef bytes key = text.data[chunk.first:chunk.last]
        cdef str seen = key.decode()
        cdef size_t start = characters_between(text, chunk.first, chunk.start)
        cdef size_t end = start + characters_between(text, chunk.start, chunk.end)
        cdef list tokens = []
        cdef list words = placed_words(self.analyser or self.literal_analyser, seen)
        if chunk.is_unfinished:
            end = start_of_last_words(words, start, end)
        cdef Entry entry = Entry(
            0, 0, chunk.start - chunk.first, chunk.end - chunk.start, len(key),
            after_characters(text, chunk.start, end - start) - chunk.start)
        entry.width = add_tokens(words, start, end, ANALYSED if self.analyser else LITERAL, tokens)
        if self.analyser and self.literal_analyser:
            add_tokens(placed_words(self.literal_analyser, seen), start, end, LITERAL, tokens)
        return packed(entry, tokens, key)


cdef size_t start_of_last_words(list words, size_t start, size_t end) except? 0:
    """Where to go on from in an unfinished chunk, whose last quarter may have broken words."""
    cdef size_t most = end - (end - start) // 4
    starts = [spans[0][0] for _, spans in words]
    return max([at for at in starts if start < at <= most], default=most)


cdef size_t add_tokens(list words, size_t start, size_t end, int kind, list tokens) except? 0:
    """Adds those of the words that start between these characters, and returns their width."""
    cdef size_t position = 0
    cdef list spans
    cdef Word word
    for word, spans in words:
        if start <= <size_t>spans[0][0] < end:
            for (term, first, last), (left, right) in zip(word.tokens, spans):
                tokens.append((term.encode(), kind, position + first, last - first,
                               left - start, right - start))
            position += word.width
    return position


cdef bytes packed(Entry entry, list tokens, bytes key):
    cdef bytes term
    entry.token_count = len(tokens)
    cdef size_t at = sizeof(Entry) + len(tokens) * sizeof(Token)
    cdef size_t size = at + len(key) + WORD + sum([len(each[0]) for each in tokens])
    cdef bytes whole = PyBytes_FromStringAndSize(NULL, size)
    cdef uint8_t *data = <uint8_t *>PyBytes_AS_STRING(whole)
    cdef Token *token = <Token *>tokens_of(<Entry *>data)
    memset(data, 0, size)
    memcpy(data, &entry, sizeof(Entry))
    memcpy(data + at, <const char *>key, len(key))
    at += len(key)
    for term, token.kind, token.position, token.width, token.start, token.end in tokens:
        memcpy(data + at, <const char *>term, len(term))
        token.term_at, token.term_size = at, len(term)
        token.hash = hash_of(data + at, len(term), token.kind)
        at += len(term)
        token += 1
    return whole
