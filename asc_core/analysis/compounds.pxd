from asc_core.analysis.language cimport Language
from asc_core.analysis.words cimport Word


cdef Word word_of(str text, Language language)
cdef Word scores_of(str text, Language language)
cdef list spans_of(str text, Word word)
