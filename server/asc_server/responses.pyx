"""Writes search.proto's responses as bytes, straight from the shard's memory.

Passing 1,000 hits through Python objects and messages would take longer than finding them.
"""

cimport cython
from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.math cimport INFINITY
from libc.stdint cimport uint8_t, uint64_t
from libc.stdlib cimport free, realloc
from libc.string cimport memcpy

from asc_core.deadlines cimport check_deadline
from asc_core.search.hits cimport Hits
from asc_core.storage.fields cimport Columns
from asc_core.storage.strings cimport String, id_at

import msgspec

cdef enum:
    VARINT = 0
    FIXED64 = 1
    SIZED = 2
    LONGEST_PREFIX = 11  # a tag and a 64-bit varint
    PIECE_BYTES = 1 << 20  # a piece of this size takes a few milliseconds to write

cdef enum:
    # Tags: each field's number in search.proto, combined with its wire type.
    REPLIES = 1 << 3 | SIZED
    REPLY_ID = 1 << 3 | VARINT
    RESPONSES = 1 << 3 | SIZED
    IDS = 1 << 3 | SIZED
    SCORES = 2 << 3 | SIZED
    FIELDS = 3 << 3 | SIZED
    MISSED_BOUND = 4 << 3 | FIXED64
    CLUSTERS_SCORED = 5 << 3 | VARINT
    SEGMENTS_SCORED = 6 << 3 | VARINT
    DOCUMENTS_SCORED = 7 << 3 | VARINT
    EXPLANATION = 8 << 3 | SIZED
    GENERATION = 9 << 3 | VARINT
    COUNT = 10 << 3 | VARINT
    FACETS = 11 << 3 | SIZED
    SNIPPETS = 12 << 3 | SIZED
    GROUPS = 13 << 3 | SIZED
    SHARD = 14 << 3 | VARINT  # these two are the same in every response that has them
    SHARD_COUNT = 15 << 3 | VARINT
    GET_FIELDS = 2 << 3 | SIZED
    GET_GENERATION = 3 << 3 | VARINT
    NEXT_ID = 4 << 3 | SIZED
    VECTORS = 5 << 3 | SIZED
    NAME = 1 << 3 | SIZED
    VALUES = 2 << 3 | SIZED
    TERMS = 1 << 3 | SIZED
    UNMATCHED = 2 << 3 | SIZED
    SHARES = 3 << 3 | SIZED
    TERM_FIELDS = 4 << 3 | SIZED
    WEIGHTS = 2 << 3 | SIZED
    FACET_COUNTS = 2 << 3 | SIZED
    SNIPPET_TEXT = 1 << 3 | SIZED
    MATCH = 2 << 3 | VARINT  # a parser takes a repeated number whether it is packed or not
    SNIPPET_FIELD = 3 << 3 | SIZED
    CUT_BEFORE = 4 << 3 | VARINT
    CUT_AFTER = 5 << 3 | VARINT
    TITLE_MATCH = 6 << 3 | VARINT


def encode_reply(uint64_t id_, uint8_t field, Encoded outcome):
    """A StreamResponse of one Reply, as bytes. Joining several gives one with all their replies."""
    cdef Encoded reply = new_message(INFINITY), message = new_message(INFINITY)
    reply.add_integer(REPLY_ID, id_)
    reply.add_message(field << 3 | SIZED, outcome)
    message.add_message(REPLIES, reply)
    return message.__bytes__()


def encode_response(Hits hits, uint64_t generation, double deadline):
    """A SearchResponse. Raises TimeoutError."""
    cdef Encoded message = new_message(deadline)
    cdef size_t i
    cdef String id_
    for i in range(hits.count):
        id_ = id_at(hits.documents.ids, hits.keys, i, hits.count)
        message.add_bytes(IDS, id_.text, id_.length)
    message.add_bytes(SCORES, <const char *>hits.score_array, hits.count * sizeof(float))
    if hits.columns is not None:
        add_fields(message, FIELDS, hits.columns)
    message.add_double(MISSED_BOUND, hits.bound())
    message.add_integer(CLUSTERS_SCORED, hits.clusters_scored)
    message.add_integer(SEGMENTS_SCORED, hits.segments_scored)
    message.add_integer(DOCUMENTS_SCORED, hits.documents_scored)
    if hits.explanation is not None:
        message.add_message(EXPLANATION, encode_explanation(hits.explanation, deadline))
    message.add_integer(GENERATION, generation)
    add_page(message, hits)
    return message


def encode_batch(list responses):
    """A SearchBatchResponse."""
    cdef Encoded response, message = new_message(INFINITY)
    for response in responses:
        message.add_message(RESPONSES, response)
    return message


def encode_documents(list ids, Columns fields, uint64_t generation, double deadline):
    """A GetResponse. Raises TimeoutError."""
    cdef Encoded message = new_message(deadline)
    message.add_texts(IDS, ids)
    add_fields(message, GET_FIELDS, fields)
    message.add_integer(GET_GENERATION, generation)
    return message


def encode_page(page, uint64_t generation, double deadline):
    """A ScanResponse, whose first fields are those of a GetResponse. Raises TimeoutError."""
    cdef Encoded message = encode_documents(page.ids, page.columns, generation, deadline)
    cdef bytes vectors
    if page.next_id is not None:
        message.add_texts(NEXT_ID, (page.next_id,))
    for vectors in map(msgspec.json.encode, page.vectors):
        message.add_bytes(VECTORS, vectors, len(vectors))
    return message


def add_shard(Encoded response, uint64_t shard, uint64_t shard_count):
    """Says which shard a whole response covers: that of a search, a batch, a get or a scan."""
    response.deadline = INFINITY  # the work is done, so these few bytes must not time it out
    response.add_integer(SHARD, shard)
    response.add_integer(SHARD_COUNT, shard_count)


def encode_message(response):
    """Any response that has been made as a protobuf message."""
    cdef Encoded message = new_message(INFINITY)
    cdef bytes content = response.SerializeToString()
    message.append(<const char *>content, len(content))
    return message


cdef int add_fields(Encoded message, uint8_t tag, Columns columns) except -1:
    cdef Encoded field
    cdef String value
    cdef size_t column, i
    for column, name in enumerate(columns.names):
        field = new_message(message.deadline)
        field.add_texts(NAME, (name,))
        for i in range(columns.count):
            value = columns.value(column, i)
            field.add_bytes(VALUES, value.text, value.length)
        message.add_message(tag, field)
    return 0


cdef int add_page(Encoded message, Hits hits) except -1:
    """Adds whichever of the count, facets, snippets and groups were asked for."""
    cdef bytes group
    if hits.plan.wants_count:
        message.add_integer(COUNT, hits.matches)
    if hits.facets is not None:
        for field, facet in hits.facets.items():
            message.add_message(FACETS, encode_facet(field, facet, message.deadline))
    if hits.snippets is not None:
        for snippet in hits.snippets:
            message.add_message(SNIPPETS, encode_snippet(snippet, message.deadline))
    if hits.plan.groups is not None:
        for group in hits.group_names():
            message.add_bytes(GROUPS, group, len(group))
    return 0


cdef Encoded encode_facet(str field, facet, double deadline):
    cdef Encoded message = new_message(deadline)
    cdef bytes counts = msgspec.json.encode(list(facet.items()))
    message.add_texts(NAME, (field,))
    message.add_bytes(FACET_COUNTS, counts, len(counts))
    return message


cdef Encoded encode_snippet(snippet, double deadline):
    cdef Encoded message = new_message(deadline)
    message.add_texts(SNIPPET_TEXT, (snippet.text,))
    message.add_pairs(MATCH, snippet.matches)
    message.add_texts(SNIPPET_FIELD, (snippet.field,))
    message.add_integer(CUT_BEFORE, snippet.cut_before)
    message.add_integer(CUT_AFTER, snippet.cut_after)
    message.add_pairs(TITLE_MATCH, snippet.title_matches)
    return message


cdef Encoded encode_explanation(explanation, double deadline):
    cdef Encoded vector, message = new_message(deadline)
    cdef dict shares
    cdef double share
    message.add_texts(TERMS, explanation.terms)
    message.add_texts(UNMATCHED, explanation.unmatched)
    for shares in explanation.shares:
        vector = new_message(deadline)
        vector.add_texts(TERMS, shares)
        vector.add_integer(WEIGHTS, len(shares) * sizeof(share))
        for share in shares.values():
            vector.append(&share, sizeof(share))
        message.add_message(SHARES, vector)
    message.add_texts(TERM_FIELDS, explanation.fields)
    return message


cdef inline Encoded new_message(double deadline):
    cdef Encoded message = Encoded.__new__(Encoded)
    message.deadline = deadline
    return message


@cython.final
@cython.no_gc
cdef class Encoded:
    """A long message is kept in pieces, to nest it cheaply and check the deadline between them."""

    cdef list pieces  # the finished pieces, as bytes; None until there is one
    cdef size_t pieces_size
    cdef uint8_t *data  # the piece being written
    cdef size_t size, room
    cdef double deadline

    def __cinit__(self):
        self.reserve(512)

    def __dealloc__(self):
        free(self.data)

    def __len__(self):
        return self.length()

    def __bytes__(self):
        last = self.data[:self.size]
        # Other threads can run during a long join, as it releases the GIL.
        return last if self.pieces is None else b"".join([*self.pieces, last])

    cdef inline size_t length(self) noexcept:
        return self.pieces_size + self.size

    cdef int end_piece(self) except -1:
        check_deadline(self.deadline)
        if self.pieces is None:
            self.pieces = []
        self.pieces.append(self.data[:self.size])
        self.pieces_size, self.size = self.length(), 0
        return 0

    cdef int add_message(self, uint8_t tag, Encoded inner) except -1:
        self.add_integer(tag, inner.length())
        if inner.pieces is not None:
            self.end_piece()
            self.pieces += inner.pieces
            self.pieces_size += inner.pieces_size
        return self.append(inner.data, inner.size)

    cdef int add_texts(self, uint8_t tag, texts) except -1:
        cdef const char *content
        cdef Py_ssize_t length
        for text in texts:
            content = PyUnicode_AsUTF8AndSize(text, &length)
            self.add_bytes(tag, content, length)
        return 0

    cdef int add_pairs(self, uint8_t tag, list pairs) except -1:
        for first, second in pairs:
            self.add_integer(tag, first)
            self.add_integer(tag, second)
        return 0

    cdef inline int reserve(self, size_t more) except -1:
        return self.make_room(more) if self.size + more > self.room else 0

    cdef int make_room(self, size_t more) except -1:
        cdef void *grown
        if self.size >= PIECE_BYTES:
            self.end_piece()
        if self.size + more > self.room:
            grown = realloc(self.data, 2 * (self.size + more))
            if grown == NULL:
                raise MemoryError
            self.data, self.room = <uint8_t *>grown, 2 * (self.size + more)
        return 0

    cdef inline int add_integer(self, uint8_t tag, uint64_t value) except -1:
        self.reserve(LONGEST_PREFIX)
        cdef uint8_t *at = self.data + self.size
        at[0] = tag
        while value >= 0x80:
            at += 1
            at[0] = value & 0x7f | 0x80
            value >>= 7
        at[1] = value
        self.size = at + 2 - self.data
        return 0

    cdef inline int add_bytes(self, uint8_t tag, const char *content, size_t length) except -1:
        self.add_integer(tag, length)
        return self.append(content, length)

    cdef inline int add_double(self, uint8_t tag, double value) except -1:
        self.append(&tag, sizeof(tag))
        return self.append(&value, sizeof(value))

    cdef inline int append(self, const void *content, size_t length) except -1:
        self.reserve(length)
        if length:  # an empty list of scores has no address
            memcpy(self.data + self.size, content, length)
        self.size += length
        return 0
