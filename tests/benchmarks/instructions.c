/* Calls each kernel of one path on inputs like a search's, for instructions.py to trace.
 *
 * The argument names the path. Each case prints its name, its unit and how many of those it has.
 */
#include <stdio.h>
#include <stdlib.h>

#include "paths.h"

enum { BATCH = 256, CLUSTER = 16, ROWS = 16, PIECE = 512, DRAINED = 128, SPARE = ASC_SLACK };

/* The trace names each instruction's function, and so shows where a case starts and stops. The
 * comments differ so that the compiler cannot merge the two. */
__attribute__((noinline)) void start_counting(void) { __asm__ volatile("// start" ::: "memory"); }
__attribute__((noinline)) void stop_counting(void) { __asm__ volatile("// stop" ::: "memory"); }

#define COUNT(name, unit, units, call) \
    (printf("%s\t%s\t%zu\n", name, unit, (size_t)(units)), start_counting(), call, stop_counting())

static const asc_kernels *path;
static uint64_t seed, scored;
static uint8_t row[ASC_WINDOW / 2 + SPARE], weights[4 * 8 * PIECE + SPARE];
static uint16_t bounds[ASC_WINDOW + SPARE], list[ASC_WINDOW + SPARE], shares[16];
static uint32_t octets[BATCH], unspent[BATCH], chosen[ASC_WINDOW + SPARE];
static asc_group groups[PIECE / ASC_GROUP + SPARE];
static asc_entry_ref refs[BATCH + SPARE];
static asc_hit hits[8 * BATCH + SPARE];
static float norms[8 * ASC_WINDOW];
static double sums[8 * ASC_WINDOW];

static uint32_t below(uint32_t limit) {
    seed = seed * UINT64_C(6364136223846793005) + 1;
    return (seed >> 32) * limit >> 32;
}

/* The i-th of `count` ascending octets that are spread over a window. */
static uint32_t spread(size_t i, size_t count) {
    return i * (ASC_WINDOW / count) + below(ASC_WINDOW / count);
}

static void count_bounds(void) {
    static uint8_t luts[16 * ROWS];
    const uint8_t *rows[ROWS];
    for (size_t r = 0; r < ROWS; r++) rows[r] = row;
    COUNT("add_rows, 16 rows", "64 codes", ROWS * ASC_WINDOW / 64,
          path->add_rows(bounds, rows, luts, ROWS, 0, ASC_WINDOW));
    COUNT("add_rows, 3 rows", "64 codes", 3 * ASC_WINDOW / 64,
          path->add_rows(bounds, rows, luts, 3, 0, ASC_WINDOW));
    for (size_t i = 0; i < ASC_WINDOW; i++) bounds[i] = below(1000);
    COUNT("run_maxima", "cluster", ASC_WINDOW / CLUSTER,
          path->run_maxima(bounds, CLUSTER, ASC_WINDOW / CLUSTER, list));
    COUNT("count_at_least", "64 values", ASC_WINDOW / 64,
          path->count_at_least(bounds, ASC_WINDOW, 990));
    COUNT("select, 1% of a long array", "64 values", ASC_WINDOW / 64,
          path->select(bounds, ASC_WINDOW, 990, 999, 0, chosen));
    COUNT("select, a cluster's segments", "call", 1,
          path->select(bounds, CLUSTER, 750, 999, 0, chosen));
}

static void count_finding(void) {
    static uint32_t ranks[ASC_WINDOW / ASC_STRIPE];
    for (size_t i = 0; i < ASC_WINDOW; i++)
        if (!below(3)) row[i / 2] |= (1 + below(15)) << i % 2 * 4;
    COUNT("list_row, a third full", "64 codes", ASC_WINDOW / 64,
          path->list_row(row, ASC_WINDOW, list));
    COUNT("find_in_row", "octet", BATCH, path->find_in_row(row, ranks, octets, BATCH, refs));
    for (size_t i = 0; i < PIECE; i++) list[i] = asc_list_key(spread(i, PIECE)) + 1 + below(15);
    COUNT("find_in_list, 512 items", "octet", BATCH / 4,
          path->find_in_list(list, PIECE, 0, octets, 0, BATCH / 4, refs));
    for (size_t i = 0; i < BATCH; i++) refs[i] = (asc_entry_ref){2 * i + below(2), i, 1};
    const asc_term term = {groups, weights, 8, 1};
    COUNT("resolve", "entry", BATCH, path->resolve(&term, shares, refs, BATCH, unspent));
}

static const struct {
    const char *name;
    unsigned bits, has_norms;
    const char *postings; /* each entry draws its number of postings from these digits */
} terms[] = {
    {"BM25, 3 bits", 3, 1, "1111111123"},
    {"SPLADE, 8 bits", 8, 0, "1111223468"},
    {"SPLADE, 9 bits", 9, 0, "1111223468"},
    {"SPLADE, 8 bits, frequent term", 8, 0, "2456778888"},
    {"float32", ASC_FLOAT_BITS, 0, "1111223468"},
};

static void count_adding(size_t kind) {
    const asc_term term = {groups, weights, terms[kind].bits, 1.5f};
    const float *its_norms = terms[kind].has_norms ? norms : NULL;
    const asc_batch batch = {sums, octets, unspent, BATCH};
    for (size_t i = 0, posting = 0; i < PIECE; i++) {
        int postings = terms[kind].postings[below(10)] - '0';
        unsigned mask = 0;
        while (__builtin_popcount(mask) < postings) mask |= 1 << below(8);
        groups[i / ASC_GROUP].masks[i % ASC_GROUP] = mask;
        if (i < BATCH) refs[i] = (asc_entry_ref){posting, i, mask};
        posting += postings;
    }
    char name[80];
    snprintf(name, sizeof name, "add_weights, %s", terms[kind].name);
    COUNT(name, "entry", BATCH, path->add_weights(&term, refs, BATCH, its_norms, &batch));
    asc_entry_cursor cursor = {0, 0};
    snprintf(name, sizeof name, "add_piece, %s", terms[kind].name);
    COUNT(name, "entry", PIECE, path->add_piece(&term, list, PIECE, &cursor, its_norms, sums));
    if (!its_norms) return;
    cursor = (asc_entry_cursor){0, 0};
    COUNT("add_piece, BM25, 4 entries", "call", 1,
          path->add_piece(&term, list, 4, &cursor, norms, sums));
}

static void count_collecting(void) {
    asc_batch batch = {sums, octets, unspent, BATCH};
    for (size_t i = 0; i < 8 * BATCH; i++) sums[i] = below(1000);
    COUNT("harvest, 10% hits", "octet", BATCH, path->harvest(&batch, 900, hits, &scored));
    COUNT("drain, 0.5% hits", "octet", DRAINED, path->drain(sums, 0, DRAINED, 995, hits, &scored));
    COUNT("sift", "octet", BATCH, path->sift(&batch, 1, 900));
}

int main(int argc, char **argv) {
    const asc_kernels *paths[ASC_MAX_PATHS];
    for (int i = asc_usable_paths(paths); argc == 2 && i--;)
        if (!strcmp(paths[i]->name, argv[1])) path = paths[i];
    if (!path) return EXIT_FAILURE;

    /* No kernel branches on a weight or a norm, so those need not vary. */
    memset(weights, 0x3f, sizeof weights);
    memset(norms, 0x3f, sizeof norms);
    for (size_t i = 0; i < BATCH; i++) octets[i] = spread(i, BATCH);
    COUNT("nothing", "call", 1, (void)0);
    COUNT("100 nops", "call", 1, ({ __asm__ volatile(".rept 100\nnop\n.endr"); }));
    count_bounds();
    count_finding();
    for (size_t kind = 0; kind < sizeof terms / sizeof *terms; kind++) count_adding(kind);
    count_collecting();
    return EXIT_SUCCESS;
}
