/* Checks every kernel of every usable path against a naive statement of its contract.
 *
 * It prints a line for each path, ending in "ok" or in the kernel that failed. It uses little of
 * libc, so that boot.S can replace libc on a bare emulated CPU.
 */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "paths.h"

enum {
    ROUNDS = 17 * 2 * 8, /* every weight width, with and without norms, at every bit offset */
    MOST = 512,          /* octets in a batch */
    CODES = 16,
    BUFFERS = 12,   /* more than any one check needs */
    PAGE = 1 << 16, /* the largest that aarch64 has */
};

static void print(const char *text) {
    if (write(STDOUT_FILENO, text, strlen(text)) < 0) _exit(1);
}

#define EXPECT(condition) ((condition) ? (void)0 : (print(" FAILED: " #condition "\n"), _exit(1)))
#define EXPECT_SAME(got, wanted, count) EXPECT(!memcmp(got, wanted, (count) * sizeof *(got)))

/* Inputs */

static uint64_t seed;

/* Out of line, or GCC spends many seconds on the loops that call it. */
__attribute__((noinline)) static uint32_t draw(void) {
    seed = seed * UINT64_C(6364136223846793005) + 1;
    return seed >> 32;
}

static uint32_t below(uint32_t limit) { return (uint64_t)draw() * limit >> 32; }

/* A size for this round: 0 to 99 in turn, then `most`, then random sizes up to `most`. */
static size_t ragged(unsigned round, size_t most) {
    return round < 100 ? round : round == 100 ? most : below(most + 1);
}

/* A value within 4 of `centre`, so ties are common. It wraps, to reach both ends of the range. */
static uint16_t near(uint16_t centre) { return centre + below(9) - 4; }

static uint16_t any_centre(void) { return below(2) ? draw() : below(2) << 15; }

/* Positive, with all 24 bits in use so that a change in rounding shows. */
static float any_float(void) { return (float)(draw() | 1) / (1u << below(32)); }

static uint8_t arena[BUFFERS][2 * PAGE] __attribute__((aligned(PAGE)));

/* `size` random bytes, then ASC_SLACK more, then a guard page that faults on any access. */
static void *fenced(size_t size) {
    static unsigned turn;
    EXPECT(size + ASC_SLACK <= PAGE);
    uint8_t *fence = arena[turn++ % BUFFERS] + PAGE, *start = fence - ASC_SLACK - size;
    for (uint8_t *at = start; at < fence; at++) *at = draw();
    return start;
}

#define NEW(type, count) ((type *)fenced((count) * sizeof(type)))

/* An ascending sample of `count` of the `range` numbers from `first`. */
static uint32_t *sample(size_t count, uint32_t first, uint32_t range) {
    uint32_t *numbers = NEW(uint32_t, count);
    for (size_t i = 0, taken = 0; taken < count; i++)
        if (below(range - i) < count - taken) numbers[taken++] = first + i;
    return numbers;
}

/* The slack is filled with similar values, so a kernel that counts any of it fails. */
static uint16_t *values_near(uint16_t centre, size_t count) {
    uint16_t *values = NEW(uint16_t, count);
    for (size_t i = 0; i < count + ASC_SLACK / 2; i++) values[i] = below(4) ? near(centre) : draw();
    return values;
}

static asc_batch any_batch(size_t count, uint32_t first_octet) {
    asc_batch batch = {.count = count};
    batch.sums = NEW(double, 8 * count);
    batch.octets = sample(count, first_octet, 2 * count);
    batch.unspent = NEW(uint32_t, count);
    return batch;
}

/* The format, read the slow way */

static unsigned code_at(const uint8_t *row, size_t position) {
    return position % 2 ? row[position / 2] / CODES : row[position / 2] % CODES;
}

static float weight_at(const uint8_t *weights, unsigned bits, size_t posting) {
    union { uint32_t integer; float real; } weight = {0};
    for (size_t i = 0, bit = posting * bits; i < bits; i++, bit++)
        weight.integer |= (uint32_t)(weights[bit / 8] >> bit % 8 & 1) << i;
    return bits == ASC_FLOAT_BITS ? weight.real : (float)weight.integer;
}

/* A random row, whose density goes from full to empty as the rounds cycle. */
static uint8_t *any_row(unsigned round, size_t length) {
    uint8_t *row = NEW(uint8_t, length / 2);
    for (size_t i = 0; i < length; i++) {
        if (!code_at(row, i)) row[i / 2] |= 1 << i % 2 * 4;
        if (below(8) < round % 9) row[i / 2] &= i % 2 ? 0x0f : 0xf0;
    }
    return row;
}

/* The contracts */

static void check_add_rows(const asc_kernels *path, unsigned round) {
    enum { MOST_ROWS = 300, SPREAD = 1024 };
    static uint16_t wanted[ASC_WINDOW];
    size_t row_count = round % 32 == 31 ? MOST_ROWS - below(50) : round % 32;
    size_t first = ASC_ROW_STEP * below(40);
    size_t count = round < 8 ? ASC_WINDOW : ASC_ROW_STEP * below(5);

    /* The rows overlap, and the last ends at the guard page. */
    const uint8_t *codes = NEW(uint8_t, SPREAD + (first + count) / 2);
    const uint8_t **rows = NEW(const uint8_t *, row_count);
    uint8_t *luts = NEW(uint8_t, CODES * row_count);
    uint32_t headroom = UINT16_MAX;
    for (size_t r = 0; r < row_count; r++) {
        rows[r] = codes + (r + 1 < row_count ? below(SPREAD) : SPREAD);
        /* Callers choose shares whose sum fits 16 bits. */
        unsigned top = row_count * UINT8_MAX <= UINT16_MAX ? UINT8_MAX : UINT16_MAX / row_count;
        for (size_t code = 0; code < CODES; code++)
            luts[CODES * r + code] = code ? top - below(below(top) + 1) : 0;
        headroom -= top;
    }
    uint16_t *bounds = NEW(uint16_t, count);
    for (size_t i = 0; i < count; i++) {
        wanted[i] = bounds[i] = below(headroom + 1);
        for (size_t r = 0; r < row_count; r++)
            wanted[i] += luts[CODES * r + code_at(rows[r], first + i)];
    }
    path->add_rows(bounds, rows, luts, row_count, first, count);
    EXPECT_SAME(bounds, wanted, count);
}

static void check_run_maxima(const asc_kernels *path, unsigned round) {
    size_t run = round % 2 ? 16 : 1 + ragged(round / 2, 1000);
    size_t runs = run > 100 ? 1 : below(42);
    const uint16_t *values = NEW(uint16_t, run * runs);
    uint16_t *maxima = NEW(uint16_t, runs);
    path->run_maxima(values, run, runs, maxima);
    for (size_t i = 0; i < runs; i++) {
        uint16_t wanted = 0;
        for (size_t j = i * run; j < (i + 1) * run; j++)
            if (values[j] > wanted) wanted = values[j];
        EXPECT(maxima[i] == wanted);
    }
}

static void check_count_at_least(const asc_kernels *path, unsigned round) {
    size_t count = ragged(round, 2000), wanted = 0;
    uint16_t least = near(any_centre());
    const uint16_t *values = values_near(least, count);
    for (size_t i = 0; i < count; i++)
        if (values[i] >= least) wanted++;
    EXPECT(path->count_at_least(values, count, least) == wanted);
}

static void check_select(const asc_kernels *path, unsigned round) {
    static uint32_t wanted[3 * ASC_WINDOW];
    size_t count = ragged(round, round % 8 ? 2000 : 3 * ASC_WINDOW), found = 0;
    uint16_t centre = any_centre(), a = near(centre), b = near(below(2) ? centre : any_centre());
    uint16_t least = a < b ? a : b, most = a < b ? b : a;
    uint32_t base = below(UINT32_MAX - count);
    const uint16_t *values = values_near(centre, count);
    for (size_t i = 0; i < count; i++)
        if (least <= values[i] && values[i] <= most) wanted[found++] = base + i;
    uint32_t *chosen = NEW(uint32_t, found);
    EXPECT(path->select(values, count, least, most, base, chosen) == found);
    EXPECT_SAME(chosen, wanted, found);
}

static void check_find_in_row(const asc_kernels *path, unsigned round) {
    static asc_entry_ref wanted[MOST];
    size_t count = ragged(round, MOST), found = 0;
    size_t length = (count / ASC_ROW_STEP + 1 + below(4)) * ASC_ROW_STEP;
    const uint8_t *row = any_row(round, length);
    const uint32_t *octets = sample(count, 0, length);
    uint32_t *ranks = NEW(uint32_t, length / ASC_STRIPE), entry = below(UINT32_MAX - length);
    for (size_t octet = 0, i = 0; octet < length; octet++) {
        unsigned code = code_at(row, octet);
        if (octet % ASC_STRIPE == 0) ranks[octet / ASC_STRIPE] = entry;
        if (i < count && octets[i] == octet) {
            if (code) wanted[found++] = (asc_entry_ref){entry, i, code};
            i++;
        }
        if (code) entry++;
    }
    asc_entry_ref *refs = NEW(asc_entry_ref, found);
    EXPECT(path->find_in_row(row, ranks, octets, count, refs) == found);
    EXPECT_SAME(refs, wanted, found);
}

static void check_find_in_list(const asc_kernels *path, unsigned round) {
    static asc_entry_ref wanted[MOST];
    size_t length = 1 + ragged(round, ASC_WINDOW - 1), found = 0;
    /* The list and the octets come from one range at an end of the window, so they often match. */
    size_t range = 2 * length + 8 < ASC_WINDOW ? 2 * length + 8 : ASC_WINDOW;
    uint32_t start = below(2) * (ASC_WINDOW - range), window = ASC_WINDOW * below(1 << 17);
    const uint32_t *offsets = sample(length, start, range);
    uint16_t *list = NEW(uint16_t, length);
    for (size_t j = 0; j < length; j++) list[j] = offsets[j] * CODES + 1 + below(CODES - 1);
    /* The next window's piece follows, and may well hold an offset that this one lacks. */
    for (size_t j = 0; j < ASC_SLACK / 2; j++)
        list[length + j] = list[length - 1] + CODES * (j + 1);

    size_t last = range < MOST ? range : MOST, first = below(2) * below(last + 1);
    const uint32_t *octets = sample(last, window + start, range);
    uint32_t entry = below(UINT32_MAX - length);
    for (size_t i = first, j = 0; i < last; i++) {
        while (j < length && window + offsets[j] < octets[i]) j++;
        if (j < length && window + offsets[j] == octets[i])
            wanted[found++] = (asc_entry_ref){entry + j, i, list[j] % CODES};
    }
    asc_entry_ref *refs = NEW(asc_entry_ref, found);
    EXPECT(path->find_in_list(list, length, entry, octets, first, last, refs) == found);
    EXPECT_SAME(refs, wanted, found);
}

static void check_resolve(const asc_kernels *path, unsigned round) {
    static asc_entry_ref wanted[MOST];
    static uint32_t wanted_unspent[MOST];
    size_t count = ragged(round, MOST), group_count = count / 4 + 1;
    const asc_term term = {NEW(asc_group, group_count), NEW(uint8_t, 0), 1 + below(16), 1};
    const uint16_t *shares = NEW(uint16_t, CODES);
    const uint32_t *entries = sample(count, 0, ASC_GROUP * group_count);
    const uint32_t *targets = sample(count, 0, MOST);
    uint32_t *unspent = NEW(uint32_t, MOST);
    asc_entry_ref *refs = NEW(asc_entry_ref, count);
    memcpy(wanted_unspent, unspent, sizeof wanted_unspent);
    for (size_t i = 0; i < count; i++) {
        const asc_group *group = &term.groups[entries[i] / ASC_GROUP];
        unsigned index = entries[i] % ASC_GROUP, code = 1 + below(CODES - 1);
        refs[i] = (asc_entry_ref){entries[i], targets[i], code};
        wanted[i] = (asc_entry_ref){group->first_posting, targets[i], group->masks[index]};
        for (unsigned bit = 0; bit < 8 * index; bit++)
            wanted[i].at += group->masks[bit / 8] >> bit % 8 & 1;
        wanted_unspent[targets[i]] -= shares[code];
    }
    path->resolve(&term, shares, refs, count, unspent);
    EXPECT_SAME(refs, wanted, count);
    EXPECT_SAME(unspent, wanted_unspent, MOST);
}

enum { MASKS = 256 };

/* A term with `postings` weights, numbered from `*skipped`. Each round has the next bit width. */
static asc_term any_term(unsigned round, size_t postings, uint32_t *skipped) {
    unsigned bits = round % 17 ? round % 17 : ASC_FLOAT_BITS;
    uint8_t *weights = NEW(uint8_t, (postings * bits + 7) / 8);
    if (bits == ASC_FLOAT_BITS)
        for (size_t i = 0; i < postings; i++) ((float *)weights)[i] = any_float();
    /* Pretend that many postings come first, to test bit offsets that do not fit 32 bits. */
    *skipped = 8 * below((UINT32_MAX - postings) / 8);
    const uint8_t *origin = (const uint8_t *)((uintptr_t)weights - (uint64_t)*skipped * bits / 8);
    return (asc_term){NULL, origin, bits, any_float()};
}

static float *any_norms(unsigned round, size_t octets) {
    float *norms = round / 17 % 2 ? NEW(float, 8 * octets) : NULL;
    for (size_t i = 0; norms && i < 8 * octets; i++) norms[i] = any_float();
    return norms;
}

static void add_entry(const asc_term *term, size_t posting, unsigned mask, const float *norms,
                      size_t octet, double *sums) {
    for (size_t lane = 0; lane < 8; lane++) {
        if (!(mask >> lane & 1)) continue;
        float weight = weight_at(term->weights, term->bits, posting++);
        if (norms) weight = weight / (weight + norms[8 * octet + lane]);
        float product = term->query_weight * weight;
        sums[lane] += product;
    }
}

static void check_add_weights(const asc_kernels *path, unsigned round) {
    enum { OCTETS = MASKS + 16, POSTINGS = 512 };
    static double wanted[8 * OCTETS];
    uint32_t skipped, offset = round / (17 * 2);
    const asc_term term = any_term(round, POSTINGS, &skipped);
    asc_batch batch = any_batch(OCTETS, 0);
    for (size_t i = 0; i < 8 * OCTETS; i++) wanted[i] = batch.sums[i] = below(2) * any_float() / 3.;
    const float *norms = any_norms(round, 2 * OCTETS);

    const uint32_t *targets = sample(MASKS, 0, OCTETS);
    asc_entry_ref *refs = NEW(asc_entry_ref, MASKS);
    for (size_t i = 0; i < MASKS; i++) {
        unsigned mask = (i + round) % MASKS, target = targets[i];
        size_t posting = i ? 8 * below(POSTINGS / 8 - 1) + offset
                           : (size_t)POSTINGS - __builtin_popcount(mask); /* up to the guard page */
        refs[i] = (asc_entry_ref){skipped + posting, target, mask};
        add_entry(&term, refs[i].at, mask, norms, batch.octets[target], wanted + 8 * target);
    }
    size_t split = ragged(round, MASKS);
    path->add_weights(&term, refs, split, norms, &batch);
    path->add_weights(&term, refs + split, MASKS - split, norms, &batch);
    EXPECT_SAME(batch.sums, wanted, 8 * OCTETS);
}

static void check_sift(const asc_kernels *path, unsigned round) {
    static double sums[8 * MOST];
    static uint32_t octets[MOST], unspent[MOST];
    /* Nothing here rounds, so ties are exact. The step is too fine for float32 to see. */
    const double unit = (1 + below(64)) / 64., least = 70000 + below(1000), step = 0x1p-20;
    asc_batch batch = any_batch(ragged(round, MOST), below(1 << 28));
    size_t kept = 0;
    for (size_t i = 0; i < batch.count; i++) {
        double *sum = batch.sums + 8 * i;
        int reaches = 0;
        batch.unspent[i] = below(UINT16_MAX + 1);
        for (size_t lane = 0; lane < 8; lane++) {
            sum[lane] = least - batch.unspent[i] * unit + step * (below(12) ? -1. : below(2));
            if (sum[lane] + batch.unspent[i] * unit >= least) reaches = 1;
        }
        if (!reaches) continue;
        memcpy(sums + 8 * kept, sum, 8 * sizeof *sum);
        octets[kept] = batch.octets[i];
        unspent[kept++] = batch.unspent[i];
    }
    path->sift(&batch, unit, least);
    EXPECT(batch.count == kept);
    EXPECT_SAME(batch.sums, sums, 8 * kept);
    EXPECT_SAME(batch.octets, octets, kept);
    EXPECT_SAME(batch.unspent, unspent, kept);
}

/* Fills a batch's sums, and writes the hits that `harvest` must find in it. */
static size_t plant_hits(asc_batch batch, float least, asc_hit *wanted, uint64_t *scored) {
    size_t found = 0;
    for (size_t i = 0; i < 8 * batch.count; i++) {
        /* Some sums reach `least` only by rounding, and some round to zero. */
        double close = least * (1 + (below(16) - 8.) * 0x1p-26);
        batch.sums[i] = !below(8) ? close : !below(8) ? any_float() / 3. : below(2) * 1e-60;
        float score = (float)batch.sums[i];
        if (score > 0) ++*scored;
        if (score >= least) wanted[found++] = (asc_hit){8 * batch.octets[i / 8] + i % 8, score};
    }
    return found;
}

static void check_harvest(const asc_kernels *path, unsigned round) {
    static asc_hit wanted[8 * MOST];
    const float least = any_float();
    asc_batch batch = any_batch(ragged(round, MOST), below((1 << 29) - 2 * MOST));
    uint64_t scored = (uint64_t)draw() << 8, wanted_scored = scored;
    size_t found = plant_hits(batch, least, wanted, &wanted_scored);
    asc_hit *hits = NEW(asc_hit, found);
    EXPECT(path->harvest(&batch, least, hits, &scored) == found);
    EXPECT_SAME(hits, wanted, found);
    EXPECT(scored == wanted_scored);
}

static void check_list_row(const asc_kernels *path, unsigned round) {
    static uint16_t wanted[ASC_WINDOW];
    size_t count = round < 9 ? ASC_WINDOW : ASC_ROW_STEP * below(5), found = 0;
    const uint8_t *row = any_row(round, count);
    for (size_t i = 0; i < count; i++)
        if (code_at(row, i)) wanted[found++] = i * CODES;
    uint16_t *list = NEW(uint16_t, found);
    EXPECT(path->list_row(row, count, list) == found);
    EXPECT_SAME(list, wanted, found);
}

static void check_add_piece(const asc_kernels *path, unsigned round) {
    enum { OCTETS = 2 * MASKS };
    static double wanted[8 * OCTETS];
    size_t length = ragged(round, MASKS), postings = 0, entry = below(2 * ASC_GROUP);
    asc_group *groups = NEW(asc_group, (entry + length) / ASC_GROUP + 1);
    /* A path may treat sparse and dense entries apart, so the density changes along the piece. */
    for (size_t i = entry, density = below(3); i < entry + length; i++) {
        uint8_t *mask = &groups[i / ASC_GROUP].masks[i % ASC_GROUP];
        if (!below(100)) density = below(3);
        if (density == 0) *mask = 1 << below(8) | 1 << below(8);
        if (density == 2) *mask |= draw();
        postings += __builtin_popcount(*mask);
    }
    uint32_t skipped, offset = round / (17 * 2);
    asc_term term = any_term(round, offset + postings, &skipped);
    term.groups = groups;
    double *sums = NEW(double, 8 * OCTETS);
    for (size_t i = 0; i < 8 * OCTETS; i++) wanted[i] = sums[i] = below(2) * any_float() / 3.;
    const float *norms = any_norms(round, OCTETS);

    /* The octets lie at either end of the window. */
    size_t start = below(2) * (ASC_WINDOW - OCTETS), posting = skipped + offset;
    const uint32_t *octets = sample(length, 0, OCTETS);
    uint16_t *list = NEW(uint16_t, length);
    for (size_t i = 0; i < length; i++) {
        unsigned mask = groups[(entry + i) / ASC_GROUP].masks[(entry + i) % ASC_GROUP];
        list[i] = (start + octets[i]) * CODES + below(CODES);
        add_entry(&term, posting, mask, norms, octets[i], wanted + 8 * octets[i]);
        posting += __builtin_popcount(mask);
    }
    asc_entry_cursor cursor = {entry, skipped + offset};
    path->add_piece(&term, list, length, &cursor, norms ? norms - 8 * start : NULL,
                    sums - 8 * start);
    EXPECT_SAME(sums, wanted, 8 * OCTETS);
    EXPECT(cursor.entry == entry + length && cursor.posting == posting);
}

static void check_drain(const asc_kernels *path, unsigned round) {
    static asc_hit wanted[8 * MOST];
    const float least = any_float();
    asc_batch batch = any_batch(ragged(round, MOST), 0);
    uint32_t first = below((1 << 29) - MOST);
    for (size_t i = 0; i < batch.count; i++) batch.octets[i] = first + i;
    uint64_t scored = (uint64_t)draw() << 8, wanted_scored = scored;
    size_t found = plant_hits(batch, least, wanted, &wanted_scored);
    asc_hit *hits = NEW(asc_hit, found);
    EXPECT(path->drain(batch.sums, first, batch.count, least, hits, &scored) == found);
    EXPECT_SAME(hits, wanted, found);
    EXPECT(scored == wanted_scored);
    for (size_t i = 0; i < 8 * batch.count; i++) EXPECT(batch.sums[i] == 0);
}

static const struct {
    const char *name;
    void (*run)(const asc_kernels *path, unsigned round);
} checks[] = {
    {" add_rows", check_add_rows},
    {" run_maxima", check_run_maxima},
    {" count_at_least", check_count_at_least},
    {" select", check_select},
    {" find_in_row", check_find_in_row},
    {" find_in_list", check_find_in_list},
    {" resolve", check_resolve},
    {" add_weights", check_add_weights},
    {" sift", check_sift},
    {" harvest", check_harvest},
    {" list_row", check_list_row},
    {" add_piece", check_add_piece},
    {" drain", check_drain},
};

enum { CHECKS = sizeof checks / sizeof *checks };
_Static_assert(sizeof(asc_kernels) == (1 + CHECKS) * sizeof(void *), "Each kernel needs a check.");

int main(void) {
    for (size_t i = 0; i < BUFFERS; i++) EXPECT(!mprotect(arena[i] + PAGE, PAGE, PROT_NONE));
    const asc_kernels *paths[ASC_MAX_PATHS];
    int count = asc_usable_paths(paths);
#ifdef FASTEST_ONLY /* for a slow emulator */
    count = 1;
#endif
    for (int i = 0; i < count; i++) {
        print(paths[i]->name);
        print(":");
        for (size_t c = 0; c < CHECKS; c++) {
            print(checks[c].name);
            seed = c;
            for (unsigned round = 0; round < ROUNDS; round++) checks[c].run(paths[i], round);
        }
        print(" ok\n");
    }
    return 0;
}
