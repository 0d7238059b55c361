"""A caller who asks one daemon can see that the answer is one shard's."""

import grpc
from google.protobuf.json_format import MessageToDict

from asc_protos.v1 import search_pb2 as pb
from asc_protos.v1.search_pb2_grpc import SearchServiceStub
from support.daemons import served

QUERY = pb.Query(vector={"terms": ["w1"], "weights": [1]})
REQUESTS = [
    ("search", "Search", pb.SearchRequest(query=QUERY)),
    ("search", "Search", pb.SearchRequest()),
    ("batch", "SearchBatch", pb.SearchBatchRequest(queries=[QUERY, QUERY])),
    ("batch", "SearchBatch", pb.SearchBatchRequest()),
    ("get", "Get", pb.GetRequest(ids=["nobody's"])),
    ("scan", "Scan", pb.ScanRequest(most_bytes=100)),
]


def test_every_answer_names_its_shard_alone_and_on_a_stream(index):
    with served(index) as addresses:
        for shard, address in enumerate(addresses):
            with grpc.insecure_channel(address) as channel:
                stub = SearchServiceStub(channel)
                for field, method, request in REQUESTS:
                    response = getattr(stub, method)(request)
                    shown = MessageToDict(response)  # as grpcurl shows it, without defaults
                    assert (shown["shard"], shown["shardCount"]) == (shard, 3)
                    message = pb.StreamRequest(calls=[{field: request}])
                    (reply,) = next(stub.SearchStream(iter([message]))).replies
                    assert getattr(reply, field) == response
