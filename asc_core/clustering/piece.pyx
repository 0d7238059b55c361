"""The documents that one step of clustering works on."""

cimport cython


@cython.final
cdef class Piece:
    """Document i has features[offsets[i]:offsets[i + 1]], whose terms are numbered below `terms`.

    Clustering overwrites `documents` and `features`. The pieces of a piece are views of them.
    """

    def __init__(self, documents, offsets, features, terms):
        self.documents, self.offsets = documents, offsets
        self.features, self.terms = features, terms
        self.start = &self.features[0] if len(features) else NULL

    def __len__(self):
        return len(self.documents)
