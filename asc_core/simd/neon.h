/* 128-bit kernels for AArch64. They use only Armv8.0, so every such CPU runs them.
 *
 * NEON has no instruction that gathers a comparison's lanes into a mask, and moving a value from a
 * vector to a general register takes several cycles. So counts stay in vectors until a loop ends,
 * and no loop waits for such a move before it can load its next input.
 */
#ifndef ASC_NEON_H
#define ASC_NEON_H

#include <arm_neon.h>

#include "portable.h"

enum {
    NEON_INTEGER_BITS = 16, /* the widest integer weight */
    NEON_NARROW_BITS = 9,   /* the widest that fits two bytes, at whichever bit it starts */
    NEON_CHUNK = 128,       /* entries that add_piece takes at a time; their slots need 2 KiB */
    NEON_DENSE = 4,         /* postings per entry from which whole octets take fewer instructions */
};

/* How to unpack eight integers: the two bytes in which each starts, and its shift. */
typedef struct {
    uint8_t picks[16];
    int16_t shifts[8]; /* negative, which means to the right */
} neon_packing;

/* Lookup tables stand in for masked expand and compress. They share one struct so that a loop needs
 * few registers for their addresses. */
static struct {
    /* By mask: its number of set lanes. A scalar popcount would go through a vector register. */
    uint8_t counts[256];
    /* By mask: the set lanes in order, then zeros. */
    uint16_t set_lanes[256][8];
    /* By mask: the byte shuffle that gives its n-th set lane the n-th of eight 32-bit values, and
     * clears the other lanes. The values' low halves are in one vector, and their high halves in
     * the next. Integers have no high halves, and a shuffle reads a missing vector as zeros. */
    uint8_t spreads[256][32];
    /* By index in a stripe: the bits of the even codes before it, and of the odd ones. */
    uint8_t codes_before[ASC_STRIPE][2][ASC_STRIPE / 2];
    /* By width, and by the bit of its byte at which the first integer starts. */
    neon_packing packings[NEON_INTEGER_BITS + 1][8];
} neon_tables __attribute__((aligned(64)));

static void neon_prepare(void) {
    memset(neon_tables.spreads, UINT8_MAX, sizeof neon_tables.spreads);
    for (unsigned mask = 0; mask < 256; mask++) {
        unsigned rank = 0;
        for (unsigned lane = 0; lane < 8; lane++) {
            if (!(mask >> lane & 1)) continue;
            const uint8_t picks[4] = {2 * rank, 2 * rank + 1, 16 + 2 * rank, 16 + 2 * rank + 1};
            memcpy(neon_tables.spreads[mask] + 4 * lane, picks, sizeof picks);
            neon_tables.set_lanes[mask][rank++] = lane;
        }
        neon_tables.counts[mask] = rank;
    }
    for (unsigned index = 0; index < ASC_STRIPE; index++)
        for (unsigned earlier = 0; earlier < index; earlier++)
            neon_tables.codes_before[index][earlier % 2][earlier / 2] = 15 << earlier % 2 * 4;
    for (int bits = 1; bits <= NEON_INTEGER_BITS; bits++)
        for (int first = 0; first < 8; first++)
            for (int lane = 0, bit = first; lane < 8; lane++, bit += bits) {
                neon_packing *packing = &neon_tables.packings[bits][first];
                packing->picks[2 * lane] = bit / 8;
                packing->picks[2 * lane + 1] = bit / 8 + 1;
                packing->shifts[lane] = -(bit % 8);
            }
}

/* The sums of even and odd positions stay apart, and in registers, until the last row. A step takes
 * a whole cache line of each row. */
static void neon_add_rows(uint16_t *bounds, const uint8_t *const *rows, const uint8_t *luts,
                          size_t row_count, size_t first, size_t count) {
    for (size_t i = 0; i < count; i += ASC_ROW_STEP) {
        uint16x8_t even[8], odd[8];
#pragma GCC unroll 8
        for (size_t j = 0; j < 8; j++) {
            uint16x8x2_t both = vld2q_u16(bounds + i + 16 * j);
            even[j] = both.val[0], odd[j] = both.val[1];
        }
        for (size_t r = 0; r < row_count; r++) {
            const uint8_t *at = rows[r] + (first + i) / 2;
            asc_prefetch(at + ASC_ROW_PREFETCH);
            uint8x16_t lut = vld1q_u8(luts + 16 * r);
#pragma GCC unroll 4
            for (size_t j = 0; j < 8; j += 2) {
                uint8x16_t codes = vld1q_u8(at + 8 * j);
                uint8x16_t low = vqtbl1q_u8(lut, vandq_u8(codes, vdupq_n_u8(15)));
                uint8x16_t high = vqtbl1q_u8(lut, vshrq_n_u8(codes, 4));
                even[j] = vaddw_u8(even[j], vget_low_u8(low));
                odd[j] = vaddw_u8(odd[j], vget_low_u8(high));
                even[j + 1] = vaddw_high_u8(even[j + 1], low);
                odd[j + 1] = vaddw_high_u8(odd[j + 1], high);
            }
        }
#pragma GCC unroll 8
        for (size_t j = 0; j < 8; j++) {
            uint16x8x2_t both = {{even[j], odd[j]}};
            vst2q_u16(bounds + i + 16 * j, both);
        }
    }
}

/* Folds two runs of 16 into four values each. */
ASC_INLINE uint16x8_t neon_fold_two_runs(const uint16_t *values) {
    return vpmaxq_u16(vmaxq_u16(vld1q_u16(values), vld1q_u16(values + 8)),
                      vmaxq_u16(vld1q_u16(values + 16), vld1q_u16(values + 24)));
}

/* Runs of 16, a default cluster's segments, go eight at a time through a tree of maxima. */
static void neon_run_maxima(const uint16_t *values, size_t run, size_t runs, uint16_t *maxima) {
    size_t i = 0;
    for (; run == 16 && i + 8 <= runs; i += 8, values += 8 * 16) {
        uint16x8_t front = vpmaxq_u16(neon_fold_two_runs(values), neon_fold_two_runs(values + 32));
        uint16x8_t back =
            vpmaxq_u16(neon_fold_two_runs(values + 64), neon_fold_two_runs(values + 96));
        vst1q_u16(maxima + i, vpmaxq_u16(front, back));
    }
    portable_run_maxima(values, run, runs - i, maxima + i);
}

static size_t neon_count_at_least(const uint16_t *values, size_t count, uint16_t least) {
    const uint16x8_t floor = vdupq_n_u16(least);
    uint32x4_t found = vdupq_n_u32(0);
    for (; count >= 32; count -= 32, values += 32) {
        uint16x8_t reaching = vdupq_n_u16(0);
#pragma GCC unroll 4
        for (size_t j = 0; j < 32; j += 8) /* a true lane is -1 */
            reaching = vsubq_u16(reaching, vcgeq_u16(vld1q_u16(values + j), floor));
        found = vpadalq_u16(found, reaching);
    }
    return vaddvq_u32(found) + portable_count_at_least(values, count, least);
}

/* A bit for each true lane of a comparison. */
ASC_INLINE unsigned neon_mask_of(uint16x8_t truths) {
    const uint16x8_t bits = {1, 2, 4, 8, 16, 32, 64, 128};
    return vaddvq_u16(vandq_u16(truths, bits));
}

/* Appends first + lane for each lane that `mask` marks, and returns the new end. */
ASC_INLINE uint32_t *neon_append_lanes(uint32_t *end, uint32_t first, size_t mask) {
    uint16x8_t lanes = vld1q_u16(neon_tables.set_lanes[mask]);
    vst1q_u32(end, vaddw_u16(vdupq_n_u32(first), vget_low_u16(lanes)));
    vst1q_u32(end + 4, vaddw_high_u16(vdupq_n_u32(first), lanes));
    return end + neon_tables.counts[mask];
}

static size_t neon_select(const uint16_t *values, size_t count, uint16_t least, uint16_t most,
                          uint32_t base, uint32_t *chosen) {
    const uint16x8_t floor = vdupq_n_u16(least), range = vdupq_n_u16(most - least);
    const uint16x8_t low_bits = {1, 2, 4, 8, 16, 32, 64, 128}, high_bits = vshlq_n_u16(low_bits, 8);
    uint32_t *end = chosen;
    for (size_t i = 0; i < count; i += 16) {
        uint16x8_t front = vcleq_u16(vsubq_u16(vld1q_u16(values + i), floor), range);
        uint16x8_t back = vcleq_u16(vsubq_u16(vld1q_u16(values + i + 8), floor), range);
        unsigned mask = vaddvq_u16(vbslq_u16(low_bits, front, vandq_u16(back, high_bits)));
        if (count > 16 && !mask) continue; /* a long array is mostly misses */
        if (count - i < 16) mask = asc_low_bits(mask, count - i);
        end = neon_append_lanes(end, base + i, mask & 255);
        end = neon_append_lanes(end, base + i + 8, mask >> 8);
    }
    return end - chosen;
}

static size_t neon_find_in_row(const uint8_t *row, const uint32_t *ranks, const uint32_t *octets,
                               size_t count, asc_entry_ref *refs) {
    asc_entry_ref *end = refs;
    for (size_t i = 0; i < count; i++) {
        size_t octet = octets[i], stripe = octet / ASC_STRIPE;
        const uint8_t *codes = row + stripe * (ASC_STRIPE / 2);
        const uint8_t *even = neon_tables.codes_before[octet % ASC_STRIPE][0];
        const uint8_t *odd = neon_tables.codes_before[octet % ASC_STRIPE][1];
        uint8x16_t front = vld1q_u8(codes), back = vld1q_u8(codes + 16);
        uint8x16_t held = vaddq_u8(
            vaddq_u8(vtstq_u8(front, vld1q_u8(even)), vtstq_u8(back, vld1q_u8(even + 16))),
            vaddq_u8(vtstq_u8(front, vld1q_u8(odd)), vtstq_u8(back, vld1q_u8(odd + 16))));
        int8_t minus_entries = vaddvq_s8(vreinterpretq_s8_u8(held)); /* a true lane is -1 */
        unsigned code = asc_row_code(row, octet);
        *end = (asc_entry_ref){ranks[stripe] - minus_entries, i, code};
        end += code != 0;
    }
    return end - refs;
}

static size_t neon_find_in_list(const uint16_t *list, size_t length, uint32_t entry,
                                const uint32_t *octets, size_t first, size_t last,
                                asc_entry_ref *refs) {
    const uint16x8_t front_lanes = {0, 1, 2, 3, 4, 5, 6, 7};
    const uint16x8_t back_lanes = {8, 9, 10, 11, 12, 13, 14, 15};
    const uint16x8_t code_bits = vdupq_n_u16(15);
    size_t found = 0;
    for (size_t i = first; i < last; i++) {
        uint16_t key = asc_list_key(octets[i]);
        size_t index = asc_narrow(list, length, key, 16);
        /* Each item becomes its offset's difference from the key, with its lane's number in place
         * of its code. The least of these is under 16 only if it is the lane of a match. */
        uint16x8_t front = veorq_u16(vld1q_u16(list + index), vdupq_n_u16(key));
        uint16x8_t back = veorq_u16(vld1q_u16(list + index + 8), vdupq_n_u16(key));
        unsigned nearest = vminvq_u16(vminq_u16(vbslq_u16(code_bits, front_lanes, front),
                                                vbslq_u16(code_bits, back_lanes, back)));
        index += nearest % 16;
        refs[found] = (asc_entry_ref){entry + index, i, list[index] & 15};
        found += (nearest < 16) & (index < length);
    }
    return found;
}

/* The functions below take a term's width as a constant, so each inlines into a loop for it. */
typedef enum { NEON_BYTES, NEON_NARROW, NEON_WIDE, NEON_FLOATS } neon_width;

ASC_INLINE neon_width neon_width_of(const asc_term *term) {
    if (term->bits == 8) return NEON_BYTES; /* the usual width of impacts */
    if (term->bits <= NEON_NARROW_BITS) return NEON_NARROW;
    return term->bits == ASC_FLOAT_BITS ? NEON_FLOATS : NEON_WIDE;
}

/* The eight integer weights from `posting` on. */
ASC_INLINE uint16x8_t neon_unpack(const asc_term *term, neon_width width, uint32_t posting) {
    if (width == NEON_BYTES) return vmovl_u8(vld1_u8(term->weights + posting));
    uint64_t bit = (uint64_t)posting * term->bits;
    const neon_packing *packing = neon_tables.packings[term->bits] + bit % 8;
    uint8x16_t bytes = vld1q_u8(term->weights + bit / 8), picks = vld1q_u8(packing->picks);
    int16x8_t shifts = vld1q_s16(packing->shifts);
    uint16x8_t words = vshlq_u16(vreinterpretq_u16_u8(vqtbl1q_u8(bytes, picks)), shifts);
    if (width == NEON_WIDE) { /* an integer can reach into a third byte */
        uint16x8_t next = vreinterpretq_u16_u8(vqtbl1q_u8(bytes, vaddq_u8(picks, vdupq_n_u8(2))));
        words = vorrq_u16(words, vshlq_u16(next, vaddq_s16(shifts, vdupq_n_s16(16))));
    }
    return vandq_u16(words, vdupq_n_u16((1u << term->bits) - 1));
}

typedef struct {
    float32x4_t low, high;
} neon_floats;

/* The eight weights from `posting` on. */
ASC_INLINE neon_floats neon_weights(const asc_term *term, neon_width width, uint32_t posting) {
    if (width == NEON_FLOATS) {
        const uint8_t *bytes = term->weights + sizeof(float) * posting;
        return (neon_floats){vreinterpretq_f32_u8(vld1q_u8(bytes)),
                             vreinterpretq_f32_u8(vld1q_u8(bytes + 16))};
    }
    uint16x8_t words = neon_unpack(term, width, posting);
    return (neon_floats){vcvtq_f32_u32(vmovl_u16(vget_low_u16(words))),
                         vcvtq_f32_u32(vmovl_high_u16(words))};
}

/* An entry's weights in their documents' lanes, with zeros between. */
ASC_INLINE neon_floats neon_expand(const asc_term *term, neon_width width, uint32_t posting,
                                   size_t mask) {
    const uint8_t *spread = neon_tables.spreads[mask];
    uint8x16_t low = vld1q_u8(spread), high = vld1q_u8(spread + 16);
    if (width == NEON_FLOATS) {
        neon_floats weights = neon_weights(term, width, posting);
        uint16x8_t front = vreinterpretq_u16_f32(weights.low);
        uint16x8_t back = vreinterpretq_u16_f32(weights.high);
        uint8x16x2_t halves = {{vreinterpretq_u8_u16(vuzp1q_u16(front, back)),
                                vreinterpretq_u8_u16(vuzp2q_u16(front, back))}};
        return (neon_floats){vreinterpretq_f32_u8(vqtbl2q_u8(halves, low)),
                             vreinterpretq_f32_u8(vqtbl2q_u8(halves, high))};
    }
    uint8x16_t words = vreinterpretq_u8_u16(neon_unpack(term, width, posting));
    return (neon_floats){vcvtq_f32_u32(vreinterpretq_u32_u8(vqtbl1q_u8(words, low))),
                         vcvtq_f32_u32(vreinterpretq_u32_u8(vqtbl1q_u8(words, high)))};
}

ASC_INLINE float32x4_t neon_saturate(float32x4_t frequencies, float32x4_t norms) {
    return vdivq_f32(frequencies, vaddq_f32(frequencies, norms));
}

/* Adds an entry to all eight of an octet's sums, at the same cost whatever its mask. */
ASC_INLINE void neon_add_octet(const asc_term *term, neon_width width, uint32_t posting,
                               size_t mask, const float *norms, size_t octet, double *sums) {
    neon_floats weights = neon_expand(term, width, posting, mask);
    if (norms) {
        weights.low = neon_saturate(weights.low, vld1q_f32(norms + 8 * octet));
        weights.high = neon_saturate(weights.high, vld1q_f32(norms + 8 * octet + 4));
    }
    float32x4_t low = vmulq_n_f32(weights.low, term->query_weight);
    float32x4_t high = vmulq_n_f32(weights.high, term->query_weight);
    float64x2_t a = vaddq_f64(vld1q_f64(sums), vcvt_f64_f32(vget_low_f32(low)));
    float64x2_t b = vaddq_f64(vld1q_f64(sums + 2), vcvt_high_f64_f32(low));
    float64x2_t c = vaddq_f64(vld1q_f64(sums + 4), vcvt_f64_f32(vget_low_f32(high)));
    float64x2_t d = vaddq_f64(vld1q_f64(sums + 6), vcvt_high_f64_f32(high));
    vst1q_f64(sums, a), vst1q_f64(sums + 2, b), vst1q_f64(sums + 4, c), vst1q_f64(sums + 6, d);
}

/* What one posting adds to the sum of the document in `slot`. */
ASC_INLINE float neon_contribution(const asc_term *term, neon_width width, uint32_t posting,
                                   const float *norms, size_t slot) {
    float weight;
    if (width == NEON_FLOATS) {
        memcpy(&weight, term->weights + sizeof weight * posting, sizeof weight);
    } else {
        uint64_t bit = (uint64_t)posting * term->bits;
        weight = (uint32_t)asc_low_bits(asc_load64(term->weights + bit / 8) >> bit % 8, term->bits);
    }
    if (norms) weight /= weight + norms[slot];
    return term->query_weight * weight;
}

/* Most of a text's entries have one posting. Dividing eight lanes for it would keep a Neoverse
 * core's divider busy several times as long, so those entries are worth a branch. */
ASC_INLINE void neon_add_refs(const asc_term term, neon_width width, const asc_entry_ref *refs,
                              size_t count, const float *norms, const asc_batch batch) {
    for (const asc_entry_ref *ref = refs; ref < refs + count; ref++) {
        size_t mask = ref->tag, octet = batch.octets[ref->target];
        double *sums = batch.sums + 8 * (size_t)ref->target;
        if (norms && neon_tables.counts[mask] == 1) {
            size_t lane = __builtin_ctzll(mask);
            sums[lane] += neon_contribution(&term, width, ref->at, norms, 8 * octet + lane);
        } else {
            neon_add_octet(&term, width, ref->at, mask, norms, octet, sums);
        }
    }
}

/* The usual kinds of term get a loop each. The rest share one that tests their kind as it goes. */
static void neon_add_weights(const asc_term *term, const asc_entry_ref *refs, size_t count,
                             const float *norms, const asc_batch *batch) {
    neon_width width = neon_width_of(term);
    if (norms && term->bits <= NEON_NARROW_BITS)
        neon_add_refs(*term, NEON_NARROW, refs, count, norms, *batch);
    else if (!norms && width == NEON_BYTES)
        neon_add_refs(*term, NEON_BYTES, refs, count, NULL, *batch);
    else if (!norms && width == NEON_NARROW)
        neon_add_refs(*term, NEON_NARROW, refs, count, NULL, *batch);
    else if (!norms && width == NEON_FLOATS)
        neon_add_refs(*term, NEON_FLOATS, refs, count, NULL, *batch);
    else
        neon_add_refs(*term, width, refs, count, norms, *batch);
}

/* Reads 32 codes. Each byte gets a bit for each of its two that is not zero, placed so that four
 * bytes in a row add up to the mask of their eight codes. */
ASC_INLINE uint8x16_t neon_held_bits(const uint8_t *at) {
    uint8x16_t codes = vld1q_u8(at);
    uint8x16_t even = vtstq_u8(codes, vdupq_n_u8(0x0f)), odd = vtstq_u8(codes, vdupq_n_u8(0xf0));
    return vandq_u8(vbslq_u8(vdupq_n_u8(0x55), even, odd),
                    vreinterpretq_u8_u32(vdupq_n_u32(0xc0300c03)));
}

static size_t neon_list_row(const uint8_t *row, size_t count, uint16_t *list) {
    uint8_t masks[ASC_WINDOW / 8];
    for (size_t i = 0; i < count; i += ASC_ROW_STEP) {
        const uint8_t *at = row + i / 2;
        asc_prefetch(at + ASC_ROW_PREFETCH);
        uint8x16_t front = vpaddq_u8(neon_held_bits(at), neon_held_bits(at + 16));
        uint8x16_t back = vpaddq_u8(neon_held_bits(at + 32), neon_held_bits(at + 48));
        vst1q_u8(masks + i / 8, vpaddq_u8(front, back));
    }
    uint16x8_t first = vdupq_n_u16(0);
    uint16_t *end = list;
    for (size_t i = 0; i < count / 8; i += 8) {
#pragma GCC unroll 8
        for (size_t j = 0; j < 8; j++) {
            size_t mask = masks[i + j];
            uint16x8_t lanes = vld1q_u16(neon_tables.set_lanes[mask]);
            vst1q_u16(end, vaddq_u16(first, vshlq_n_u16(lanes, 4)));
            end += neon_tables.counts[mask];
            first = vaddq_u16(first, vdupq_n_u16(8 << 4));
        }
    }
    return end - list;
}

/* Writes the slot of each of the entries' postings, and returns how many. */
ASC_INLINE size_t neon_list_slots(const uint16_t *list, const uint8_t *masks, size_t length,
                                  uint16_t *slots) {
    uint16_t *end = slots;
    for (size_t i = 0; i < length; i++) {
        size_t mask = masks[i];
        uint16x8_t octet = vshrq_n_u16(vld1q_dup_u16(list + i), 4);
        vst1q_u16(end, vsliq_n_u16(vld1q_u16(neon_tables.set_lanes[mask]), octet, 3));
        end += neon_tables.counts[mask];
    }
    return end - slots;
}

/* Adds the weights of four postings to the sums of their slots, which all differ. */
ASC_INLINE void neon_add_four(const asc_term *term, float32x4_t weights, const uint16_t *slots,
                              const float *norms, double *sums) {
    size_t a = slots[0], b = slots[1], c = slots[2], d = slots[3];
    if (norms)
        weights = neon_saturate(weights, (float32x4_t){norms[a], norms[b], norms[c], norms[d]});
    float32x4_t products = vmulq_n_f32(weights, term->query_weight);
    float64x2_t low = {sums[a], sums[b]}, high = {sums[c], sums[d]};
    low = vaddq_f64(low, vcvt_f64_f32(vget_low_f32(products)));
    high = vaddq_f64(high, vcvt_high_f64_f32(products));
    sums[a] = low[0], sums[b] = low[1], sums[c] = high[0], sums[d] = high[1];
}

/* Adds entries with few postings each, and returns how many they had. A piece's weights lie in a
 * row, so once their slots are listed they fill every lane, and no branch depends on a mask. */
ASC_INLINE size_t neon_add_sparse(const asc_term *term, neon_width width, uint32_t posting,
                                  const uint16_t *list, const uint8_t *masks, size_t length,
                                  const float *norms, double *sums) {
    uint16_t slots[8 * NEON_CHUNK];
    size_t count = neon_list_slots(list, masks, length, slots), i = 0;
    for (; i + 8 <= count; i += 8) {
        neon_floats weights = neon_weights(term, width, posting + i);
        neon_add_four(term, weights.low, slots + i, norms, sums);
        neon_add_four(term, weights.high, slots + i + 4, norms, sums);
    }
    for (; i < count; i++)
        sums[slots[i]] += neon_contribution(term, width, posting + i, norms, slots[i]);
    return count;
}

/* Copies the masks of some whole groups into a row, and returns whether their entries are dense. */
ASC_INLINE int neon_copy_masks(const asc_group *groups, size_t count, uint8_t *masks) {
    uint8x8_t postings = vdup_n_u8(0);
    _Static_assert(8 * (NEON_CHUNK / ASC_GROUP) <= UINT8_MAX, "A lane must not overflow.");
    for (size_t i = 0; i < count; i++) {
        uint8x8_t group = vld1_u8(groups[i].masks);
        vst1_u8(masks + ASC_GROUP * i, group);
        postings = vadd_u8(postings, vcnt_u8(group));
    }
    return vaddlv_u8(postings) >= NEON_DENSE * ASC_GROUP * count;
}

ASC_INLINE void neon_add_entries(const asc_term term, neon_width width, const uint16_t *list,
                                 size_t length, asc_entry_cursor *cursor, const float *norms,
                                 double *sums) {
    size_t entry = cursor->entry, end = entry + length;
    uint32_t posting = cursor->posting;
    while (entry < end) {
        /* A chunk starts with a group, whose first entries may belong to the previous piece. */
        size_t skipped = entry % ASC_GROUP, left = skipped + end - entry;
        size_t size = left < NEON_CHUNK ? left : NEON_CHUNK, count = size - skipped;
        size_t groups = (size + ASC_GROUP - 1) / ASC_GROUP;
        uint8_t chunk[NEON_CHUNK];
        const uint8_t *masks = chunk + skipped;
        if (neon_copy_masks(term.groups + entry / ASC_GROUP, groups, chunk)) {
            for (size_t i = 0; i < count; i++) {
                size_t octet = list[i] >> 4, mask = masks[i];
                neon_add_octet(&term, width, posting, mask, norms, octet, sums + 8 * octet);
                posting += neon_tables.counts[mask];
            }
        } else {
            posting += neon_add_sparse(&term, width, posting, list, masks, count, norms, sums);
        }
        list += count, entry += count;
    }
    *cursor = (asc_entry_cursor){end, posting};
}

static void neon_add_piece(const asc_term *term, const uint16_t *list, size_t length,
                           asc_entry_cursor *cursor, const float *norms, double *sums) {
    neon_width width = neon_width_of(term);
    if (norms && term->bits <= NEON_NARROW_BITS)
        neon_add_entries(*term, NEON_NARROW, list, length, cursor, norms, sums);
    else if (!norms && width == NEON_BYTES)
        neon_add_entries(*term, NEON_BYTES, list, length, cursor, NULL, sums);
    else if (!norms && width == NEON_NARROW)
        neon_add_entries(*term, NEON_NARROW, list, length, cursor, NULL, sums);
    else if (!norms && width == NEON_FLOATS)
        neon_add_entries(*term, NEON_FLOATS, list, length, cursor, NULL, sums);
    else
        neon_add_entries(*term, width, list, length, cursor, norms, sums);
}

static void neon_sift(asc_batch *batch, double unit, double least) {
    const asc_batch all = *batch;
    size_t kept = 0;
    for (size_t i = 0; i < all.count; i++) {
        const double *from = all.sums + 8 * i;
        float64x2_t a = vld1q_f64(from), b = vld1q_f64(from + 2);
        float64x2_t c = vld1q_f64(from + 4), d = vld1q_f64(from + 6);
        uint32_t octet = all.octets[i], unspent = all.unspent[i];
        double *to = all.sums + 8 * kept;
        vst1q_f64(to, a), vst1q_f64(to + 2, b), vst1q_f64(to + 4, c), vst1q_f64(to + 6, d);
        all.octets[kept] = octet;
        all.unspent[kept] = unspent;
        double best = vmaxnmvq_f64(vmaxnmq_f64(vmaxnmq_f64(a, b), vmaxnmq_f64(c, d)));
        kept += best >= least - unspent * unit;
    }
    batch->count = kept;
}

ASC_INLINE neon_floats neon_scores(const double *sums) {
    return (neon_floats){vcvt_high_f32_f64(vcvt_f32_f64(vld1q_f64(sums)), vld1q_f64(sums + 2)),
                         vcvt_high_f32_f64(vcvt_f32_f64(vld1q_f64(sums + 4)), vld1q_f64(sums + 6))};
}

/* Adds to the lanes of `matching` one for each positive score. */
ASC_INLINE uint32x4_t neon_count_matching(uint32x4_t matching, neon_floats scores) {
    return vsubq_u32(matching, vaddq_u32(vcgtzq_f32(scores.low), vcgtzq_f32(scores.high)));
}

/* Writes four hits, for the given lanes of an octet's scores. */
ASC_INLINE void neon_emit_four(uint8x16x2_t scores, uint32x4_t lanes, uint32_t octet,
                               asc_hit *hits) {
    uint32x4_t picks = vmlaq_n_u32(vdupq_n_u32(0x03020100), lanes, 0x04040404);
    uint32x4_t kept = vreinterpretq_u32_u8(vqtbl2q_u8(scores, vreinterpretq_u8_u32(picks)));
    uint32x4_t slots = vaddq_u32(lanes, vdupq_n_u32(8 * octet));
    vst1q_u8((uint8_t *)hits, vreinterpretq_u8_u32(vzip1q_u32(slots, kept)));
    vst1q_u8((uint8_t *)(hits + 2), vreinterpretq_u8_u32(vzip2q_u32(slots, kept)));
}

/* Appends those of one octet's scores that reach `least`, and returns the new end. */
ASC_INLINE asc_hit *neon_emit(neon_floats scores, float least, uint32_t octet, asc_hit *end) {
    uint16x8_t low = vreinterpretq_u16_u32(vcgeq_f32(scores.low, vdupq_n_f32(least)));
    uint16x8_t high = vreinterpretq_u16_u32(vcgeq_f32(scores.high, vdupq_n_f32(least)));
    size_t mask = neon_mask_of(vuzp1q_u16(low, high)), count = neon_tables.counts[mask];
    uint16x8_t lanes = vld1q_u16(neon_tables.set_lanes[mask]);
    uint8x16x2_t bytes = {{vreinterpretq_u8_f32(scores.low), vreinterpretq_u8_f32(scores.high)}};
    neon_emit_four(bytes, vmovl_u16(vget_low_u16(lanes)), octet, end);
    /* Once there is a threshold few octets have more hits, so this branch is easy to predict. */
    if (count > 4) neon_emit_four(bytes, vmovl_high_u16(lanes), octet, end + 4);
    return end + count;
}

static size_t neon_harvest(const asc_batch *batch, float least, asc_hit *hits, uint64_t *scored) {
    const asc_batch all = *batch;
    uint32x4_t matching = vdupq_n_u32(0);
    asc_hit *end = hits;
    for (size_t i = 0; i < all.count; i++) {
        neon_floats scores = neon_scores(all.sums + 8 * i);
        matching = neon_count_matching(matching, scores);
        end = neon_emit(scores, least, all.octets[i], end);
    }
    *scored += vaddlvq_u32(matching);
    return end - hits;
}

/* Few of a whole window's octets hold a hit, so a branch pays here. */
static size_t neon_drain(double *sums, uint32_t first, size_t count, float least, asc_hit *hits,
                         uint64_t *scored) {
    uint32x4_t matching = vdupq_n_u32(0);
    asc_hit *end = hits;
    for (size_t i = 0; i < count; i++, sums += 8) {
        neon_floats scores = neon_scores(sums);
        memset(sums, 0, 8 * sizeof *sums);
        matching = neon_count_matching(matching, scores);
        if (vmaxnmvq_f32(vmaxnmq_f32(scores.low, scores.high)) >= least)
            end = neon_emit(scores, least, first + i, end);
    }
    *scored += vaddlvq_u32(matching);
    return end - hits;
}

/* resolve has nothing to put in lanes: each ref reads and writes places of its own. */
static const asc_kernels asc_neon = {
    "neon",           neon_add_rows,     neon_run_maxima,  neon_count_at_least, neon_select,
    neon_find_in_row, neon_find_in_list, portable_resolve, neon_add_weights,    neon_sift,
    neon_harvest,     neon_list_row,     neon_add_piece,   neon_drain,
};

#endif
