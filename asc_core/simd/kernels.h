/* The SIMD kernels of a search. Each path (instruction set) has all, and gives the same bits.
 *
 * An octet is eight consecutive document slots, and an entry is one term's postings in one octet.
 * docs/index-format.md describes the rows, lists, groups and weights that these functions read.
 * Kernels may read up to ASC_SLACK bytes past an input and write as far past an output.
 */
#ifndef ASC_KERNELS_H
#define ASC_KERNELS_H

#include <stddef.h>
#include <stdint.h>

enum {
    ASC_SLACK = 128,
    ASC_STRIPE = 64,     /* codes of a row that share one rank */
    ASC_ROW_STEP = 128,  /* rows are padded to this many codes: one 512-bit load */
    ASC_WINDOW = 4096,   /* positions that a list's 12-bit offsets can tell apart */
    ASC_GROUP = 8,       /* entries that share one posting offset */
    ASC_FLOAT_BITS = 32, /* the weight width that means float32; up to 16 means integers */
};

typedef struct __attribute__((packed)) {
    uint32_t first_posting;
    uint8_t masks[ASC_GROUP]; /* per entry, the octet's slots that hold the term */
} asc_group;

typedef struct {
    const asc_group *groups;
    const uint8_t *weights;
    uint32_t bits;
    float query_weight;
} asc_term;

/* Octets that are scored together, in ascending order. */
typedef struct {
    double *sums; /* eight per octet */
    uint32_t *octets;
    uint32_t *unspent; /* per octet, a bound in units on the terms not yet added */
    size_t count;
} asc_batch;

/* Refers to a term's entry in one of a batch's octets. */
typedef struct {
    uint32_t at;     /* the entry's number; after `resolve`, the number of its first posting */
    uint16_t target; /* the octet's index in the batch */
    uint16_t tag;    /* the entry's code; after `resolve`, its mask */
} asc_entry_ref;

/* The next entry and posting to read, in a scan of a term's entries. */
typedef struct {
    uint32_t entry;
    uint32_t posting;
} asc_entry_cursor;

typedef struct {
    uint32_t slot;
    float score;
} asc_hit;

typedef struct {
    const char *name;

    /* bounds[i] += luts[r][code of rows[r] at first + i], for `count` codes and every row.
     * Both `first` and `count` are multiples of ASC_ROW_STEP. */
    void (*add_rows)(uint16_t *bounds, const uint8_t *const *rows, const uint8_t *luts,
                     size_t row_count, size_t first, size_t count);

    /* maxima[i] = the largest of the i-th run of `run` values. */
    void (*run_maxima)(const uint16_t *values, size_t run, size_t runs, uint16_t *maxima);

    size_t (*count_at_least)(const uint16_t *values, size_t count, uint16_t least);

    /* Writes base + i for each values[i] in [least, most], and returns how many. least <= most. */
    size_t (*select)(const uint16_t *values, size_t count, uint16_t least, uint16_t most,
                     uint32_t base, uint32_t *chosen);

    /* Writes a ref for each of `octets` that has an entry in the row, and returns how many. */
    size_t (*find_in_row)(const uint8_t *row, const uint32_t *ranks, const uint32_t *octets,
                          size_t count, asc_entry_ref *refs);

    /* As find_in_row, for octets[first..last), which all lie in one window. `list` is that window's
     * piece, which must not be empty, and `entry` is the number of the piece's first entry. */
    size_t (*find_in_list)(const uint16_t *list, size_t length, uint32_t entry,
                           const uint32_t *octets, size_t first, size_t last, asc_entry_ref *refs);

    /* Rewrites each ref as its first posting and mask, prefetches its weights, and subtracts its
     * code's share from its octet's `unspent`. */
    void (*resolve)(const asc_term *term, const uint16_t *shares, asc_entry_ref *refs, size_t count,
                    uint32_t *unspent);

    /* Adds query_weight * w to the eight sums of each ref. With `norms`, w is tf / (tf + norm),
     * and every norm is above 0. */
    void (*add_weights)(const asc_term *term, const asc_entry_ref *refs, size_t count,
                        const float *norms, const asc_batch *batch);

    /* Keeps the octets in which some sum is at least `least` - unspent * unit. */
    void (*sift)(asc_batch *batch, double unit, double least);

    /* Writes the documents that score `least` (> 0) or more and returns how many. Adds the number
     * of documents with a positive score to `scored`. */
    size_t (*harvest)(const asc_batch *batch, float least, asc_hit *hits, uint64_t *scored);

    /* Writes a list item, with code 0, for each nonzero code among a row's first `count`, and
     * returns how many. `count` is a multiple of ASC_ROW_STEP, and at most ASC_WINDOW. */
    size_t (*list_row)(const uint8_t *row, size_t count, uint16_t *list);

    /* As add_weights, for every entry of a piece. It starts at `cursor` and advances it.
     * `norms` and `sums` start at the first slot of the piece's window. */
    void (*add_piece)(const asc_term *term, const uint16_t *list, size_t length,
                      asc_entry_cursor *cursor, const float *norms, double *sums);

    /* As harvest, for `count` consecutive octets from `first`. It also zeroes their sums. */
    size_t (*drain)(double *sums, uint32_t first, size_t count, float least, asc_hit *hits,
                    uint64_t *scored);
} asc_kernels;

#endif
