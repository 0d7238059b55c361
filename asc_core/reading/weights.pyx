"""The one check of a sparse vector's terms and weights, for documents and queries alike."""

from cpython cimport array
from cpython.unicode cimport PyUnicode_AsUTF8AndSize

import array
from reprlib import repr as brief

import numpy as np

from asc_contract import limits

cdef double MIN_WEIGHT = limits.MIN_WEIGHT, MAX_WEIGHT = limits.MAX_WEIGHT
cdef Py_ssize_t MAX_TERM_BYTES = limits.MAX_TERM_BYTES


cdef bint is_weight(double value) noexcept:
    return value == 0 or MIN_WEIGHT <= value <= MAX_WEIGHT


cdef float checked_weight(term, weight) except -1:
    """Raises ValueError, to which the caller adds the record or query at fault."""
    cdef Py_ssize_t size
    cdef double value
    if not isinstance(term, str):
        raise ValueError(f"term {brief(term)} is not a string")
    PyUnicode_AsUTF8AndSize(term, &size)
    if size > MAX_TERM_BYTES:
        raise ValueError(f"term {brief(term)} is longer than {MAX_TERM_BYTES} bytes")
    try:
        value = weight
    except (TypeError, OverflowError):
        value = -1
    if not is_weight(value):
        raise ValueError(f"term {brief(term)} has weight {brief(weight)}; a weight must be 0 "
                         f"or a number from {MIN_WEIGHT:g} to {MAX_WEIGHT:g}")
    return <float>value


def pack_vector(dict vector):
    """Returns the terms whose weight is not zero, each ended by TERM_END, and float32 weights."""
    cdef array.array terms = array.array("B"), weights = array.array("f")
    cdef Py_ssize_t size, count = 0
    cdef const char *name
    array.resize(weights, len(vector))
    for term, weight in vector.items():
        weights.data.as_floats[count] = checked_weight(term, weight)
        if weights.data.as_floats[count]:
            name = PyUnicode_AsUTF8AndSize(term, &size)
            array.extend_buffer(terms, <char *>name, size + 1)
            terms.data.as_uchars[len(terms) - 1] = TERM_END  # over the string's own terminator
            count += 1
    return terms.tobytes(), weights[:count].tobytes()


def split_terms(bytes terms):
    cdef list names = terms.split(bytes([TERM_END]))
    names.pop()
    return names


def join_terms(names):
    return bytes([TERM_END]).join([*names, b""])


def term_ends(bytes terms):
    """The index of each TERM_END."""
    return np.flatnonzero(np.frombuffer(terms, np.uint8) == TERM_END)


def unpack_vector(bytes terms, bytes weights):
    names = split_terms(terms)
    return {name.decode(): weight for name, weight in zip(names, array.array("f", weights))}


def pack_rows(rows, list names):
    """Returns a function that gives a row as pack_vector would. `names` are the terms in UTF-8."""
    cdef list ended = [name + bytes([TERM_END]) for name in names]

    def pack(size_t row):
        start, end = rows.offsets[row], rows.offsets[row + 1]
        terms = [ended[column] for column in rows.columns[start:end].tolist()]
        return b"".join(terms), rows.weights[start:end].tobytes()

    return pack
