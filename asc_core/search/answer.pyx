"""One shard's hits, best first. They become Python objects only if those are asked for."""

cimport cython
from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.list cimport PyList_New, PyList_SET_ITEM
from cpython.ref cimport Py_INCREF

from asc_core.storage.ids cimport prefetch_ids


@cython.final
cdef class Answer:
    @staticmethod
    cdef Answer of(Part part, Collector collector, Counters scored):
        cdef Answer answer = Answer.__new__(Answer)
        cdef size_t i
        answer.part, answer.count, answer.fields = part, collector.count, {}
        answer.ranks = PyBytes_FromStringAndSize(NULL, answer.count * sizeof(uint32_t))
        answer.packed_scores = PyBytes_FromStringAndSize(NULL, answer.count * sizeof(float))
        cdef uint32_t *ranks = <uint32_t *><char *>answer.ranks
        cdef float *scores = <float *><char *>answer.packed_scores
        for i in range(answer.count):
            ranks[i], scores[i] = collector.rank(i), collector.score(i)
        prefetch_ids(&part.ids, ranks, answer.count)
        answer.missed_bound = collector.missed_bound()
        answer.clusters_scored = scored.clusters
        answer.segments_scored = scored.segments
        answer.documents_scored = scored.documents
        return answer

    @property
    def ids(self):
        if self.id_list is None:
            self.id_list = self.part.ids_at(self.rank_array(), self.count)
        return self.id_list

    @property
    def scores(self):
        cdef const float *scores = <const float *><const char *>self.packed_scores
        cdef object score = None
        cdef size_t i
        if self.score_list is None:
            listed = PyList_New(self.count)
            for i in range(self.count):
                if i == 0 or scores[i] != scores[i - 1]:  # ties are common, and share an object
                    score = scores[i]
                Py_INCREF(score)
                PyList_SET_ITEM(listed, i, score)
            self.score_list = listed
        return self.score_list
