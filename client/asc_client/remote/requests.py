"""Writes one call's requests to the shards, as bytes.

Protobuf merges the fields of messages whose bytes are joined. So the options, and a query, are
written once for all the shards, and a request is a few such pieces.
"""

from collections.abc import Iterator, Sequence
from functools import cache, lru_cache

import msgspec

from asc_client.remote.replicas import ReplicaSet
from asc_client.remote.shard_call import ShardCall
from asc_client.remote.stream import Kind
from asc_client.transport import QUERIES_AT_ONCE, Call, ShardRequest
from asc_contract import wire
from asc_contract.errors import InvalidQueryError
from asc_contract.limits import MAX_REQUEST_BYTES
from asc_contract.options import Options
from asc_contract.pages import PageRequest
from asc_contract.query import Query
from asc_protos.v1 import search_pb2 as pb

# A batch goes out in requests that stay well under gRPC's usual 4 MiB in both directions, and that
# are small enough for a daemon to search one while the client reads the response to another.
BATCH_BYTES = 1 << 20
BATCH_HITS = 32_768
BATCH_HITS_WITH_DETAILS = 512
LARGEST_REQUEST = MAX_REQUEST_BYTES - 64  # which leaves room for its call's id and timeout


class Requests(msgspec.Struct, gc=False):
    """Raises InvalidQueryError.

    All kinds of request have their options in field 2, and the two for searching have their
    queries in field 1. So a SearchRequest's bytes serve as a piece of any.
    """

    call: Call
    shards: list[ReplicaSet]
    generation: str
    options: Options
    _options: bytes = b""

    def __post_init__(self) -> None:
        write = _options_piece if self.options.filter else _usual_options_piece
        self._options = write(self.options, self.generation)

    def singles(self, query: Query, requests: Sequence[ShardRequest]) -> list[ShardCall]:
        """For a call with one query."""
        shard_calls, written_for = [], None
        for request in requests:
            if written_for != (asked := (request.k, request.thresholds[0])):
                piece, written_for = self._query_piece(query, 0, *asked), asked
            shard_calls.append(self._shard_call(request.shard, "search", [piece], (0,)))
        return shard_calls

    def batches(self, queries: Sequence[Query], request: ShardRequest) -> Iterator[ShardCall]:
        options, positions, k = self.options, request.positions, request.k
        has_details = options.fields or options.explain or options.highlight or options.facets
        hits = BATCH_HITS_WITH_DETAILS if has_details else BATCH_HITS
        most, pieces, size = max(1, min(QUERIES_AT_ONCE, hits // k)), [], 0
        for end, position in enumerate(positions, 1):
            threshold = request.thresholds[end - 1]
            pieces.append(piece := self._query_piece(queries[position], position, k, threshold))
            size += len(piece)
            if len(pieces) == most or size >= BATCH_BYTES or end == len(positions):
                these = positions[end - len(pieces) : end]
                yield self._shard_call(request.shard, "batch", pieces, these)
                pieces, size = [], 0

    def gets(self, ids: list[str]) -> list[ShardCall]:
        pieces = [pb.GetRequest(ids=ids).SerializeToString()]
        return [self._shard_call(each.shard, "get", pieces, ()) for each in self.shards]

    def page(self, shard: int, request: PageRequest) -> ShardCall:
        wire.write_page_request(message := pb.ScanRequest(), request)
        return self._shard_call(shard, "scan", [message.SerializeToString()], ())

    def schema_page(self, shard: int, cursor: bytes) -> ShardCall:
        pieces = [pb.SchemaRequest(cursor=cursor).SerializeToString()]
        return self._shard_call(shard, "schema", pieces, ())

    def _query_piece(self, query: Query, position: int, k: int, threshold: float) -> bytes:
        message = pb.SearchRequest()
        try:
            wire.write_query(message.query, query, k, threshold)
        except InvalidQueryError as error:
            raise self.call.invalid(position, error) from None
        return message.SerializeToString()

    def _shard_call(
        self, shard: int, kind: Kind, pieces: list[bytes], positions: Sequence[int]
    ) -> ShardCall:
        request = b"".join([*pieces, self._options, _shard_piece(shard)])
        if len(request) > LARGEST_REQUEST:
            # The largest query is at fault, unless the options are larger still.
            sized = [(len(self._options), None), *zip(map(len, pieces), positions, strict=False)]
            cause = f"{len(request)} bytes; the limit is {MAX_REQUEST_BYTES}"
            _, blamed = max(sized, key=lambda each: each[0])
            raise self.call.invalid(blamed, f"the request is larger than maximum size: {cause}")
        return ShardCall(self.shards[shard], self.generation, kind, request, positions)


def _options_piece(options: Options, generation: str) -> bytes:
    message = pb.SearchRequest()
    message.options.generation_id = generation
    wire.write_options(message.options, options)
    return message.SerializeToString()


# Filters are left out of this cache, because one can take megabytes.
_usual_options_piece = lru_cache(_options_piece)


@cache
def _shard_piece(shard: int) -> bytes:
    return pb.SearchRequest(options=pb.Options(shard=shard)).SerializeToString()
