"""asc.v1's requests, held to the contract's limits, as the core takes them."""

from collections.abc import Sequence

from asc_contract.errors import InvalidQueryError
from asc_contract.limits import (
    MAX_BATCH_HITS,
    MAX_BATCH_QUERIES,
    MAX_GET_IDS,
    MAX_K,
    MAX_VECTOR_ENTRIES,
)
from asc_core import Options
from asc_protos.v1 import search_pb2 as pb
from asc_server.filters import read_filter

DEFAULT_K = 10


def read_options(given: pb.Options) -> Options:
    has = given.HasField
    return Options(
        algorithm=given.algorithm or "asc",
        mu=given.mu if has("mu") else 1.0,
        eta=given.eta if has("eta") else 1.0,
        time_budget=given.time_budget if has("time_budget") else None,
        cluster_budget=given.cluster_budget if has("cluster_budget") else None,
        postings_budget=given.postings_budget if has("postings_budget") else None,
        fields=tuple(dict.fromkeys(given.fields)) if given.fields else (),
        explain=given.explain,
        filter=read_filter(given.filter) if has("filter") else None,
    )


def read_batch(request: pb.SearchBatchRequest) -> Sequence[pb.Query]:
    if (count := len(request.queries)) > MAX_BATCH_QUERIES:
        raise InvalidQueryError(f"a batch has {count} queries; the limit is {MAX_BATCH_QUERIES}")
    queries = request.queries[:]
    if (hits := sum([query.k or DEFAULT_K for query in queries])) > MAX_BATCH_HITS:
        raise InvalidQueryError(f"a batch asks for {hits} hits; the limit is {MAX_BATCH_HITS}")
    return queries


def read_ids(request: pb.GetRequest) -> list[str]:
    if (count := len(request.ids)) > MAX_GET_IDS:
        raise InvalidQueryError(f"a call asks for {count} documents; the limit is {MAX_GET_IDS}")
    return request.ids[:]


def read_k(query: pb.Query) -> int:
    if (k := query.k) > MAX_K:
        raise InvalidQueryError(f"k is {k}; the limit is {MAX_K}")
    return k if k or query.HasField("k") else DEFAULT_K


def read_content(query: pb.Query) -> str | dict[str, float]:
    if not query.HasField("vector"):
        return query.text
    vector = query.vector
    terms, weights = vector.terms, vector.weights
    if (count := len(terms)) != len(weights):
        raise InvalidQueryError(f"a vector has {count} terms but {len(weights)} weights")
    if count > MAX_VECTOR_ENTRIES:
        raise InvalidQueryError(f"a vector has {count} entries; the limit is {MAX_VECTOR_ENTRIES}")
    content = dict(zip(terms[:], weights[:], strict=True))
    if len(content) < count:
        raise InvalidQueryError("a vector names a term twice")
    return content
