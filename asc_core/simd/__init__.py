"""The SIMD kernels, and the choice of instruction set at run time."""
