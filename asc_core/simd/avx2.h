/* 256-bit kernels. */
#ifndef ASC_AVX2_H
#define ASC_AVX2_H

#include <immintrin.h>

#include "portable.h"

#define ASC_AVX2 __attribute__((target("avx2,bmi,bmi2,popcnt")))

/* AVX2 has no masked expand or compress, so lookup tables emulate them. By 8-bit mask: each lane's
 * rank among the set lanes (negative for a clear lane), and the set lanes in order. */
static int8_t avx2_lane_ranks[256][8];
static uint8_t avx2_set_lanes[256][8];
/* By 8-bit mask: a byte for each lane, which is 1 if the lane is set. */
static uint64_t avx2_lane_bytes[256];
/* By position in a stripe: a bit for each earlier code, the even ones in the low half. */
static uint64_t avx2_codes_before[ASC_STRIPE];
static int avx2_has_fast_pdep; /* AMD's is microcoded before Zen 3 */

static int avx2_prepare(void) {
    for (unsigned mask = 0; mask < 256; mask++)
        for (int lane = 0, rank = 0; lane < 8; lane++) {
            avx2_lane_ranks[mask][lane] = mask >> lane & 1 ? rank : INT8_MIN;
            if (mask >> lane & 1) avx2_set_lanes[mask][rank++] = lane;
            avx2_lane_bytes[mask] |= (uint64_t)(mask >> lane & 1) << 8 * lane;
        }
    for (unsigned i = 0; i < ASC_STRIPE; i++)
        avx2_codes_before[i] = asc_low_bits(-1, i / 2) << 32 | asc_low_bits(-1, (i + 1) / 2);
    avx2_has_fast_pdep = !__builtin_cpu_is("amdfam15h") && !__builtin_cpu_is("amdfam17h");
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
           __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("popcnt");
}

ASC_AVX2 ASC_INLINE __m256i avx2_load(const void *address) { return _mm256_loadu_si256(address); }

ASC_AVX2 ASC_INLINE __m256i avx2_load_twice(const void *address) {
    return _mm256_broadcastsi128_si256(_mm_loadu_si128(address));
}

ASC_AVX2 ASC_INLINE void avx2_add_to(uint16_t *bounds, __m256i values) {
    _mm256_storeu_si256((__m256i *)bounds, _mm256_add_epi16(avx2_load(bounds), values));
}

ASC_AVX2 ASC_INLINE __m256i avx2_at_most(__m256i a, __m256i b) {
    return _mm256_cmpeq_epi16(_mm256_min_epu16(a, b), a);
}

/* A 16-bit lane holds four codes. sums[0] to sums[3] are for the first to the fourth of each lane,
 * but the first two also take in their lanes' high bytes, which are subtracted in the end. */
ASC_AVX2 ASC_INLINE void avx2_add_codes(__m256i sums[4], __m256i codes, __m256i lut) {
    const __m256i nibble = _mm256_set1_epi8(15);
    __m256i low = _mm256_shuffle_epi8(lut, _mm256_and_si256(codes, nibble));
    __m256i high = _mm256_shuffle_epi8(lut, _mm256_and_si256(_mm256_srli_epi16(codes, 4), nibble));
    sums[0] = _mm256_add_epi16(sums[0], low);
    sums[1] = _mm256_add_epi16(sums[1], high);
    sums[2] = _mm256_add_epi16(sums[2], _mm256_srli_epi16(low, 8));
    sums[3] = _mm256_add_epi16(sums[3], _mm256_srli_epi16(high, 8));
}

/* Puts the sums of 64 positions back in order, and adds them to their bounds. */
ASC_AVX2 ASC_INLINE void avx2_add_sums(uint16_t *bounds, const __m256i sums[4]) {
    __m256i s0 = _mm256_sub_epi16(sums[0], _mm256_slli_epi16(sums[2], 8)), s2 = sums[2];
    __m256i s1 = _mm256_sub_epi16(sums[1], _mm256_slli_epi16(sums[3], 8)), s3 = sums[3];
    __m256i low01 = _mm256_unpacklo_epi16(s0, s1), high01 = _mm256_unpackhi_epi16(s0, s1);
    __m256i low23 = _mm256_unpacklo_epi16(s2, s3), high23 = _mm256_unpackhi_epi16(s2, s3);
    __m256i a = _mm256_unpacklo_epi32(low01, low23), b = _mm256_unpackhi_epi32(low01, low23);
    __m256i c = _mm256_unpacklo_epi32(high01, high23), d = _mm256_unpackhi_epi32(high01, high23);
    avx2_add_to(bounds, _mm256_permute2x128_si256(a, b, 0x20));
    avx2_add_to(bounds + 16, _mm256_permute2x128_si256(c, d, 0x20));
    avx2_add_to(bounds + 32, _mm256_permute2x128_si256(a, b, 0x31));
    avx2_add_to(bounds + 48, _mm256_permute2x128_si256(c, d, 0x31));
}

/* Takes a cache line of each row at a time. */
ASC_AVX2 static void avx2_add_rows(uint16_t *bounds, const uint8_t *const *rows,
                                   const uint8_t *luts, size_t row_count, size_t first,
                                   size_t count) {
    for (size_t i = 0; i < count; i += 128) {
        __m256i front[4] = {0}, back[4] = {0};
#pragma GCC unroll 2
        for (size_t r = 0; r < row_count; r++) {
            const uint8_t *at = rows[r] + (first + i) / 2;
            asc_prefetch(at + ASC_ROW_PREFETCH);
            __m256i lut = avx2_load_twice(luts + 16 * r);
            avx2_add_codes(front, avx2_load(at), lut);
            avx2_add_codes(back, avx2_load(at + 32), lut);
        }
        avx2_add_sums(bounds + i, front);
        avx2_add_sums(bounds + i + 64, back);
    }
}

/* Runs of 16, a default cluster's segments, go eight at a time through a tree of maxima. */
ASC_AVX2 static void avx2_run_maxima(const uint16_t *values, size_t run, size_t runs,
                                     uint16_t *maxima) {
    size_t i = 0;
    for (; run == 16 && i + 8 <= runs; i += 8) {
        __m256i two[4], four[2];
        for (size_t j = 0; j < 4; j++) {
            __m256i a = avx2_load(values + 16 * (i + 2 * j));
            __m256i b = avx2_load(values + 16 * (i + 2 * j + 1));
            two[j] = _mm256_max_epu16(_mm256_unpacklo_epi16(a, b), _mm256_unpackhi_epi16(a, b));
        }
        for (size_t j = 0; j < 2; j++)
            four[j] = _mm256_max_epu16(_mm256_unpacklo_epi32(two[2 * j], two[2 * j + 1]),
                                       _mm256_unpackhi_epi32(two[2 * j], two[2 * j + 1]));
        __m256i eight = _mm256_max_epu16(_mm256_unpacklo_epi64(four[0], four[1]),
                                         _mm256_unpackhi_epi64(four[0], four[1]));
        _mm_storeu_si128(
            (__m128i *)(maxima + i),
            _mm_max_epu16(_mm256_castsi256_si128(eight), _mm256_extracti128_si256(eight, 1)));
    }
    portable_run_maxima(values + run * i, run, runs - i, maxima + i);
}

ASC_AVX2 static size_t avx2_count_at_least(const uint16_t *values, size_t count, uint16_t least) {
    const __m256i floor = _mm256_set1_epi16((int16_t)least);
    size_t i = 0, found = 0;
    for (; i + 32 <= count; i += 32) {
        __m256i a = avx2_at_most(floor, avx2_load(values + i));
        __m256i b = avx2_at_most(floor, avx2_load(values + i + 16));
        found += __builtin_popcount(_mm256_movemask_epi8(_mm256_packs_epi16(a, b)));
    }
    for (; i < count; i++) found += values[i] >= least;
    return found;
}

ASC_AVX2 ASC_INLINE __m256i avx2_lanes_of(unsigned mask) {
    return _mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)avx2_set_lanes[mask]));
}

/* A bit for each of 32 values, set if the value is from `floor` to floor + range. */
ASC_AVX2 ASC_INLINE uint32_t avx2_inside(const uint16_t *values, __m256i floor, __m256i range) {
    __m256i a = avx2_at_most(_mm256_sub_epi16(avx2_load(values), floor), range);
    __m256i b = avx2_at_most(_mm256_sub_epi16(avx2_load(values + 16), floor), range);
    return _mm256_movemask_epi8(_mm256_permute4x64_epi64(_mm256_packs_epi16(a, b), 0xd8));
}

/* Writes first + i for each set bit i of `bytes` bytes of `mask`, and returns the new end. */
ASC_AVX2 ASC_INLINE uint32_t *avx2_list_bits(uint32_t mask, unsigned bytes, uint32_t first,
                                             uint32_t *chosen) {
    for (unsigned i = 0; i < bytes; i++, mask >>= 8) {
        __m256i firsts = _mm256_set1_epi32((int32_t)(first + 8 * i));
        _mm256_storeu_si256((__m256i *)chosen, _mm256_add_epi32(firsts, avx2_lanes_of(mask & 255)));
        chosen += __builtin_popcount(mask & 255);
    }
    return chosen;
}

/* Most runs of eight values hold no match, but too many do for a branch to be predicted. So this
 * makes a mask for every run, lists the runs whose mask is not 0, and then lists their matches.
 * `count` is at most ASC_WINDOW. Inlined, it would slow the many calls for a single cluster. */
ASC_AVX2 __attribute__((noinline)) static uint32_t *
avx2_select_many(const uint16_t *values, size_t count, __m256i floor, __m256i range, uint32_t base,
                 uint32_t *chosen) {
    uint32_t masks[ASC_WINDOW / 32 + 8], runs[ASC_WINDOW / 8 + 8], *end = runs;
    size_t words = count / 32;
#pragma GCC unroll 2
    for (size_t i = 0; i < words; i++) masks[i] = avx2_inside(values + 32 * i, floor, range);
    _mm256_storeu_si256((__m256i *)(masks + words), _mm256_setzero_si256());
    masks[words] = _bzhi_u32(avx2_inside(values + 32 * words, floor, range), count % 32);
    for (size_t i = 0; 32 * i < count; i += 8) {
        __m256i is_empty = _mm256_cmpeq_epi8(avx2_load(masks + i), _mm256_setzero_si256());
        end = avx2_list_bits(~_mm256_movemask_epi8(is_empty), 4, 4 * i, end);
    }
    for (const uint32_t *run = runs; run < end; run++)
        chosen = avx2_list_bits(((const uint8_t *)masks)[*run], 1, base + 8 * *run, chosen);
    return chosen;
}

ASC_AVX2 static size_t avx2_select(const uint16_t *values, size_t count, uint16_t least,
                                   uint16_t most, uint32_t base, uint32_t *chosen) {
    const __m256i floor = _mm256_set1_epi16((int16_t)least);
    const __m256i range = _mm256_set1_epi16((int16_t)(most - least));
    uint32_t *end = chosen;
    if (count <= 16) { /* a default cluster's segments */
        uint32_t mask = _bzhi_u32(avx2_inside(values, floor, range), count);
        return avx2_list_bits(mask, 2, base, chosen) - chosen;
    }
    for (size_t i = 0; i < count; i += ASC_WINDOW)
        end = avx2_select_many(values + i, count - i < ASC_WINDOW ? count - i : ASC_WINDOW, floor,
                               range, base + i, end);
    return end - chosen;
}

/* The set lanes of `mask`, in the order that avx2_store_pairs takes. Interleaving works within
 * 128-bit halves, so the middle pairs trade places. */
ASC_AVX2 ASC_INLINE __m256i avx2_lanes_to_pair(unsigned mask) {
    return _mm256_permute4x64_epi64(avx2_lanes_of(mask), 0xd8);
}

ASC_AVX2 ASC_INLINE void avx2_store_pairs(void *pairs, __m256i firsts, __m256i seconds) {
    _mm256_storeu_si256((__m256i *)pairs, _mm256_unpacklo_epi32(firsts, seconds));
    _mm256_storeu_si256((__m256i *)pairs + 1, _mm256_unpackhi_epi32(firsts, seconds));
}

/* The 32 bits of a row that hold an octet's code, in every lane. */
ASC_AVX2 ASC_INLINE __m256i avx2_code_word(const uint8_t *row, uint32_t octet) {
    uint32_t word;
    memcpy(&word, row + (size_t)(octet / 8) * 4, sizeof word);
    return _mm256_set1_epi32((int32_t)word);
}

/* Eight octets' codes. The gather instruction is slower than this on AMD and on many Intel CPUs. */
ASC_AVX2 ASC_INLINE __m256i avx2_row_codes(const uint8_t *row, const uint32_t *octets) {
    __m256i pairs[4];
    for (size_t i = 0; i < 4; i++)
        pairs[i] = _mm256_blend_epi32(avx2_code_word(row, octets[2 * i]),
                                      avx2_code_word(row, octets[2 * i + 1]), 0xaa);
    __m256i words = _mm256_blend_epi32(_mm256_blend_epi32(pairs[0], pairs[1], 0xcc),
                                       _mm256_blend_epi32(pairs[2], pairs[3], 0xcc), 0xf0);
    __m256i shifts = _mm256_slli_epi32(avx2_load(octets) & _mm256_set1_epi32(7), 2);
    return _mm256_srlv_epi32(words, shifts) & _mm256_set1_epi32(15);
}

/* The number of entries before an octet's. */
ASC_AVX2 ASC_INLINE uint32_t avx2_entry_of(const uint8_t *row, const uint32_t *ranks,
                                           size_t octet) {
    size_t stripe = octet / ASC_STRIPE;
    __m256i codes = avx2_load(row + stripe * (ASC_STRIPE / 2));
    /* Each addition carries into a byte's top bit if one of its two codes is not zero. */
    uint32_t even = _mm256_movemask_epi8(
        _mm256_add_epi8(codes & _mm256_set1_epi8(15), _mm256_set1_epi8(0x7f)));
    uint32_t odd = _mm256_movemask_epi8(_mm256_adds_epu8(codes, _mm256_set1_epi8(0x70)));
    uint64_t held = (uint64_t)odd << 32 | even;
    return ranks[stripe] + __builtin_popcountll(held & avx2_codes_before[octet % ASC_STRIPE]);
}

/* Numbering an entry costs the most, so the octets without one are dropped first. Until then
 * a ref's `at` holds its octet. */
ASC_AVX2 static size_t avx2_find_in_row(const uint8_t *row, const uint32_t *ranks,
                                        const uint32_t *octets, size_t count, asc_entry_ref *refs) {
    size_t i = 0, found = 0;
    for (; i + 8 <= count; i += 8) {
        __m256i codes = avx2_row_codes(row, octets + i);
        unsigned held = _mm256_movemask_ps(
            _mm256_castsi256_ps(_mm256_cmpgt_epi32(codes, _mm256_setzero_si256())));
        __m256i lanes = avx2_lanes_to_pair(held);
        __m256i targets = _mm256_add_epi32(lanes, _mm256_set1_epi32((int32_t)i));
        __m256i tags = _mm256_slli_epi32(_mm256_permutevar8x32_epi32(codes, lanes), 16);
        avx2_store_pairs(refs + found, _mm256_permutevar8x32_epi32(avx2_load(octets + i), lanes),
                         targets | tags);
        found += __builtin_popcount(held);
    }
    for (; i < count; i++) {
        unsigned code = asc_row_code(row, octets[i]);
        refs[found] = (asc_entry_ref){octets[i], i, code};
        found += code != 0;
    }
#pragma GCC unroll 2
    for (i = 0; i < found; i++) refs[i].at = avx2_entry_of(row, ranks, refs[i].at);
    return found;
}

ASC_AVX2 static size_t avx2_find_in_list(const uint16_t *list, size_t length, uint32_t entry,
                                         const uint32_t *octets, size_t first, size_t last,
                                         asc_entry_ref *refs) {
    const __m256i offset_bits = _mm256_set1_epi16(~15);
    size_t found = 0;
    for (size_t i = first; i < last; i++) {
        uint16_t key = asc_list_key(octets[i]);
        size_t index = asc_narrow(list, length, key, 16);
        unsigned equal = _mm256_movemask_epi8(
            _mm256_cmpeq_epi16(_mm256_and_si256(avx2_load(list + index), offset_bits),
                               _mm256_set1_epi16((int16_t)key)));
        index += _tzcnt_u32(equal) / 2;
        refs[found] = (asc_entry_ref){entry + index, i, list[index] & 15};
        found += (equal != 0) & (index < length);
    }
    return found;
}

ASC_AVX2 static void avx2_resolve(const asc_term *term, const uint16_t *shares, asc_entry_ref *refs,
                                  size_t count, uint32_t *unspent) {
    asc_resolve(term, shares, refs, count, unspent);
}

/* The integers that start at each lane's bit position in 16 bytes. A negative position gives 0. */
ASC_AVX2 ASC_INLINE __m256 avx2_unpack(const uint8_t *bytes, __m256i positions, uint32_t bits) {
    const __m256i low_byte = _mm256_setr_epi32(0, 0x04040404, 0x08080808, 0x0c0c0c0c, 0, 0x04040404,
                                               0x08080808, 0x0c0c0c0c);
    __m256i picks = _mm256_add_epi8(_mm256_shuffle_epi8(_mm256_srli_epi32(positions, 3), low_byte),
                                    _mm256_set1_epi32(0x03020100));
    __m256i shifts = _mm256_and_si256(positions, _mm256_set1_epi32(INT32_MIN | 7));
    __m256i words = _mm256_srlv_epi32(_mm256_shuffle_epi8(avx2_load_twice(bytes), picks), shifts);
    return _mm256_cvtepi32_ps(_mm256_and_si256(words, _mm256_set1_epi32((1 << bits) - 1)));
}

/* An entry's weights in their documents' lanes, with zeros between. */
ASC_AVX2 ASC_INLINE __m256 avx2_expand(const asc_term *term, uint32_t posting, unsigned mask) {
    __m128i ranks8 = _mm_loadl_epi64((const __m128i *)avx2_lane_ranks[mask]);
    uint64_t bit = (uint64_t)posting * term->bits;
    const uint8_t *bytes = term->weights + bit / 8;
    if (term->bits == 8) /* the usual width of impacts */
        return _mm256_cvtepi32_ps(
            _mm256_cvtepu8_epi32(_mm_shuffle_epi8(_mm_loadl_epi64((const void *)bytes), ranks8)));
    if (term->bits < 8 && avx2_has_fast_pdep) { /* most term frequencies: a byte for each lane */
        uint64_t fields = avx2_lane_bytes[mask] * ((1u << term->bits) - 1);
        uint64_t weights = _pdep_u64(asc_load64(bytes) >> bit % 8, fields);
        return _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_cvtsi64_si128((int64_t)weights)));
    }
    __m256i ranks = _mm256_cvtepi8_epi32(ranks8);
    if (term->bits == ASC_FLOAT_BITS)
        return _mm256_castsi256_ps(_mm256_andnot_si256(
            _mm256_srai_epi32(ranks, 31), _mm256_permutevar8x32_epi32(avx2_load(bytes), ranks)));
    __m256i positions = _mm256_madd_epi16(ranks, _mm256_set1_epi32(term->bits));
    return avx2_unpack(bytes, _mm256_add_epi32(positions, _mm256_set1_epi32(bit % 8)), term->bits);
}

ASC_AVX2 ASC_INLINE __m256 avx2_contributions(const asc_term *term, __m256 weights,
                                              const float *norms, size_t octet) {
    if (norms)
        weights =
            _mm256_div_ps(weights, _mm256_add_ps(weights, _mm256_loadu_ps(norms + 8 * octet)));
    return _mm256_mul_ps(weights, _mm256_set1_ps(term->query_weight));
}

ASC_AVX2 ASC_INLINE unsigned avx2_add_entry(const asc_term *term, uint32_t posting, unsigned mask,
                                            const float *norms, size_t octet, double *sums) {
    __m256 products = avx2_contributions(term, avx2_expand(term, posting, mask), norms, octet);
    __m256d low = _mm256_cvtps_pd(_mm256_castps256_ps128(products));
    __m256d high = _mm256_cvtps_pd(_mm256_extractf128_ps(products, 1));
    _mm256_storeu_pd(sums, _mm256_add_pd(_mm256_loadu_pd(sums), low));
    _mm256_storeu_pd(sums + 4, _mm256_add_pd(_mm256_loadu_pd(sums + 4), high));
    return __builtin_popcount(mask);
}

ASC_AVX2 static void avx2_add_weights(const asc_term *term, const asc_entry_ref *refs, size_t count,
                                      const float *norms, const asc_batch *batch) {
    asc_add_weights(avx2_add_entry, term, refs, count, norms, batch);
}

ASC_AVX2 static size_t avx2_list_row(const uint8_t *row, size_t count, uint16_t *list) {
    const __m256i nibbles = _mm256_set1_epi16((int16_t)0xf00f);
    __m128i first = _mm_setzero_si128();
    uint16_t *end = list;
    for (size_t i = 0; i < count; i += 32) {
        asc_prefetch(row + i / 2 + ASC_ROW_PREFETCH);
        __m256i pairs = _mm256_cvtepu8_epi16(_mm_loadu_si128((const __m128i *)(row + i / 2)));
        __m256i codes = _mm256_and_si256(pairs | _mm256_slli_epi16(pairs, 8), nibbles);
        unsigned held = ~_mm256_movemask_epi8(_mm256_cmpeq_epi8(codes, _mm256_setzero_si256()));
        for (int eighth = 0; eighth < 4; eighth++, held >>= 8) {
            __m128i lanes =
                _mm_cvtepu8_epi16(_mm_loadl_epi64((const __m128i *)avx2_set_lanes[held & 255]));
            _mm_storeu_si128((__m128i *)end, _mm_add_epi16(first, _mm_slli_epi16(lanes, 4)));
            end += __builtin_popcount(held & 255);
            first = _mm_add_epi16(first, _mm_set1_epi16(8 << 4));
        }
    }
    return end - list;
}

ASC_AVX2 static void avx2_add_piece(const asc_term *term, const uint16_t *list, size_t length,
                                    asc_entry_cursor *cursor, const float *norms, double *sums) {
    asc_add_piece(avx2_add_entry, term, list, length, cursor, norms, sums);
}

ASC_AVX2 static void avx2_sift(asc_batch *batch, double unit, double least) {
    const asc_batch all = *batch;
    size_t kept = 0;
    for (size_t i = 0; i < all.count; i++) {
        __m256d low = _mm256_loadu_pd(all.sums + 8 * i),
                high = _mm256_loadu_pd(all.sums + 8 * i + 4);
        __m256d needed = _mm256_set1_pd(least - all.unspent[i] * unit);
        _mm256_storeu_pd(all.sums + 8 * kept, low);
        _mm256_storeu_pd(all.sums + 8 * kept + 4, high);
        all.octets[kept] = all.octets[i];
        all.unspent[kept] = all.unspent[i];
        kept +=
            _mm256_movemask_pd(_mm256_cmp_pd(_mm256_max_pd(low, high), needed, _CMP_GE_OQ)) != 0;
    }
    batch->count = kept;
}

/* Appends the lanes of one octet's scores that `mask` marks. */
ASC_AVX2 ASC_INLINE size_t avx2_emit(__m256 scores, unsigned mask, uint32_t octet, asc_hit *hits) {
    __m256i lanes = avx2_lanes_to_pair(mask);
    __m256i slots = _mm256_add_epi32(lanes, _mm256_set1_epi32((int32_t)(8 * octet)));
    avx2_store_pairs(hits, slots, _mm256_permutevar8x32_epi32(_mm256_castps_si256(scores), lanes));
    return __builtin_popcount(mask);
}

ASC_AVX2 ASC_INLINE __m256 avx2_scores(const double *sums) {
    return _mm256_set_m128(_mm256_cvtpd_ps(_mm256_loadu_pd(sums + 4)),
                           _mm256_cvtpd_ps(_mm256_loadu_pd(sums)));
}

ASC_AVX2 ASC_INLINE unsigned avx2_count_matching(__m256 scores) {
    return __builtin_popcount(
        _mm256_movemask_ps(_mm256_cmp_ps(scores, _mm256_setzero_ps(), _CMP_GT_OQ)));
}

ASC_AVX2 ASC_INLINE unsigned avx2_reaching(__m256 scores, float least) {
    return _mm256_movemask_ps(_mm256_cmp_ps(scores, _mm256_set1_ps(least), _CMP_GE_OQ));
}

ASC_AVX2 static size_t avx2_harvest(const asc_batch *batch, float least, asc_hit *hits,
                                    uint64_t *scored) {
    const uint32_t *octets = batch->octets;
    const double *sums = batch->sums;
    size_t count = batch->count, found = 0, matching = 0;
    for (size_t i = 0; i < count; i++, sums += 8) {
        __m256 scores = avx2_scores(sums);
        matching += avx2_count_matching(scores);
        found += avx2_emit(scores, avx2_reaching(scores, least), octets[i], hits + found);
    }
    *scored += matching;
    return found;
}

/* Few of a whole window's octets hold a hit, so a branch pays here. */
ASC_AVX2 static size_t avx2_drain(double *sums, uint32_t first, size_t count, float least,
                                  asc_hit *hits, uint64_t *scored) {
    size_t found = 0, matching = 0;
    for (size_t i = 0; i < count; i++, sums += 8) {
        __m256 scores = avx2_scores(sums);
        unsigned mask = avx2_reaching(scores, least);
        if (mask) found += avx2_emit(scores, mask, first + i, hits + found);
        matching += avx2_count_matching(scores);
        _mm256_storeu_pd(sums, _mm256_setzero_pd());
        _mm256_storeu_pd(sums + 4, _mm256_setzero_pd());
    }
    *scored += matching;
    return found;
}

static const asc_kernels asc_avx2 = {
    "avx2",           avx2_add_rows,     avx2_run_maxima, avx2_count_at_least, avx2_select,
    avx2_find_in_row, avx2_find_in_list, avx2_resolve,    avx2_add_weights,    avx2_sift,
    avx2_harvest,     avx2_list_row,     avx2_add_piece,  avx2_drain,
};

#endif
