"""Gives freed memory back to the operating system."""

import ctypes

# Only glibc has it. Without it, glibc keeps freed memory that lies between blocks still in use.
_malloc_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)


def return_freed_memory() -> None:
    if _malloc_trim:
        _malloc_trim(ctypes.c_size_t(0))
