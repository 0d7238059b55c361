/* 512-bit kernels, for any CPU since Skylake-SP or Zen 4. Where wider registers and masks gain
 * nothing, the AVX2 kernel is reused. */
#ifndef ASC_AVX512_H
#define ASC_AVX512_H

#include "avx2.h"

#define ASC_AVX512 __attribute__((target("avx512f,avx512bw,avx512vl,avx2,bmi,bmi2,popcnt")))
#define ASC_HAS_AVX512                                                          \
    (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") && \
     __builtin_cpu_supports("avx512vl"))

ASC_AVX512 ASC_INLINE void avx512_add_to(uint16_t *bounds, __m512i values) {
    _mm512_storeu_si512(bounds, _mm512_add_epi16(_mm512_loadu_si512(bounds), values));
}

/* As avx2_add_rows, on a cache line of each row at a time. */
ASC_AVX512 static void avx512_add_rows(uint16_t *bounds, const uint8_t *const *rows,
                                       const uint8_t *luts, size_t row_count, size_t first,
                                       size_t count) {
    const __m512i nibble = _mm512_set1_epi8(15);
    for (size_t i = 0; i < count; i += 128) {
        __m512i s0 = _mm512_setzero_si512(), s1 = s0, s2 = s0, s3 = s0;
        for (size_t r = 0; r < row_count; r++) {
            const uint8_t *at = rows[r] + (first + i) / 2;
            asc_prefetch(at + ASC_ROW_PREFETCH);
            __m512i codes = _mm512_loadu_si512(at);
            __m512i lut = _mm512_broadcast_i32x4(_mm_loadu_si128((const __m128i *)luts + r));
            __m512i low = _mm512_shuffle_epi8(lut, _mm512_and_si512(codes, nibble));
            __m512i high =
                _mm512_shuffle_epi8(lut, _mm512_and_si512(_mm512_srli_epi16(codes, 4), nibble));
            s0 = _mm512_add_epi16(s0, low);
            s1 = _mm512_add_epi16(s1, high);
            s2 = _mm512_add_epi16(s2, _mm512_srli_epi16(low, 8));
            s3 = _mm512_add_epi16(s3, _mm512_srli_epi16(high, 8));
        }
        s0 = _mm512_sub_epi16(s0, _mm512_slli_epi16(s2, 8));
        s1 = _mm512_sub_epi16(s1, _mm512_slli_epi16(s3, 8));
        __m512i low01 = _mm512_unpacklo_epi16(s0, s1), high01 = _mm512_unpackhi_epi16(s0, s1);
        __m512i low23 = _mm512_unpacklo_epi16(s2, s3), high23 = _mm512_unpackhi_epi16(s2, s3);
        __m512i a = _mm512_unpacklo_epi32(low01, low23), b = _mm512_unpackhi_epi32(low01, low23);
        __m512i c = _mm512_unpacklo_epi32(high01, high23);
        __m512i d = _mm512_unpackhi_epi32(high01, high23);
        /* Transpose the 4 x 4 matrix of 128-bit quarters. */
        __m512i ab01 = _mm512_shuffle_i32x4(a, b, 0x44), ab23 = _mm512_shuffle_i32x4(a, b, 0xee);
        __m512i cd01 = _mm512_shuffle_i32x4(c, d, 0x44), cd23 = _mm512_shuffle_i32x4(c, d, 0xee);
        avx512_add_to(bounds + i, _mm512_shuffle_i32x4(ab01, cd01, 0x88));
        avx512_add_to(bounds + i + 32, _mm512_shuffle_i32x4(ab01, cd01, 0xdd));
        avx512_add_to(bounds + i + 64, _mm512_shuffle_i32x4(ab23, cd23, 0x88));
        avx512_add_to(bounds + i + 96, _mm512_shuffle_i32x4(ab23, cd23, 0xdd));
    }
}

/* The lanes of a 32-lane load that are within `remaining` items. */
ASC_AVX512 ASC_INLINE __mmask32 avx512_within(size_t remaining) {
    return _bzhi_u32(UINT32_MAX, remaining < 32 ? remaining : 32);
}

ASC_AVX512 static size_t avx512_count_at_least(const uint16_t *values, size_t count,
                                               uint16_t least) {
    const __m512i floor = _mm512_set1_epi16((int16_t)least);
    size_t found = 0;
    for (size_t i = 0; i < count; i += 32)
        found += __builtin_popcount(_mm512_cmpge_epu16_mask(_mm512_loadu_si512(values + i), floor) &
                                    avx512_within(count - i));
    return found;
}

ASC_AVX512 static size_t avx512_select(const uint16_t *values, size_t count, uint16_t least,
                                       uint16_t most, uint32_t base, uint32_t *chosen) {
    const __m256i floor = _mm256_set1_epi16((int16_t)least);
    const __m256i range = _mm256_set1_epi16((int16_t)(most - least));
    const __m512i lanes = _mm512_set_epi32(15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0);
    size_t found = 0;
    for (size_t i = 0; i < count; i += 16) {
        __mmask16 mask =
            _mm256_cmple_epu16_mask(_mm256_sub_epi16(avx2_load(values + i), floor), range) &
            avx512_within(count - i);
        __m512i indexes = _mm512_add_epi32(lanes, _mm512_set1_epi32((int32_t)(base + i)));
        /* Compressing straight to memory is microcoded on Zen 4. */
        _mm512_storeu_si512(chosen + found, _mm512_maskz_compress_epi32(mask, indexes));
        found += __builtin_popcount(mask);
    }
    return found;
}

ASC_AVX512 static size_t avx512_find_in_list(const uint16_t *list, size_t length, uint32_t entry,
                                             const uint32_t *octets, size_t first, size_t last,
                                             asc_entry_ref *refs) {
    const __m512i offset_bits = _mm512_set1_epi16(~15);
    size_t found = 0;
    for (size_t i = first; i < last; i++) {
        uint16_t key = asc_list_key(octets[i]);
        size_t index = asc_narrow(list, length, key, 32);
        __m512i offsets = _mm512_and_si512(_mm512_loadu_si512(list + index), offset_bits);
        uint32_t equal = _mm512_cmpeq_epi16_mask(offsets, _mm512_set1_epi16((int16_t)key)) &
                         avx512_within(length - index);
        index += _tzcnt_u32(equal);
        refs[found] = (asc_entry_ref){entry + index, i, list[index] & 15};
        found += equal != 0;
    }
    return found;
}

/* An octet's eight sums fill one register. */
ASC_AVX512 ASC_INLINE unsigned avx512_add_entry(const asc_term *term, uint32_t posting,
                                                unsigned mask, const float *norms, size_t octet,
                                                double *sums) {
    __m256 products = avx2_contributions(term, avx2_expand(term, posting, mask), norms, octet);
    _mm512_storeu_pd(sums, _mm512_add_pd(_mm512_loadu_pd(sums), _mm512_cvtps_pd(products)));
    return __builtin_popcount(mask);
}

ASC_AVX512 static void avx512_add_weights(const asc_term *term, const asc_entry_ref *refs,
                                          size_t count, const float *norms,
                                          const asc_batch *batch) {
    asc_add_weights(avx512_add_entry, term, refs, count, norms, batch);
}

ASC_AVX512 static void avx512_add_piece(const asc_term *term, const uint16_t *list, size_t length,
                                        asc_entry_cursor *cursor, const float *norms,
                                        double *sums) {
    asc_add_piece(avx512_add_entry, term, list, length, cursor, norms, sums);
}

ASC_AVX512 static size_t avx512_harvest(const asc_batch *batch, float least, asc_hit *hits,
                                        uint64_t *scored) {
    const uint32_t *octets = batch->octets;
    const double *sums = batch->sums;
    size_t count = batch->count, found = 0, matching = 0;
    for (size_t i = 0; i < count; i++, sums += 8) {
        __m256 scores = _mm512_cvtpd_ps(_mm512_loadu_pd(sums));
        matching += __builtin_popcount(_mm256_cmp_ps_mask(scores, _mm256_setzero_ps(), _CMP_GT_OQ));
        __mmask8 mask = _mm256_cmp_ps_mask(scores, _mm256_set1_ps(least), _CMP_GE_OQ);
        found += avx2_emit(scores, mask, octets[i], hits + found);
    }
    *scored += matching;
    return found;
}

static const asc_kernels asc_avx512 = {
    "avx512",           avx512_add_rows,  avx2_run_maxima,     avx512_count_at_least,
    avx512_select,      avx2_find_in_row, avx512_find_in_list, avx2_resolve,
    avx512_add_weights, avx2_sift,        avx512_harvest,      avx2_list_row,
    avx512_add_piece,   avx2_drain,
};

#endif
