"""Picks the fastest kernels that the CPU runs, unless ASC_SIMD names others."""

import os

from asc_contract.errors import CoreError


cdef extern from "paths.h":
    enum:
        ASC_MAX_PATHS
    int asc_usable_paths(const Kernels **paths)


cdef const Kernels *usable[ASC_MAX_PATHS]
cdef int usable_count = asc_usable_paths(usable)


def simd_paths():
    """The names of the paths that this CPU runs, fastest first."""
    return [usable[i].name.decode() for i in range(usable_count)]


def simd_path():
    """The name of the path that a shard opened now would use."""
    return chosen_kernels().name.decode()


cdef const Kernels *chosen_kernels() except NULL:
    names = simd_paths()
    wanted = os.environ.get("ASC_SIMD", "").lower() or names[0]
    if wanted not in names:
        raise CoreError(f"ASC_SIMD is {wanted!r}, but this CPU runs only {', '.join(names)}")
    return usable[<int>names.index(wanted)]
