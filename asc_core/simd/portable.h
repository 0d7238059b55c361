/* Plain C for any CPU, in loops that compilers vectorise. */
#ifndef ASC_PORTABLE_H
#define ASC_PORTABLE_H

#include "scalar.h"

typedef uint8_t asc_u8x16 __attribute__((vector_size(16)));

/* One instruction where the baseline has a byte shuffle, as on aarch64. */
ASC_INLINE asc_u8x16 portable_look_up(asc_u8x16 table, asc_u8x16 codes) {
#ifdef __clang__
    asc_u8x16 values = {0};
    for (int i = 0; i < 16; i++) values[i] = table[codes[i]];
    return values;
#else
    return __builtin_shuffle(table, codes);
#endif
}

static void portable_add_rows(uint16_t *restrict bounds, const uint8_t *const *rows,
                              const uint8_t *tables, size_t row_count, size_t first, size_t count) {
    for (size_t r = 0; r < row_count; r++) {
        asc_u8x16 table, codes;
        memcpy(&table, tables + 16 * r, sizeof table);
        for (size_t i = 0; i < count; i += 32) {
            memcpy(&codes, rows[r] + (first + i) / 2, sizeof codes);
            asc_u8x16 low = portable_look_up(table, codes & 15);
            asc_u8x16 high = portable_look_up(table, codes >> 4);
            uint8_t even[16], odd[16];
            memcpy(even, &low, sizeof even);
            memcpy(odd, &high, sizeof odd);
#pragma GCC unroll 1
            for (size_t j = 0; j < 16; j++) {
                bounds[i + 2 * j] += even[j];
                bounds[i + 2 * j + 1] += odd[j];
            }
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

/* One bit in each nibble that is not zero. */
ASC_INLINE uint64_t portable_held(uint64_t codes) {
    codes |= codes >> 2;
    return (codes | codes >> 1) & UINT64_C(0x1111111111111111);
}

static size_t portable_find_in_row(const uint8_t *row, const uint32_t *ranks,
                                   const uint32_t *octets, size_t count, asc_match *matches) {
    size_t found = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t octet = octets[i];
        const uint8_t *stripe = row + octet / ASC_STRIPE * (ASC_STRIPE / 2);
        unsigned word = octet % ASC_STRIPE / 16;
        uint64_t before = asc_low_bits(portable_held(asc_load64(stripe + 8 * word)), octet % 16 * 4);
        for (unsigned w = 0; w < 3; w++)
            before |= (portable_held(asc_load64(stripe + 8 * w)) << (w + 1)) & -(uint64_t)(w < word);
        matches[found].at = ranks[octet / ASC_STRIPE] + __builtin_popcountll(before);
        matches[found].target = (uint16_t)i;
        found += asc_row_code(row, octet) != 0;
    }
    return found;
}

static size_t portable_find_in_list(const uint16_t *list, size_t length, uint32_t entry,
                                    const uint32_t *octets, size_t first, size_t last,
                                    asc_match *matches) {
    size_t found = 0;
    for (size_t i = first; i < last; i++) {
        uint16_t key = asc_list_key(octets[i]);
        size_t place = asc_narrow(list, length, key, 1);
        matches[found].at = entry + (uint32_t)place;
        matches[found].target = (uint16_t)i;
        found += (list[place] ^ key) < 16;
    }
    return found;
}

static void portable_resolve(const asc_term *term, asc_match *matches, size_t count) {
    asc_resolve(term, matches, count);
}

static void portable_add_weights(const asc_term *term, const asc_match *matches, size_t count,
                                 const float *norms, const uint32_t *octets, double *sums) {
    for (size_t i = 0; i < count; i++) {
        size_t target = matches[i].target;
        uint32_t posting = matches[i].at;
        for (unsigned mask = matches[i].mask; mask; mask &= mask - 1) {
            unsigned lane = __builtin_ctz(mask);
            float weight = asc_weight(term, posting++);
            if (norms) weight /= weight + norms[8 * (size_t)octets[target] + lane];
            sums[8 * target + lane] += term->query_weight * weight;
        }
    }
}

static size_t portable_harvest(double *sums, const uint32_t *octets, size_t count, float least,
                               asc_hit *hits, uint64_t *scored) {
    size_t found = 0, matching = 0;
    for (size_t i = 0; i < 8 * count; i++) {
        float score = (float)sums[i];
        hits[found] = (asc_hit){8 * octets[i / 8] + i % 8, score};
        found += score >= least;
        matching += score > 0;
    }
    memset(sums, 0, 8 * count * sizeof *sums);
    *scored += matching;
    return found;
}

static const asc_kernels asc_portable = {
    "portable",       portable_add_rows,    portable_run_maxima,   portable_count_at_least,
    portable_select,  portable_find_in_row, portable_find_in_list, portable_resolve,
    portable_add_weights, portable_harvest,
};

#endif
