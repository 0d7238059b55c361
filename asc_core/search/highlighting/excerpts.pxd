from asc_core.search.highlighting.passages cimport Passages
from asc_core.search.highlighting.text cimport Text


cdef tuple excerpt(Text text, Passages passages)
