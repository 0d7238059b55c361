"""Packs a vector straight from its JSON. A dict of its terms would take most of a build's time."""

cimport cython
from cpython cimport array
from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memcpy, memset

from asc_core.byte_search cimport (
    WORD, bytes_below, bytes_equal, every_byte, first_bytes, first_marked, mixed,
)
from asc_core.reading.weights cimport TERM_END, is_weight
from asc_core.simd.kernels cimport load64

import array

import msgspec

from asc_contract import limits

cdef enum:
    LEAST_PAIR_BYTES = 5  # "":0,
    MOST_DIGITS = 7  # float32 holds any such integer exactly

cdef size_t MAX_TERM_BYTES = limits.MAX_TERM_BYTES
cdef decode_term = msgspec.json.Decoder(str).decode
cdef decode_weights = msgspec.json.Decoder(list[float]).decode


@cython.final
cdef class JsonVectorPacker:
    cdef array.array json, terms, values, weights, hashes, table
    cdef size_t count, terms_size
    cdef bint has_only_counts  # whole numbers from 1 up, which are in `weights` already

    def __init__(self):
        self.json, self.terms, self.values = map(array.array, "BBB")
        self.weights, self.hashes, self.table = map(array.array, "fQQ")

    def pack(self, const uint8_t[::1] json):
        """Gives what `pack_vector` would. The JSON's syntax must be valid, but not its UTF-8.

        Returns None for anything but an object of distinct terms and valid weights. The caller then
        decodes it as usual, which also finds the words for an error.
        """
        cdef size_t size = json.shape[0]
        for room in (self.json, self.terms, self.values):
            array.resize_smart(room, size + WORD)
        for room in (self.weights, self.hashes):
            array.resize_smart(room, size // LEAST_PAIR_BYTES + 1)
        memcpy(self.json.data.as_uchars, &json[0], size)
        memset(self.json.data.as_uchars + size, 0, WORD)
        try:
            if not (json[0] == ord("{") and self.split() and self.are_terms_distinct()
                    and (self.has_only_counts or self.decode_values())):
                return None
        except (msgspec.DecodeError, UnicodeError):
            return None
        return (self.terms.data.as_chars[:self.terms_size],
                self.weights.data.as_chars[:self.count * sizeof(float)])

    cdef bint split(self) except -1:
        """Writes the keys, each ended by TERM_END, and the values as a JSON array.

        Returns False if there are none, a key is too long or a value is no number.
        """
        cdef const uint8_t *at = self.json.data.as_uchars
        cdef uint8_t *term = self.terms.data.as_uchars
        cdef uint8_t *value = self.values.data.as_uchars
        cdef size_t length, digits, whole, count = 0
        cdef bint has_only_counts = True
        while at[0] != ord("}"):
            at = skip_space(at + 1)
            if at[0] != ord('"'):
                return False
            length = copy_term(&at, term)
            self.hashes.data.as_ulonglongs[count] = hash_of(term, length)
            at, digits, whole = skip_space(skip_space(at) + 1), 0, 0
            while ord("0") <= at[digits] <= ord("9"):
                value[1 + digits], whole = at[digits], 10 * whole + at[digits] - ord("0")
                digits += 1
            if length > MAX_TERM_BYTES or not digits:
                return False
            has_only_counts &= whole != 0 and digits <= MOST_DIGITS
            self.weights.data.as_floats[count] = <int>whole
            term[length], value[0] = TERM_END, ord(",") if count else ord("[")
            at, term, value, count = at + digits, term + length + 1, value + 1 + digits, count + 1
            while at[0] != ord(",") and at[0] != ord("}"):
                value[0], has_only_counts = at[0], False
                value, at = value + 1, at + 1
        value[0] = ord("]")
        array.resize_smart(self.values, value + 1 - self.values.data.as_uchars)
        self.count, self.terms_size = count, term - self.terms.data.as_uchars
        self.has_only_counts = has_only_counts
        return True

    cdef bint are_terms_distinct(self) except -1:
        """Compares hashes alone. In a dict, the later of two equal keys would win."""
        cdef size_t cell, cells = 8 * self.count
        cdef uint64_t hash_
        array.resize_smart(self.table, cells + self.count)
        array.zero(self.table)
        for hash_ in (<uint64_t *>self.hashes.data.as_voidptr)[:self.count]:
            cell = (hash_ >> 32) * cells >> 32
            while self.table.data.as_ulonglongs[cell]:
                if self.table.data.as_ulonglongs[cell] == hash_ | 1:
                    return False
                cell += 1
            self.table.data.as_ulonglongs[cell] = hash_ | 1
        return True

    cdef bint decode_values(self) except -1:
        """Fills `weights`, less any zeros and their terms. Returns False if one is not valid."""
        cdef float *weights = self.weights.data.as_floats
        cdef size_t i = 0
        cdef bint has_zeros = False
        cdef double weight
        for weight in <list>decode_weights(self.values):
            if not is_weight(weight):
                return False
            weights[i], i, has_zeros = weight, i + 1, has_zeros or weight == 0
        if has_zeros:
            self.drop_zeros()
        return True

    cdef void drop_zeros(self) noexcept:
        cdef float *weights = self.weights.data.as_floats
        cdef uint8_t *terms = self.terms.data.as_uchars
        cdef size_t given = 0, size = self.terms_size
        cdef uint8_t byte
        self.count = self.terms_size = 0
        for byte in terms[:size]:
            if weights[given]:
                terms[self.terms_size], weights[self.count] = byte, weights[given]
                self.terms_size += 1
                self.count += byte == TERM_END
            given += byte == TERM_END


cdef inline size_t copy_term(const uint8_t **at, uint8_t *term) except? 0:
    """Copies the content of the string at `at`, moves past it, and returns the content's length."""
    cdef const uint8_t *text = at[0] + 1
    cdef uint64_t word, marks = 0
    cdef size_t length = 0
    while not marks:
        word = load64(text + length)
        memcpy(term + length, &word, WORD)
        marks = (bytes_equal(word, ord('"')) | bytes_equal(word, ord("\\"))
                 | bytes_below(word, ord(" ")) | word & every_byte(0x80))
        length += first_marked(marks) if marks else <size_t>WORD
    if text[length] == ord('"'):
        at[0] = text + length + 1
        return length
    # It is not plain ASCII, so the library checks and decodes it.
    while text[length] != ord('"'):
        length += 1 + (text[length] == ord("\\"))
    at[0] = text + length + 1
    cdef bytes decoded = decode_term((text - 1)[:length + 2]).encode()
    memcpy(term, <const char *>decoded, len(decoded))
    return len(decoded)


cdef inline uint64_t hash_of(const uint8_t *term, size_t length) noexcept:
    cdef uint64_t hash_ = 0
    while length >= WORD:
        hash_, term, length = mixed(hash_, load64(term)), term + WORD, length - WORD
    return mixed(hash_, first_bytes(load64(term), length))


cdef inline const uint8_t *skip_space(const uint8_t *at) noexcept:
    while at[0] <= ord(" "):
        at += 1
    return at
