# Text as 16-bit symbols, each of which stands for a frequent string of up to 15 bytes. A part has
# one table of these strings, so any value can be decoded alone, with one copy for each symbol.
#
#   0 to 255                    that byte
#   256 to FIRST_REPEAT - 1     two earlier symbols in a row, which the part's `pairs` name
#   FIRST_REPEAT and above      a repeat of earlier bytes of the same value; a u16 distance follows
from libc.stdint cimport uint8_t, uint16_t
from libc.string cimport memcpy


cdef enum:
    BYTE_SYMBOLS = 256
    LONGEST_SYMBOL = 15
    FIRST_REPEAT = 0xff00
    # A repeat costs as much as two symbols, so a shorter one would seldom pay.
    SHORTEST_REPEAT = 16
    LONGEST_REPEAT = SHORTEST_REPEAT + 0xffff - FIRST_REPEAT
    FARTHEST_REPEAT = 0xffff


cdef struct Symbol:
    uint8_t text[LONGEST_SYMBOL]
    uint8_t length


cdef struct SymbolTable:
    const Symbol *symbols
    size_t count


cdef inline size_t u16_at(const uint8_t *coded) noexcept nogil:
    cdef uint16_t number
    memcpy(&number, coded, sizeof(number))
    return number


cdef inline Py_ssize_t decoded_size(SymbolTable table, const uint8_t *coded,
                                    size_t size) noexcept nogil:
    """The bytes that `decode` would give, or -1 if these are not valid symbols."""
    cdef size_t symbol, at = 0, total = 0
    if size % 2:
        return -1
    while at < size:
        symbol = u16_at(coded + at)
        at += 2
        if symbol < table.count:
            total += table.symbols[symbol].length
        elif symbol >= FIRST_REPEAT and at < size and 0 < u16_at(coded + at) <= total:
            total += symbol - FIRST_REPEAT + SHORTEST_REPEAT
            at += 2
        else:
            return -1
    return total


cdef inline void decode(SymbolTable table, const uint8_t *coded, size_t size,
                        uint8_t *text) noexcept nogil:
    """Decodes symbols that `decoded_size` has accepted. `text` needs room for a Symbol more."""
    cdef const uint8_t *end = coded + size
    cdef const uint8_t *earlier
    cdef size_t i, symbol, length
    while coded < end:
        symbol = u16_at(coded)
        coded += 2
        if symbol < FIRST_REPEAT:
            # A copy of fixed size is one instruction, and the next overwrites what it has too much.
            memcpy(text, table.symbols + symbol, sizeof(Symbol))
            text += table.symbols[symbol].length
        else:
            earlier, length = text - u16_at(coded), symbol - FIRST_REPEAT + SHORTEST_REPEAT
            for i in range(length):  # byte by byte, because a repeat may overlap its source
                text[i] = earlier[i]
            coded += 2
            text += length
