"""asc.v1's calls, answered from one shard."""

import grpc

from asc_core import QueryError, Shard
from asc_protos import QUERY_INDEX_KEY
from asc_protos.v1 import search_pb2 as pb
from asc_protos.v1.search_pb2_grpc import SearchServiceServicer
from asc_server.hits import encode_hits

DEFAULT_K = 10


class SearchService(SearchServiceServicer):
    def __init__(self, shard: Shard) -> None:
        self._shard = shard
        self._description = pb.DescribeResponse(
            index_id=shard.manifest.index_id,
            shard=shard.number,
            shard_count=len(shard.manifest.shards),
            kind=shard.manifest.kind,
            clusters=shard.shape.clusters,
            segments=shard.shape.segments,
            documents=shard.shape.documents,
            simd_path=shard.simd_path,
        )

    def Describe(
        self, request: pb.DescribeRequest, context: grpc.ServicerContext
    ) -> pb.DescribeResponse:
        return self._description

    def Search(self, request: pb.SearchRequest, context: grpc.ServicerContext) -> pb.SearchResponse:
        batch = pb.SearchBatchRequest(queries=[request.query], options=request.options)
        return self.SearchBatch(batch, context).responses[0]

    def SearchBatch(
        self, request: pb.SearchBatchRequest, context: grpc.ServicerContext
    ) -> pb.SearchBatchResponse:
        options = request.options
        self._check_target(options, context)
        settings = (
            options.algorithm or "asc",
            options.mu if options.HasField("mu") else 1.0,
            options.eta if options.HasField("eta") else 1.0,
            options.fields[:],
        )
        batch = pb.SearchBatchResponse()
        for index, query in enumerate(request.queries):
            # gRPC does not interrupt a handler whose caller has gone.
            if index and not context.is_active():
                break
            try:
                k = query.k if query.HasField("k") else DEFAULT_K
                answer = self._shard.search(_content(query), k, query.threshold, *settings)
            except QueryError as error:
                context.set_trailing_metadata(((QUERY_INDEX_KEY, str(index)),))
                context.abort(grpc.StatusCode.INVALID_ARGUMENT, str(error))
            response = batch.responses.add(
                missed_bound=answer.missed_bound,
                clusters_scored=answer.clusters_scored,
                segments_scored=answer.segments_scored,
                documents_scored=answer.documents_scored,
            )
            response.MergeFromString(encode_hits(answer))
            for name, values in answer.fields.items():
                response.fields.add(name=name, values=values)
        return batch

    def _check_target(self, options: pb.Options, context: grpc.ServicerContext) -> None:
        served = self._description
        if options.index_id not in ("", served.index_id) or (
            options.HasField("shard") and options.shard != served.shard
        ):
            context.abort(
                grpc.StatusCode.FAILED_PRECONDITION,
                f"this daemon serves shard {served.shard} of index {served.index_id}",
            )


def _content(query: pb.Query) -> str | dict[str, float]:
    if not query.HasField("vector"):
        return query.text
    terms, weights = query.vector.terms[:], query.vector.weights[:]
    if len(terms) != len(weights):
        raise QueryError(f"a vector has {len(terms)} terms but {len(weights)} weights")
    vector = dict(zip(terms, weights, strict=True))
    if len(vector) < len(terms):
        raise QueryError("a vector names a term twice")
    return vector
