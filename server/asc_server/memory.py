"""Gives freed memory back to the operating system."""

import ctypes

# Only glibc has malloc_trim. Until it is called, glibc keeps freed memory between live blocks.
_malloc_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)


def return_freed_memory() -> None:
    if _malloc_trim:
        _malloc_trim(ctypes.c_size_t(0))
