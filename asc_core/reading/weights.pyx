"""The one check of a sparse vector's terms and weights, for documents and queries alike."""

from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.unicode cimport PyUnicode_AsUTF8AndSize

from reprlib import repr as brief

from asc_core import limits

cdef double MIN_WEIGHT = limits.MIN_WEIGHT, MAX_WEIGHT = limits.MAX_WEIGHT
cdef Py_ssize_t MAX_TERM_BYTES = limits.MAX_TERM_BYTES


cdef float checked_weight(term, weight) except -1:
    """Raises ValueError, which the caller places in its record or query."""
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
    if value != 0 and not MIN_WEIGHT <= value <= MAX_WEIGHT:
        raise ValueError(f"term {brief(term)} has weight {brief(weight)}; a weight must be 0 "
                         f"or a number from {MIN_WEIGHT:g} to {MAX_WEIGHT:g}")
    return <float>value


def pack_vector(dict vector):
    """Returns the terms whose weight is not zero, and those weights as float32."""
    cdef list terms = []
    cdef bytes packed = PyBytes_FromStringAndSize(NULL, len(vector) * sizeof(float))
    cdef float *weights = <float *><char *>packed
    cdef float value
    for term, weight in vector.items():
        value = checked_weight(term, weight)
        if value:
            weights[len(terms)] = value
            terms.append(term if type(term) is str else str(term))
    return terms, packed[:len(terms) * sizeof(float)]
