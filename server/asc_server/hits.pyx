"""A SearchResponse's ids and scores in protobuf's encoding, straight from the shard's memory.

Passing 1,000 hits through Python objects would take longer than finding them.
"""

from cpython cimport array
from libc.stdint cimport uint8_t
from libc.string cimport memcpy

from asc_core.search.answer cimport Answer
from asc_core.storage.ids cimport Id, id_at

import array

cdef enum:
    # The fields' numbers in search.proto, over the wire type of bytes with a length.
    IDS_TAG = 1 << 3 | 2
    SCORES_TAG = 2 << 3 | 2
    LONGEST_PREFIX = 11  # a tag and a 64-bit varint


def encode_hits(Answer answer):
    cdef array.array out = array.array("B")
    cdef const char *scores = answer.packed_scores
    cdef size_t i, used = 0
    cdef Id id_
    for i in range(answer.count):
        id_ = id_at(&answer.part.ids, answer.rank_array(), i, answer.count)
        used = append_field(out, used, IDS_TAG, id_.text, id_.length)
    used = append_field(out, used, SCORES_TAG, scores, len(answer.packed_scores))
    return out.data.as_chars[:used]


cdef inline size_t append_field(array.array out, size_t used, uint8_t tag, const char *content,
                                size_t length) except 0:
    cdef size_t rest = length
    if used + LONGEST_PREFIX + length > <size_t>len(out):
        array.resize(out, 2 * (used + LONGEST_PREFIX + length))
    cdef uint8_t *at = out.data.as_uchars + used + 1
    out.data.as_uchars[used] = tag
    while rest >= 0x80:
        at[0] = rest & 0x7f | 0x80
        at += 1
        rest >>= 7
    at[0] = rest
    memcpy(at + 1, content, length)
    return at + 1 + length - out.data.as_uchars
