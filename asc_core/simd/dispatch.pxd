from asc_core.simd.kernels cimport Kernels


cdef const Kernels *chosen_kernels() except NULL
