"""Turns a value into a key: bytes that sort as values do, so a comparison is a range of keys.

A key is a letter for the kind of value, and then the value. It depends on nothing else, so equal
values have equal keys in every part and shard.
"""

from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.unicode cimport PyUnicode_AsUTF8AndSize, PyUnicode_DecodeUTF8
from libc.math cimport INFINITY, fabs, floor, nextafter
from libc.stdint cimport int64_t, uint8_t

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from hashlib import blake2b

from asc_contract.limits import MAX_FILTER_DEPTH, MAX_ORDERED_BYTES

SEPARATOR = b"\xff"  # between a path and a kind, in a column's name; no UTF-8 has this byte
BOOLEAN, EMBEDDING, LIST, NUMBER, OBJECT, STRING, TIME, NONE = b"b e l n o s t z".split()
SCALAR_KINDS = BOOLEAN, NUMBER, STRING, TIME  # in the order of their keys
KIND_NAMES = {
    BOOLEAN: "booleans",
    EMBEDDING: "embeddings",
    LIST: "lists",
    NUMBER: "numbers",
    OBJECT: "objects",
    STRING: "strings",
    TIME: "ISO dates",
    NONE: "nulls",
}

cdef enum:
    # A longer list with floats in it counts as an embedding: a key per item would dwarf the index.
    LONGEST_FRACTIONS = 64
    DATE_LENGTH = 10
    WORD_BYTES = 8

cdef object ISO_TIME = re.compile(
    r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?(?:Z|[+-]\d\d(?::?\d\d)?)?)?", re.ASCII
)
cdef object EPOCH = datetime(1970, 1, 1, tzinfo=UTC), ZONELESS_EPOCH = datetime(1970, 1, 1)
cdef object MICROSECOND = timedelta(microseconds=1)
cdef object LARGEST_INTEGER = int(1e308) + 1  # larger ones sort with it, as floats soon run out
cdef char BOOLEAN_KIND = ord(BOOLEAN), NUMBER_KIND = ord(NUMBER), TIME_KIND = ord(TIME)
cdef uint64_t SIGN = 1ULL << 63
cdef int64_t EXACT_INTEGERS = 1LL << 53  # every integer up to this size is a float64
cdef size_t ORDERED_BYTES = MAX_ORDERED_BYTES


def value_key(value):
    key = bytearray()
    append_key(key, value, 0)
    return bytes(key)


def time_key(moment):
    key = bytearray()
    append_time(key, moment)
    return bytes(key)


cpdef microseconds(text):
    """Microseconds since 1970 of an ISO date or time, or None. A time with no zone is in UTC."""
    if not ISO_TIME.fullmatch(text):
        return None
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return None
    return (moment - (ZONELESS_EPOCH if moment.tzinfo is None else EPOCH)) // MICROSECOND


cdef object value_of(char kind, String value):
    """Reads a scalar's key back. None if the key has only a hash of the value."""
    cdef size_t start = WORD_BYTES if kind == NUMBER_KIND or kind == TIME_KIND else 0
    if not start <= value.length <= start + ORDERED_BYTES:
        return None
    if kind == BOOLEAN_KIND:
        return bool(value.length and value.text[0])
    if kind == TIME_KIND and value.length == start:
        return date_at(<int64_t>(head_of(value) ^ SIGN))
    if kind != NUMBER_KIND:
        return PyUnicode_DecodeUTF8(value.text + start, value.length - start, "replace")
    if value.length > start:
        return int.from_bytes(value.text[start:value.length], signed=True)
    cdef uint64_t bits = head_of(value)
    cdef double number
    bits = bits ^ SIGN if bits & SIGN else ~bits
    memcpy(&number, &bits, sizeof(number))
    return int(number) if number == floor(number) and fabs(number) <= 2.0 ** 64 else <object>number


cdef object date_at(moment):
    with suppress(OverflowError):  # only a damaged file has a moment outside the calendar
        return (ZONELESS_EPOCH + moment * MICROSECOND).date().isoformat()
    return None


cdef int append_key(bytearray keys, value, int depth) except -1:
    """`depth` counts the lists that the value lies in."""
    if isinstance(value, str):
        return append_string(keys, value, depth)
    if isinstance(value, bool):
        append_kind(keys, BOOLEAN)
        keys.append(value is True)
        return 0
    if isinstance(value, int):
        return append_integer(keys, value)
    if isinstance(value, float):
        return append_float(keys, value)
    if isinstance(value, list) and depth < MAX_FILTER_DEPTH:
        return append_list(keys, value, depth)
    return append_kind(keys, NONE if value is None else OBJECT)


cdef int append_string(bytearray keys, value, int depth) except -1:
    """A time has many spellings, so its key ends with the one that a facet will show.

    A date has only one. A list's hash leaves the spellings out, so that equal lists stay equal.
    """
    cdef Py_ssize_t size
    cdef const char *text = PyUnicode_AsUTF8AndSize(value, &size)
    if size >= DATE_LENGTH and text[4] == text[7] == b"-":  # spares most strings the pattern
        moment = microseconds(value)
        if moment is not None:
            append_time(keys, moment)
            return 0 if depth or size == DATE_LENGTH else append_shortened(keys, text, size)
    append_kind(keys, STRING)
    return append_shortened(keys, text, size)


cdef int append_time(bytearray keys, int64_t moment) except -1:
    return append_word(keys, TIME, <uint64_t>moment ^ SIGN)


cdef int append_float(bytearray keys, double number) except -1:
    cdef uint64_t bits
    number += 0.0  # turns -0.0 into 0.0
    memcpy(&bits, &number, sizeof(bits))
    return append_word(keys, NUMBER, ~bits if bits & SIGN else bits | SIGN)


cdef int append_integer(bytearray keys, number) except -1:
    """An integer that no float64 equals has the key of the float below it, and then its own bytes.

    The integers between two floats all have as many bytes, so they sort among themselves too.
    """
    cdef int overflow
    cdef int64_t small = PyLong_AsLongLongAndOverflow(number, &overflow)
    if not overflow and -EXACT_INTEGERS <= small <= EXACT_INTEGERS:
        return append_float(keys, small)
    bounded = max(-LARGEST_INTEGER, min(number, LARGEST_INTEGER))
    cdef double below = bounded
    if int(below) > bounded:
        below = nextafter(below, -INFINITY)
    append_float(keys, below)
    if int(below) == bounded:
        return 0
    cdef bytes exact = number.to_bytes(number.bit_length() // 8 + 1, signed=True)
    return append_shortened(keys, exact, len(exact))


cdef int append_list(bytearray keys, list items, int depth) except -1:
    if len(items) > LONGEST_FRACTIONS and any(type(each) is float for each in items):
        return append_kind(keys, EMBEDDING)
    cdef bytearray content = bytearray()
    cdef size_t start
    for item in items:
        content.append(0)  # room for the key's length
        start = len(content)
        append_key(content, item, depth + 1)
        content[start - 1] = len(content) - start
    append_kind(keys, LIST)
    return append_digest(keys, content)


cdef int append_shortened(bytearray keys, const char *text, size_t size) except -1:
    """Cuts a long string to a prefix, which orders it against short strings, and a hash."""
    append_bytes(keys, text, min(size, ORDERED_BYTES))
    return append_digest(keys, text[:size]) if size > ORDERED_BYTES else 0


cdef int append_digest(bytearray keys, content) except -1:
    cdef bytes digest = blake2b(content, digest_size=20).digest()
    return append_bytes(keys, <const char *>digest, len(digest))


cdef int append_kind(bytearray keys, bytes kind) except -1:
    return append_bytes(keys, <const char *>kind, 1)


cdef int append_word(bytearray keys, bytes kind, uint64_t word) except -1:
    cdef uint8_t key[9]
    cdef size_t i
    key[0] = kind[0]
    for i in range(sizeof(word)):
        key[1 + i] = <uint8_t>(word >> 56 - 8 * i)
    return append_bytes(keys, key, sizeof(key))
