# kernels.h documents these declarations.
from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t


cdef enum:
    CACHE_LINE = 64


cdef extern from "scalar.h" nogil:
    enum:
        SLACK "ASC_SLACK"
        STRIPE "ASC_STRIPE"
        ROW_STEP "ASC_ROW_STEP"
        WINDOW "ASC_WINDOW"
        GROUP "ASC_GROUP"
        FLOAT_BITS "ASC_FLOAT_BITS"

    ctypedef struct Group "asc_group":
        uint32_t first_posting
        uint8_t masks[8]

    ctypedef struct EntryRef "asc_entry_ref":
        uint32_t at
        uint16_t target
        uint16_t tag

    ctypedef struct Batch "asc_batch":
        double *sums
        uint32_t *octets
        uint32_t *unspent
        size_t count

    ctypedef struct Weights "asc_term":
        const Group *groups
        const uint8_t *weights
        uint32_t bits
        float query_weight

    ctypedef struct EntryCursor "asc_entry_cursor":
        uint32_t entry
        uint32_t posting

    ctypedef struct Hit "asc_hit":
        uint32_t slot
        float score

    ctypedef struct Kernels "asc_kernels":
        const char *name
        void (*add_rows)(uint16_t *bounds, const uint8_t **rows, const uint8_t *luts,
                         size_t row_count, size_t first, size_t count) nogil
        void (*run_maxima)(const uint16_t *values, size_t run, size_t runs, uint16_t *maxima) nogil
        size_t (*count_at_least)(const uint16_t *values, size_t count, uint16_t least) nogil
        size_t (*select)(const uint16_t *values, size_t count, uint16_t least, uint16_t most,
                         uint32_t base, uint32_t *chosen) nogil
        size_t (*find_in_row)(const uint8_t *row, const uint32_t *ranks, const uint32_t *octets,
                              size_t count, EntryRef *refs) nogil
        size_t (*find_in_list)(const uint16_t *items, size_t length, uint32_t entry,
                               const uint32_t *octets, size_t first, size_t last,
                               EntryRef *refs) nogil
        void (*resolve)(const Weights *term, const uint16_t *shares, EntryRef *refs, size_t count,
                        uint32_t *unspent) nogil
        void (*add_weights)(const Weights *term, const EntryRef *refs, size_t count,
                            const float *norms, const Batch *batch) nogil
        void (*sift)(Batch *batch, double unit, double least) nogil
        size_t (*harvest)(const Batch *batch, float least, Hit *hits, uint64_t *scored) nogil
        size_t (*list_row)(const uint8_t *row, size_t count, uint16_t *items) nogil
        void (*add_piece)(const Weights *term, const uint16_t *items, size_t length,
                          EntryCursor *cursor, const float *norms, double *sums) nogil
        size_t (*drain)(double *sums, uint32_t first, size_t count, float least, Hit *hits,
                        uint64_t *scored) nogil

    void prefetch "asc_prefetch" (const void *address)
    float weight_at "asc_weight" (const Weights *term, uint64_t posting)
    uint16_t list_key "asc_list_key" (uint32_t octet)
    size_t narrow "asc_narrow" (const uint16_t *items, size_t length, uint16_t key, size_t span)
    unsigned row_code "asc_row_code" (const uint8_t *row, size_t position)
    uint64_t nonzero_codes "asc_nonzero_codes" (const uint8_t *at)
    uint64_t load64 "asc_load64" (const void *address)
    uint64_t low_bits "asc_low_bits" (uint64_t word, unsigned count)
    unsigned lowest_bit "__builtin_ctzll" (uint64_t word)
