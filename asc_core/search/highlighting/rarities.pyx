"""How rare a term is in the whole collection, as a hit's own part knows it."""

cimport cython
from libc.stdint cimport int64_t

from asc_core.search.part cimport Part, idf
from asc_core.storage.postings cimport Header, bucket_of, hash_name

from asc_core.storage.term_names import field_prefix


@cython.final
cdef class Rarities:
    """A part has all its documents' terms, and so every number of shards gives the same answer."""

    def __init__(self, manifest, list shards):
        self.parts = [Part(part) for shard in shards for part in shard.parts]
        self.frequencies = [each for shard in shards for each in shard.frequencies]
        self.documents = manifest.documents

    cdef double of(self, size_t part, size_t field, const uint8_t *term, size_t size) except -1:
        """BM25's inverse document frequency."""
        cdef Part holder = self.parts[part]
        cdef bytes name = field_prefix(field) + term[:size] if field else term[:size]
        cdef size_t bucket = bucket_of(hash_name(name, len(name)), holder.buckets)
        cdef const Header *header = holder.find(name, len(name), bucket)
        cdef int64_t frequency = 0
        if header != NULL:
            frequency = self.frequencies[part].item(header.number)
        return idf(self.documents, frequency)
