/* Scalar steps that every path shares. They are inlined, so each takes on its caller's target. */
#ifndef ASC_SCALAR_H
#define ASC_SCALAR_H

#include <string.h>

#include "kernels.h"

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "Index files are little-endian and are read in place."
#endif

#define ASC_INLINE static inline __attribute__((always_inline))

/* Bytes to fetch ahead in a row. A dozen rows at once are more than the hardware follows. */
#define ASC_ROW_PREFETCH 512

ASC_INLINE void asc_prefetch(const void *address) { __builtin_prefetch(address); }

ASC_INLINE uint64_t asc_load64(const void *address) {
    uint64_t word;
    memcpy(&word, address, sizeof word);
    return word;
}

ASC_INLINE uint64_t asc_low_bits(uint64_t word, unsigned count) {
    return word & ((UINT64_C(1) << count) - 1);
}

ASC_INLINE unsigned asc_row_code(const uint8_t *row, size_t position) {
    return row[position / 2] >> (position % 2 * 4) & 15;
}

ASC_INLINE float asc_weight(const asc_term *term, uint64_t posting) {
    uint64_t bit = posting * term->bits;
    uint32_t raw =
        (uint32_t)asc_low_bits(asc_load64(term->weights + bit / 8) >> bit % 8, term->bits);
    float weight = (float)raw;
    if (term->bits == ASC_FLOAT_BITS) memcpy(&weight, &raw, sizeof weight);
    return weight;
}

ASC_INLINE void asc_resolve(const asc_term *term, const uint16_t *shares, asc_match *matches,
                            size_t count, uint32_t *unspent) {
    const asc_term local = *term; /* the stores below could alias it otherwise */
    for (size_t i = 0; i < count; i++) {
        const asc_group *group = local.groups + matches[i].at / ASC_GROUP;
        unsigned shift = matches[i].at % ASC_GROUP * 8;
        uint64_t masks = asc_load64(group->masks);
        uint32_t posting = group->first_posting + __builtin_popcountll(asc_low_bits(masks, shift));
        asc_prefetch(local.weights + (uint64_t)posting * local.bits / 8);
        unspent[matches[i].target] -= shares[matches[i].tag];
        matches[i].at = posting;
        matches[i].tag = (uint8_t)(masks >> shift);
    }
}

/* The least list item at an octet: its offset in the window, over a code of zero. */
ASC_INLINE uint16_t asc_list_key(uint32_t octet) { return (uint16_t)(octet % ASC_WINDOW << 4); }

/* Halves a list until the first item >= key, if there is one, is among the `span` items from the
 * returned place. It has no data-dependent branch, so successive searches overlap. */
ASC_INLINE size_t asc_narrow(const uint16_t *list, size_t length, uint16_t key, size_t span) {
    size_t place = 0;
    while (length > span) {
        size_t half = length / 2;
        place += list[place + half - 1] < key ? half : 0;
        length -= half;
    }
    return place;
}

#endif
