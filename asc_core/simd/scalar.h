/* Scalar helpers for every path. Inlining compiles each for its caller's instruction set. */
#ifndef ASC_SCALAR_H
#define ASC_SCALAR_H

#include <string.h>

#include "kernels.h"

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "Index files are little-endian and are read in place."
#endif

#define ASC_INLINE static inline __attribute__((always_inline))

/* Bytes to prefetch ahead in a row. The hardware prefetcher cannot follow a dozen rows at once. */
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

/* Reads 16 codes, and sets the low bit of each nibble whose code is not zero. */
ASC_INLINE uint64_t asc_nonzero_codes(const uint8_t *at) {
    uint64_t codes = asc_load64(at);
    codes |= codes >> 2;
    return (codes | codes >> 1) & UINT64_C(0x1111111111111111);
}

ASC_INLINE float asc_weight(const asc_term *term, uint64_t posting) {
    uint64_t bit = posting * term->bits;
    uint32_t raw =
        (uint32_t)asc_low_bits(asc_load64(term->weights + bit / 8) >> bit % 8, term->bits);
    float weight = (float)raw;
    if (term->bits == ASC_FLOAT_BITS) memcpy(&weight, &raw, sizeof weight);
    return weight;
}

ASC_INLINE void asc_resolve(const asc_term *term, const uint16_t *shares, asc_entry_ref *refs,
                            size_t count, uint32_t *unspent) {
    const asc_term local = *term; /* the stores below could alias it otherwise */
    for (size_t i = 0; i < count; i++) {
        const asc_group *group = local.groups + refs[i].at / ASC_GROUP;
        unsigned shift = refs[i].at % ASC_GROUP * 8;
        uint64_t masks = asc_load64(group->masks);
        uint32_t posting = group->first_posting + __builtin_popcountll(asc_low_bits(masks, shift));
        asc_prefetch(local.weights + (uint64_t)posting * local.bits / 8);
        unspent[refs[i].target] -= shares[refs[i].tag];
        refs[i].at = posting;
        refs[i].tag = (uint8_t)(masks >> shift);
    }
}

/* Adds an entry, given as its first posting and its mask, to an octet's sums, and returns how many
 * postings it had. Each path has its own, and inlines it into the loops below. */
typedef unsigned asc_add_entry(const asc_term *term, uint32_t posting, unsigned mask,
                               const float *norms, size_t octet, double *sums);

ASC_INLINE void asc_add_refs(asc_add_entry add, const asc_term term, const asc_entry_ref *refs,
                             size_t count, const float *norms, const asc_batch *batch) {
    const uint32_t *octets = batch->octets;
    double *sums = batch->sums;
    for (const asc_entry_ref *ref = refs; ref < refs + count; ref++) {
        size_t target = ref->target;
        add(&term, ref->at, ref->tag, norms, octets[target], sums + 8 * target);
    }
}

/* The branches look alike, but each inlines into a specialised loop that no longer tests whether
 * there are norms, or how wide the weights are. */
#define ASC_SPECIALISED(term, norms, call) \
    if (norms && term->bits < 8)           \
        call;                              \
    else if (norms)                        \
        call;                              \
    else if (term->bits < 8)               \
        call;                              \
    else if (term->bits == 8)              \
        call;                              \
    else                                   \
        call

ASC_INLINE void asc_add_weights(asc_add_entry add, const asc_term *term, const asc_entry_ref *refs,
                                size_t count, const float *norms, const asc_batch *batch) {
    ASC_SPECIALISED(term, norms, asc_add_refs(add, *term, refs, count, norms, batch));
}

/* Whole groups are unrolled, and their octets are loaded first: a load that follows a store to a
 * not yet known address may have to wait for that store. */
ASC_INLINE void asc_add_entries(asc_add_entry add, const asc_term term, const uint16_t *list,
                                size_t length, asc_entry_cursor *cursor, const float *norms,
                                double *sums) {
    size_t entry = cursor->entry, end = entry + length;
    uint32_t posting = cursor->posting;
    while (entry < end) {
        const uint8_t *masks = term.groups[entry / ASC_GROUP].masks;
        if (entry % ASC_GROUP || end - entry < ASC_GROUP) {
            size_t octet = *list++ >> 4;
            posting +=
                add(&term, posting, masks[entry++ % ASC_GROUP], norms, octet, sums + 8 * octet);
            continue;
        }
        uint64_t items[2] = {asc_load64(list), asc_load64(list + 4)};
#pragma GCC unroll 8
        for (size_t i = 0; i < ASC_GROUP; i++) {
            size_t octet = items[i / 4] >> (i % 4 * 16 + 4) & (ASC_WINDOW - 1);
            posting += add(&term, posting, masks[i], norms, octet, sums + 8 * octet);
        }
        list += ASC_GROUP, entry += ASC_GROUP;
    }
    *cursor = (asc_entry_cursor){end, posting};
}

ASC_INLINE void asc_add_piece(asc_add_entry add, const asc_term *term, const uint16_t *list,
                              size_t length, asc_entry_cursor *cursor, const float *norms,
                              double *sums) {
    ASC_SPECIALISED(term, norms, asc_add_entries(add, *term, list, length, cursor, norms, sums));
}

/* The smallest list item for an octet: its offset in the window << 4, with code 0. */
ASC_INLINE uint16_t asc_list_key(uint32_t octet) { return (uint16_t)(octet % ASC_WINDOW << 4); }

/* Binary search: returns an index such that the first item >= key, if any, is among the `span`
 * items from there. It has no data-dependent branch, so successive searches overlap in the CPU. */
ASC_INLINE size_t asc_narrow(const uint16_t *list, size_t length, uint16_t key, size_t span) {
    size_t index = 0;
    while (length > span) {
        size_t half = length / 2;
        index += list[index + half - 1] < key ? half : 0;
        length -= half;
    }
    return index;
}

#endif
