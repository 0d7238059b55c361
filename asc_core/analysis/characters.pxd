from libc.stdint cimport uint16_t


cdef extern from "Python.h":
    bint is_ascii "PyUnicode_IS_ASCII"(object text)
    int PyUnicode_KIND(object text)
    void *PyUnicode_DATA(object text)
    Py_UCS4 PyUnicode_READ(int width, const void *data, Py_ssize_t at)
    str PyUnicode_FromKindAndData(int width, const void *data, Py_ssize_t length)

ctypedef uint16_t Kinds

cdef enum:
    # characters.pyx defines each of these.
    LETTER = 1 << 0
    SMALL = 1 << 1
    CAPITAL = 1 << 2
    NUMBER = 1 << 3
    DIGIT = 1 << 4
    MARK = 1 << 5
    JOINER = 1 << 6
    SPACE = 1 << 7
    NOT_ASCII = 1 << 8
    UNSPACED = 1 << 9
    HEBREW = 1 << 10
    INVISIBLE = 1 << 11
    STANDS_APART = 1 << 12
    RETYPED = 1 << 13
    ACCENTED = 1 << 14
    KNOWN = 1 << 15

    CODE_POINTS = 0x110000


cdef struct Span:
    # Some characters of a string, which must outlive it. Their kinds are in KINDS.
    const char *data
    int width  # of a character, in bytes
    Py_ssize_t length
    Kinds kinds  # those of the whole string


cdef Kinds KINDS[CODE_POINTS]

cdef Kinds learn(Py_UCS4 character) except 0


cdef inline Kinds kinds_in(str text) except 0:
    cdef Kinds kinds = KNOWN
    cdef Py_UCS4 character
    for character in text:
        kinds |= KINDS[<size_t>character] or learn(character)
    return kinds


cdef inline Span span_of(str text) except *:
    return Span(<const char *>PyUnicode_DATA(text), PyUnicode_KIND(text), len(text), kinds_in(text))


cdef inline Span between(Span span, Py_ssize_t first, Py_ssize_t end) noexcept:
    return Span(span.data + first * span.width, span.width, end - first, span.kinds)


cdef inline str text_of(Span span):
    return PyUnicode_FromKindAndData(span.width, span.data, span.length)


cdef inline Py_UCS4 character_at(Span span, Py_ssize_t at) noexcept:
    """Before and after the span are null characters, which are of no kind."""
    return PyUnicode_READ(span.width, span.data, at) if <size_t>at < <size_t>span.length else 0


cdef inline bint is_at(Span span, Py_ssize_t at, Kinds kinds) noexcept:
    """Whether the character there is of any of these kinds."""
    return KINDS[<size_t>character_at(span, at)] & kinds != 0


cdef inline bint is_between_digits(Span span, Py_ssize_t first, Py_ssize_t end) noexcept:
    return is_at(span, first - 1, DIGIT) and is_at(span, end, DIGIT)


cdef inline Py_ssize_t after_run(Span span, Py_ssize_t at, Kinds kinds) noexcept:
    while is_at(span, at, kinds):
        at += 1
    return at
