/* Kernels for any CPU: plain C that compilers vectorise, except add_rows, which they cannot. */
#ifndef ASC_PORTABLE_H
#define ASC_PORTABLE_H

#include "scalar.h"

typedef uint16_t asc_u16x8 __attribute__((vector_size(16), aligned(2), may_alias));
typedef uint32_t asc_u32x4 __attribute__((vector_size(16)));

/* Without a byte shuffle, lookups dominate. A lookup table by byte does two codes at once. */
static void portable_add_rows(uint16_t *bounds, const uint8_t *const *rows, const uint8_t *luts,
                              size_t row_count, size_t first, size_t count) {
    for (size_t r = 0; r < row_count; r++, luts += 16) {
        uint32_t pairs[256];
        for (size_t odd = 0; odd < 16; odd++)
            for (size_t even = 0; even < 16; even++)
                pairs[16 * odd + even] = luts[odd] << 16 | luts[even];
        const uint8_t *at = rows[r] + first / 2;
        for (size_t i = 0; i < count; i += 8, at += 4) {
            asc_u32x4 shares = {pairs[at[0]], pairs[at[1]], pairs[at[2]], pairs[at[3]]};
            *(asc_u16x8 *)(bounds + i) += (asc_u16x8)shares;
        }
    }
}

static void portable_run_maxima(const uint16_t *values, size_t run, size_t runs, uint16_t *maxima) {
    for (size_t i = 0; i < runs; i++, values += run) {
        uint16_t most = 0;
        for (size_t j = 0; j < run; j++) most = values[j] > most ? values[j] : most;
        maxima[i] = most;
    }
}

static size_t portable_count_at_least(const uint16_t *values, size_t count, uint16_t least) {
    uint32_t found = 0;
    for (size_t i = 0; i < count; i++) found += values[i] >= least;
    return found;
}

static size_t portable_select(const uint16_t *values, size_t count, uint16_t least, uint16_t most,
                              uint32_t base, uint32_t *chosen) {
    size_t found = 0;
    for (size_t i = 0; i < count; i++) {
        chosen[found] = base + (uint32_t)i;
        found += (uint16_t)(values[i] - least) <= most - least;
    }
    return found;
}

static size_t portable_find_in_row(const uint8_t *row, const uint32_t *ranks,
                                   const uint32_t *octets, size_t count, asc_entry_ref *refs) {
    size_t found = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t octet = octets[i];
        const uint8_t *stripe = row + octet / ASC_STRIPE * (ASC_STRIPE / 2);
        unsigned word = octet % ASC_STRIPE / 16;
        uint64_t before = asc_nonzero_codes(stripe + 8 * word);
        before = asc_low_bits(before, octet % 16 * 4);
        /* Shift each earlier word onto its own bit of the nibbles, so one popcount covers all. */
        for (unsigned w = 0; w < 3; w++)
            before |= asc_nonzero_codes(stripe + 8 * w) << (w + 1) & -(uint64_t)(w < word);
        uint32_t entry = ranks[octet / ASC_STRIPE] + __builtin_popcountll(before);
        unsigned code = asc_row_code(row, octet);
        refs[found] = (asc_entry_ref){entry, i, code};
        found += code != 0;
    }
    return found;
}

static size_t portable_find_in_list(const uint16_t *list, size_t length, uint32_t entry,
                                    const uint32_t *octets, size_t first, size_t last,
                                    asc_entry_ref *refs) {
    size_t found = 0;
    for (size_t i = first; i < last; i++) {
        uint16_t key = asc_list_key(octets[i]);
        size_t index = asc_narrow(list, length, key, 1);
        refs[found] = (asc_entry_ref){entry + index, i, list[index] & 15};
        found += (list[index] ^ key) < 16;
    }
    return found;
}

static void portable_resolve(const asc_term *term, const uint16_t *shares, asc_entry_ref *refs,
                             size_t count, uint32_t *unspent) {
    asc_resolve(term, shares, refs, count, unspent);
}

ASC_INLINE unsigned portable_add_entry(const asc_term *term, uint32_t posting, unsigned mask,
                                       const float *norms, size_t octet, double *sums) {
    unsigned count = 0;
    for (; mask; mask &= mask - 1) {
        unsigned lane = __builtin_ctz(mask);
        float weight = asc_weight(term, posting + count++);
        if (norms) weight /= weight + norms[8 * octet + lane];
        sums[lane] += term->query_weight * weight;
    }
    return count;
}

static void portable_add_weights(const asc_term *term, const asc_entry_ref *refs, size_t count,
                                 const float *norms, const asc_batch *batch) {
    asc_add_weights(portable_add_entry, term, refs, count, norms, batch);
}

static size_t portable_list_row(const uint8_t *row, size_t count, uint16_t *list) {
    size_t found = 0;
    for (size_t i = 0; i < count; i += 16)
        for (uint64_t held = asc_nonzero_codes(row + i / 2); held; held &= held - 1)
            list[found++] = asc_list_key(i + __builtin_ctzll(held) / 4);
    return found;
}

static void portable_add_piece(const asc_term *term, const uint16_t *list, size_t length,
                               asc_entry_cursor *cursor, const float *norms, double *sums) {
    asc_add_piece(portable_add_entry, term, list, length, cursor, norms, sums);
}

static void portable_sift(asc_batch *batch, double unit, double least) {
    const asc_batch all = *batch;
    size_t kept = 0;
    for (size_t i = 0; i < all.count; i++) {
        double sums[8], needed = least - all.unspent[i] * unit;
        memcpy(sums, all.sums + 8 * i, sizeof sums); /* GCC would not inline a memmove */
        memcpy(all.sums + 8 * kept, sums, sizeof sums);
        all.octets[kept] = all.octets[i];
        all.unspent[kept] = all.unspent[i];
        int reaches = 0;
        for (size_t lane = 0; lane < 8; lane++) reaches |= sums[lane] >= needed;
        kept += reaches;
    }
    batch->count = kept;
}

static size_t portable_harvest(const asc_batch *batch, float least, asc_hit *hits,
                               uint64_t *scored) {
    const uint32_t *octets = batch->octets;
    const double *sums = batch->sums;
    size_t count = batch->count, found = 0, matching = 0;
    for (size_t i = 0; i < 8 * count; i++) {
        float score = (float)sums[i];
        hits[found] = (asc_hit){8 * octets[i / 8] + i % 8, score};
        found += score >= least;
        matching += score > 0;
    }
    *scored += matching;
    return found;
}

static size_t portable_drain(double *sums, uint32_t first, size_t count, float least, asc_hit *hits,
                             uint64_t *scored) {
    size_t found = 0, matching = 0;
    for (size_t i = 0; i < 8 * count; i++) {
        float score = (float)sums[i];
        if (score >= least) hits[found++] = (asc_hit){8 * first + i, score};
        matching += score > 0;
        sums[i] = 0;
    }
    *scored += matching;
    return found;
}

static const asc_kernels asc_portable = {
    "portable",           portable_add_rows,    portable_run_maxima,   portable_count_at_least,
    portable_select,      portable_find_in_row, portable_find_in_list, portable_resolve,
    portable_add_weights, portable_sift,        portable_harvest,      portable_list_row,
    portable_add_piece,   portable_drain,
};

#endif
