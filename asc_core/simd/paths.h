/* Which kernels this CPU can run. */
#ifndef ASC_PATHS_H
#define ASC_PATHS_H

#include "portable.h"
#ifdef __x86_64__
#include "avx512.h"
#elif defined(__aarch64__)
#include "neon.h"
#endif

enum { ASC_MAX_PATHS = 3 };

/* Writes the usable paths, fastest first, and returns how many. */
static int asc_usable_paths(const asc_kernels **paths) {
    int count = 0;
#ifdef __x86_64__
    if (avx2_prepare()) {
        if (ASC_HAS_AVX512) paths[count++] = &asc_avx512;
        paths[count++] = &asc_avx2;
    }
#elif defined(__aarch64__)
    neon_prepare();
    paths[count++] = &asc_neon;
#endif
    paths[count++] = &asc_portable;
    return count;
}

#endif
