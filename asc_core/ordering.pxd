# Selection and sorting of distinct 64-bit keys, largest first. Partitioning does not branch on
# the keys, which makes it several times faster than qsort or a heap on a few thousand of them.
from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcpy


cdef inline uint32_t float_bits(float value) noexcept nogil:
    """The bits of non-negative floats sort as the floats do."""
    cdef uint32_t bits
    memcpy(&bits, &value, sizeof(bits))
    return bits


cdef inline float bits_float(uint32_t bits) noexcept nogil:
    cdef float value
    memcpy(&value, &bits, sizeof(value))
    return value


cdef inline size_t partition(uint64_t *keys, size_t count) noexcept nogil:
    """Moves the larger keys before a pivot and the smaller after. Returns the pivot's index."""
    # The median of three keys. One is picked by a hash, so that no input pattern is always slow.
    cdef uint64_t noise = (keys[0] + count) * 0x9e3779b97f4a7c15ULL
    cdef size_t a = (noise >> 32) * count >> 32, b = count // 2, c = count - 1
    cdef size_t i, larger = 0
    cdef uint64_t key, pivot
    if (keys[a] > keys[b]) != (keys[a] > keys[c]):
        b = a
    elif (keys[c] > keys[a]) != (keys[c] > keys[b]):
        b = c
    pivot = keys[b]
    keys[b] = keys[c]
    for i in range(c):
        key = keys[i]
        keys[i] = keys[larger]
        keys[larger] = key
        larger += key > pivot
    keys[c] = keys[larger]
    keys[larger] = pivot
    return larger


cdef inline void select(uint64_t *keys, size_t count, size_t index) noexcept nogil:
    """Quickselect: puts at `index` the key that a sort would, with the larger keys before it."""
    cdef size_t pivot = partition(keys, count)
    while pivot != index:
        if pivot > index:
            count = pivot
        else:
            keys += pivot + 1
            count -= pivot + 1
            index -= pivot + 1
        pivot = partition(keys, count)


cdef inline void sort(uint64_t *keys, size_t count) noexcept nogil:
    cdef uint64_t few[16]
    cdef size_t i, j, index
    while count > 16:
        index = partition(keys, count)
        sort(keys, index)
        keys += index + 1
        count -= index + 1
    memcpy(few, keys, count * sizeof(uint64_t))
    for i in range(count):
        index = 0
        for j in range(count):
            index += few[j] > few[i]
        keys[index] = few[i]
