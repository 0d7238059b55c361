"""Makes each hit's snippet, from the first of its fields that shows why it matched."""

cimport cython
from libc.stdint cimport UINT32_MAX, uint8_t

from asc_core.byte_search cimport WORD
from asc_core.deadlines cimport check_deadline
from asc_core.search.highlighting.excerpts cimport excerpt
from asc_core.search.highlighting.lexicon cimport ANALYSED, LITERAL, SUFFIX, Lexicon
from asc_core.search.highlighting.passages cimport Window, is_better, spans_within
from asc_core.search.highlighting.rarities cimport Rarities
from asc_core.search.highlighting.scanner cimport Scanner
from asc_core.search.highlighting.targets cimport Targets, targets_of
from asc_core.search.highlighting.text cimport Text
from asc_core.search.hits cimport Hits
from asc_core.search.terms cimport WeightedTerm
from asc_core.storage.fields cimport Columns, locate_columns
from asc_core.storage.strings cimport String

from asc_contract import limits
from asc_contract.answer import Snippet
from asc_contract.errors import InvalidQueryError
from asc_core.analysis.metadata_texts import texts_in
from asc_core.search.highlighting.lexicon import lexicon_for
from asc_core.storage.term_names import field_and_term

WORD_START_MARKS = "\u0120\u2581"  # of BPE and SentencePiece
SUFFIX_MARK = "##"  # of WordPiece

cdef tuple STORED = ("text", "title", "metadata")
cdef bytes PADDING = bytes(WORD)  # for `hash_of`
cdef enum:
    TEXT, TITLE, METADATA  # in STORED
    NO_FIELD = -1


@cython.final
cdef class Highlighter:
    """For some shards of one generation. Threads may share it. It sets up on its first use."""

    cdef object manifest, shards
    cdef Lexicon lexicon
    cdef Rarities rarities
    cdef list vector_fields
    cdef list in_metadata  # the search fields of text that are kept there, as (number, name)
    cdef Py_ssize_t text_field, title_field  # the search fields that hold those, or NO_FIELD
    cdef bint has_rarities, has_only_vectors

    def __init__(self, manifest, list shards):
        self.manifest, self.shards = manifest, shards

    cdef int set_up(self) except -1:
        schema = self.manifest.schema
        fields = [(number, schema.fields[number]) for number in schema.text_fields]
        by_source = {field.source: number for number, field in fields}
        self.text_field = by_source.get("text", by_source.get("title and text", NO_FIELD))
        self.title_field = by_source.get("title", by_source.get("title and text", NO_FIELD))
        self.in_metadata = [(n, field.name) for n, field in fields if field.source == "metadata"]
        self.vector_fields = [n for n, field in enumerate(schema.fields) if field.kind != "text"]
        self.has_only_vectors = not fields
        # After static pruning a part may lack a term of its texts, and so not know its frequency.
        self.has_rarities = not schema.pruning
        self.rarities = Rarities(self.manifest, self.shards)
        # An index of vectors alone has an analysis only if their terms are words.
        has_literals = schema.kind == "hybrid" or not schema.analysis
        self.lexicon = lexicon_for(schema.analysis, has_literals)
        return 0

    def snippets(self, Hits hits, size_t length, double deadline):
        """Raises TimeoutError, and InvalidQueryError if they are too long together."""
        check_deadline(deadline)
        if self.lexicon is None:
            self.set_up()
        cdef Page page = Page.__new__(Page, self, hits, length, deadline)
        cdef size_t i, characters = 0, most = limits.MAX_ANSWER_CHARACTERS
        cdef list snippets = []
        for i in range(hits.count):
            snippets.append(snippet := page.snippet(i))
            characters += len(snippet.text)
            if characters > most:
                raise InvalidQueryError(f"the snippets exceed {most:,} characters")
        return snippets


@cython.final
@cython.no_gc
cdef class Page:
    """The snippets of one search, while they are made."""

    cdef Highlighter highlighter
    cdef Hits hits
    cdef size_t length
    cdef Scanner scanner
    cdef Columns located  # a value is decoded only when it is needed, and one at a time
    cdef Py_ssize_t read_already[3]  # where the hits' own columns have each of STORED; or -1
    cdef dict scored, targets  # by search field
    cdef list of_vectors  # as `targets_of` takes terms

    def __cinit__(self, Highlighter highlighter, Hits hits, size_t length, double deadline):
        self.highlighter, self.hits, self.length = highlighter, hits, length
        self.scanner = Scanner.__new__(Scanner, highlighter.lexicon, highlighter.rarities, deadline)
        names = STORED if highlighter.in_metadata else STORED[:METADATA]
        self.located = locate_columns(hits.documents.fields, hits.keys, hits.count, names, deadline)
        cdef tuple read = () if hits.columns is None else hits.columns.names
        for number, name in enumerate(STORED):
            self.read_already[number] = read.index(name) if name in read else -1
        self.scored, self.targets, self.of_vectors = {}, {}, []
        self.sort_terms()

    cdef int sort_terms(self) except -1:
        cdef const WeightedTerm *term
        cdef size_t i
        analyser = self.highlighter.lexicon.literal_analyser
        for i in range(self.hits.plan.terms.count, 0, -1):  # from the heaviest
            term = self.hits.plan.terms.terms + i - 1
            field, name = field_and_term(term.name.text[:term.name.length])
            if field not in self.highlighter.vector_fields:
                self.scored.setdefault(field, []).append((name.encode(), ANALYSED, term.weight))
            elif analyser is None:
                self.of_vectors.append((name.encode(), ANALYSED, term.weight))
            else:
                self.of_vectors += literals_of(name, term.weight, analyser)
        return 0

    cdef Targets targets_in(self, Py_ssize_t field):
        """A vector may have been made from any of the texts, so its terms are marked in all."""
        cdef Targets targets = self.targets.get(field)
        if targets is None:
            has_clauses = field != NO_FIELD or self.highlighter.has_only_vectors
            targets = self.targets[field] = targets_of(
                self.highlighter.lexicon, self.scored.get(field, []) + self.of_vectors,
                self.hits.plan.clauses if has_clauses else None,
                field if self.highlighter.has_rarities else NO_FIELD)
        return targets

    cdef Text stored(self, size_t name, size_t i) except *:
        """It lives until the next is read."""
        cdef String value
        if self.read_already[name] < 0:
            value = self.located.read_one(name, i)
        else:
            value = self.hits.columns.value(self.read_already[name], i)
        return Text(<const uint8_t *>value.text, value.length)

    cdef object snippet(self, size_t i):
        """If a phrase is required, a field with other matches is shown only if no field has one."""
        cdef Scanner scanner = self.scanner
        scanner.part = self.hits.keys[i] >> 32
        cdef list title_matches = self.title_matches(i)
        cdef Text text = self.stored(TEXT, i)
        cdef bint has_text = text.size
        scanner.scan(text, self.targets_in(self.highlighter.text_field), self.length)
        shown = self.shown(text, "text", title_matches)
        if scanner.is_telling:
            return shown
        text = self.stored(TITLE, i)
        scanner.scan(text, self.targets_in(self.highlighter.title_field), self.length)
        if scanner.is_telling:
            return self.shown(text, "title", title_matches)
        if not shown.matches and (scanner.passages.best.count or (text.size and not has_text)):
            shown = self.shown(text, "title", title_matches)
        if self.highlighter.in_metadata:
            return self.from_metadata(i, shown, title_matches)
        return shown

    cdef object from_metadata(self, size_t i, fallback, list title_matches):
        """Each item of a list is a text of its own."""
        cdef Scanner scanner = self.scanner
        cdef Text text
        cdef Window best
        cdef bint is_telling
        cdef bytes padded
        metadata = self.located.read_metadata(METADATA, i)
        for field, name in self.highlighter.in_metadata:
            items, best, is_telling = list(texts_in(metadata, name)), Window(0, 0, 0, 0), False
            shown = None
            for number, item in enumerate(items):
                padded = item.encode() + PADDING
                text = Text(padded, len(padded) - WORD)
                scanner.scan(text, self.targets_in(field), self.length)
                is_telling |= scanner.is_telling
                if is_better(&scanner.passages.best, &best):
                    best = scanner.passages.best
                    shown = self.shown(text, name, title_matches, number > 0,
                                       number < len(items) - 1)
            if is_telling:
                return shown
            if shown is not None and not fallback.matches:
                fallback = shown
        return fallback

    cdef list title_matches(self, size_t i):
        if self.read_already[TITLE] < 0:
            return []
        # With no limit on a passage's length, every match is kept.
        self.scanner.scan(self.stored(TITLE, i), self.targets_in(self.highlighter.title_field),
                          UINT32_MAX // 4)
        return spans_within(&self.scanner.passages.recent, 0, UINT32_MAX)

    cdef object shown(self, Text text, str field, list title_matches, bint follows_item=False,
                      bint precedes_item=False):
        """The snippet of the text that was scanned last."""
        passage, matches, cut_before, cut_after = excerpt(text, self.scanner.passages)
        return Snippet(passage, matches, field, cut_before or follows_item,
                       cut_after or precedes_item, title_matches)


cdef list literals_of(str term, double weight, analyser):
    """What a term of a vector looks like in a text, in the form that `targets_of` takes."""
    cdef int kind = SUFFIX if term.startswith(SUFFIX_MARK) else LITERAL
    cdef list words = analyser.terms(term.lstrip(WORD_START_MARKS))
    if len(words) > 1 and term.isascii():  # no one word equals it
        return []
    return [(word.encode(), kind, weight) for word in words]
