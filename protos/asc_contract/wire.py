"""Maps the contract's values to and from the messages of search.proto.

A `write_` function fills a message in place. The `read_` functions for requests also check them.
Only the daemon's responses are written elsewhere, by compiled code that never makes a message.
"""

from collections.abc import Container, Sequence
from reprlib import repr as brief
from typing import Any

import msgspec
from google.protobuf.unknown_fields import UnknownFieldSet

from asc_contract import limits
from asc_contract.answer import Document, Explanation, Result, Snippet, Stats, documents_of
from asc_contract.errors import InvalidQueryError
from asc_contract.facets import facet_of
from asc_contract.filter import OPERATORS, Filter, FilterBuilder, FilterGroup
from asc_contract.options import DEFAULT_K, DEFAULT_OPTIONS, Options
from asc_contract.pages import Page, PageRequest, SchemaPage
from asc_contract.query import Query
from asc_contract.schema import (
    Analysis,
    Description,
    Lookup,
    Model,
    SearchField,
    ShardSize,
    Topology,
)
from asc_protos.v1 import search_pb2 as pb

OPERATOR_NUMBERS: dict[str, Any] = {
    name: pb.Operator.Value(f"OPERATOR_{name[1:].upper()}") for name in OPERATORS
}
OPERATOR_NAMES = {number: name for name, number in OPERATOR_NUMBERS.items()}


def write_query(message: pb.Query, query: Query, k: int, threshold: float) -> None:
    message.k, message.threshold, message.text = k, threshold, query.text
    if query.has_clauses:
        message.must.extend(query.must)
        message.must_not.extend(query.must_not)
        if query.min_match == "all":
            message.all_words = True
        elif query.min_match:
            message.words = query.min_match
    if (vector := query.vector) is None:
        return
    try:
        "".join(vector)  # protobuf would take bytes as well
        message.vector.SetInParent()
        message.vector.terms.extend(vector)
        message.vector.weights.extend(vector.values())
    except (TypeError, ValueError, OverflowError) as error:
        cause = f"terms must be text and weights must be numbers, in {brief(vector)}: {error}"
        raise InvalidQueryError(cause) from None


def read_query(message: pb.Query) -> tuple[Query, int, float]:
    """The query, its k and its threshold."""
    _refuse_unknown_fields(message)
    if (k := message.k if message.HasField("k") else DEFAULT_K) > limits.MAX_K:
        raise InvalidQueryError(f"k is {k}; the limit is {limits.MAX_K}")
    vector = _read_vector(message.vector) if message.HasField("vector") else None
    if not (message.must or message.must_not or message.WhichOneof("min_match")):
        return Query(message.text, vector), k, message.threshold
    clauses = message.must[: limits.MAX_CLAUSES + 1], message.must_not[: limits.MAX_CLAUSES + 1]
    query = Query(message.text, vector, *clauses, "all" if message.all_words else message.words)
    return query, k, message.threshold


def check_depth(hits: int, documents: int) -> None:
    """`hits` is k plus the offset. Asking for more hits than there are documents costs nothing."""
    if min(hits, documents + 1) > limits.MAX_K:
        raise InvalidQueryError(
            f"k, with any offset, is {hits}; the limit through daemons is {limits.MAX_K}"
        )


def _read_vector(message: pb.Vector) -> dict[str, float]:
    terms, weights = message.terms, message.weights
    if len(terms) != len(weights):
        raise InvalidQueryError(f"a vector has {len(terms)} terms but {len(weights)} weights")
    _check_count("a vector has", len(terms), "entries", limits.MAX_VECTOR_ENTRIES)
    if len(vector := dict(zip(terms[:], weights[:], strict=True))) < len(terms):
        raise InvalidQueryError("a vector names a term twice")
    return vector


def read_calls(message: pb.StreamRequest) -> Sequence[pb.Call]:
    _check_count("a message has", len(message.calls), "calls", limits.MAX_MESSAGE_CALLS)
    return message.calls[:]


def read_batch(message: pb.SearchBatchRequest) -> Sequence[pb.Query]:
    """The queries are left as messages, so that each is read only when its turn comes."""
    _check_count("a batch has", len(message.queries), "queries", limits.MAX_BATCH_QUERIES)
    queries = message.queries[:]
    hits = sum([query.k or DEFAULT_K for query in queries])
    _check_count("a batch asks for", hits, "hits", limits.MAX_BATCH_HITS)
    return queries


def read_ids(message: pb.GetRequest) -> list[str]:
    _check_count("a call asks for", len(message.ids), "documents", limits.MAX_GET_IDS)
    return message.ids[:]


def _check_count(subject: str, count: int, things: str, limit: int) -> None:
    if count > limit:
        raise InvalidQueryError(f"{subject} {count} {things}; the limit is {limit}")


def write_options(message: pb.Options, options: Options) -> None:
    """An option has the same name in both, so a new scalar or tuple needs no code here."""
    for name in Options.__struct_fields__:
        if (value := getattr(options, name)) == getattr(DEFAULT_OPTIONS, name):
            continue
        if isinstance(value, Filter):
            write_filter(message.filter, value)
        elif name == "boosts":
            message.boosts.update(value)
        elif isinstance(value, tuple):
            getattr(message, name).extend(value)
        else:
            setattr(message, name, value)


def read_options(message: pb.Options, names: Container[str] = Options.__struct_fields__) -> Options:
    """Reads the options that are among `names`, and ignores the message's other fields."""
    _refuse_unknown_fields(message)
    given = {field.name: value for field, value in message.ListFields() if field.name in names}
    if "filter" in given:
        given["filter"] = read_filter(message.filter)
    return Options(**given) if given else DEFAULT_OPTIONS


def _refuse_unknown_fields(message: pb.Options | pb.Query | pb.ScanRequest) -> None:
    """Ignoring a later release's option would answer another question, and call that exact."""
    if UnknownFieldSet(message):
        raise InvalidQueryError("this daemon does not know a field of the request; upgrade it")


def write_filter(message: pb.Filter, filter_: Filter) -> None:
    _write_group(message, filter_.root)


def read_filter(message: pb.Filter) -> Filter:
    return Filter(message, _read_group)


def _write_group(message: pb.Filter, group: FilterGroup) -> None:
    message.SetInParent()
    for each in group.comparisons:
        added = message.comparisons.add(field=each.field, operator=OPERATOR_NUMBERS[each.operator])
        _write_value(added.value, each.operand)
    for name in ("all_of", "any_of", "none_of"):
        for member in getattr(group, name):
            _write_group(getattr(message, name).add(), member)


def _read_group(
    message: pb.Filter, builder: FilterBuilder | None = None, depth: int = 0
) -> FilterGroup:
    builder = builder or FilterBuilder(_read_value)
    group = builder.group(depth)
    for each in message.comparisons:
        if each.field.startswith("$") or not (operator := OPERATOR_NAMES.get(each.operator)):
            raise ValueError(
                f"field {brief(each.field)} needs an operator, such as OPERATOR_EQ, and a name "
                "that does not start with $"
            )
        group.comparisons.append(builder.comparison(each.field, operator, each.value))
    for name in ("all_of", "any_of", "none_of"):
        members = (_read_group(member, builder, depth + 1) for member in getattr(message, name))
        getattr(group, name).extend(members)
    return group


def _write_value(message: pb.Value, value: Any) -> None:
    if isinstance(value, list):
        message.list.SetInParent()
        for each in value:
            _write_value(message.list.values.add(), each)
    elif type(value) is int:
        setattr(message, "integer" if value < 2**63 else "large_integer", value)
    elif value is not None:
        setattr(message, {str: "text", float: "number", bool: "boolean"}[type(value)], value)


def _read_value(message: pb.Value) -> Any:
    if (kind := message.WhichOneof("kind")) == "list":
        return message.list.values[: limits.MAX_FILTER_VALUES + 1]  # one too many, so it is refused
    return kind and getattr(message, kind)


def read_result(message: pb.SearchResponse, options: Options) -> Result:
    explanation, stored, facets = None, {}, {}
    for field in message.fields[:]:  # protobuf's lists are quicker to copy than to iterate
        stored[field.name] = field.values[:]
    for facet in message.facets[:] if options.facets else ():
        facets[facet.field] = facet_of(msgspec.json.decode(facet.counts))
    if message.HasField("explanation"):
        given = message.explanation
        shares = [dict(zip(hit.terms, hit.weights, strict=True)) for hit in given.shares]
        explanation = Explanation(given.terms[:], given.unmatched[:], shares, given.fields[:])
    return Result(
        message.ids[:],
        message.scores[:],
        message.missed_bound,
        Stats(message.clusters_scored, message.segments_scored, message.documents_scored),
        message.generation,
        stored,
        explanation,
        (),
        message.count if options.count else None,
        facets,
        list(map(_read_snippet, message.snippets[:])) if options.highlight else None,
        None if options.collapse is None else message.groups[:],
    )


def _read_snippet(message: pb.Snippet) -> Snippet:
    matches, title_matches = _paired(message.matches[:]), _paired(message.title_matches[:])
    cuts = message.cut_before, message.cut_after
    return Snippet(message.text, matches, message.field, *cuts, title_matches)


def _paired(offsets: list[int]) -> list[tuple[int, int]]:
    return list(zip(offsets[::2], offsets[1::2], strict=True)) if offsets else []


def read_documents(message: pb.GetResponse | pb.ScanResponse) -> list[Document]:
    return documents_of(message.ids[:], {each.name: each.values[:] for each in message.fields[:]})


def write_page_request(message: pb.ScanRequest, request: PageRequest) -> None:
    message.start_id, message.most_bytes = request.start_id, request.most_bytes
    message.defers_large, message.vectors = request.defers_large, request.vectors


def read_page_request(message: pb.ScanRequest) -> PageRequest:
    _refuse_unknown_fields(message)
    _check_count("a page asks for", message.most_bytes, "bytes", limits.MAX_PAGE_BYTES)
    most_bytes = message.most_bytes or limits.MAX_PAGE_BYTES
    return PageRequest(message.start_id, most_bytes, message.defers_large, message.vectors)


def read_page(message: pb.ScanResponse) -> Page:
    vectors = list(map(msgspec.json.decode, message.vectors[:]))
    next_id = message.next_id if message.HasField("next_id") else None
    return Page(read_documents(message), vectors, next_id)


def write_schema_page(message: pb.SchemaResponse, page: SchemaPage) -> None:
    for path, types in page.metadata_fields.items():
        message.metadata_fields.add(path=path, types=types)
    message.next_cursor, message.has_synonyms = page.next_cursor, page.has_synonyms
    message.unindexed_fields.extend(page.unindexed_fields)
    message.build_options = msgspec.json.encode(page.build_options).decode()


def read_schema_page(message: pb.SchemaResponse) -> SchemaPage:
    return SchemaPage(
        {each.path: tuple(each.types[:]) for each in message.metadata_fields[:]},
        message.next_cursor,
        tuple(message.unindexed_fields),
        msgspec.json.decode(message.build_options),
        message.has_synonyms,
    )


def write_shard_size(message: pb.Generation, size: ShardSize) -> None:
    message.shard_documents, message.shard_deleted = size.documents, size.deleted
    message.shard_parts, message.shard_postings = size.parts, size.postings
    message.shard_bytes = size.file_bytes


def _read_shard_size(message: pb.Generation) -> ShardSize:
    counts = message.shard_documents, message.shard_deleted, message.shard_parts
    return ShardSize(*counts, message.shard_postings, message.shard_bytes)


def write_generation(message: pb.Generation, topology: Topology) -> None:
    message.id, message.number = topology.generation_id, topology.generation
    message.index_id, message.lineage = topology.index_id, topology.lineage
    message.kind, message.pruning = topology.kind, topology.pruning
    message.clusters, message.segments = topology.clusters, topology.segments
    message.documents, message.stores_fields = topology.documents, topology.stores_fields
    message.has_positions = topology.has_positions
    for field in topology.search_fields:
        message.search_fields.add(name=field.name, kind=field.kind, source=field.source)
    if analysis := topology.analysis:
        message.analysis.tokeniser, message.analysis.stemmer = analysis.tokeniser, analysis.stemmer
        message.analysis.stop_words.extend(analysis.stop_words)
        message.analysis.revision = analysis.revision
    if model := topology.query_model:
        message.query_model.name, message.query_model.fingerprint = model.name, model.fingerprint


def read_description(message: pb.DescribeResponse) -> Description:
    generations = [_read_generation(each, message.shard_count) for each in message.generations]
    size = _read_shard_size(message.generations[-1]) if generations else ShardSize()
    found = message.lookup
    lookup = Lookup(found.id, found.absence) if message.HasField("lookup") else None
    return Description(
        message.shard, message.shard_count, generations, message.simd_path, size, lookup
    )


def _read_generation(message: pb.Generation, shards: int) -> Topology:
    analysis, model, has = message.analysis, message.query_model, message.HasField
    settings = analysis.tokeniser, analysis.stemmer, tuple(analysis.stop_words)
    return Topology(
        message.index_id,
        message.number,
        message.id,
        message.kind,
        shards,
        message.clusters,
        message.segments,
        message.documents,
        message.pruning,
        Analysis(*settings, analysis.revision or 1) if has("analysis") else None,
        Model(model.name, model.fingerprint) if has("query_model") else None,
        message.stores_fields,
        message.lineage,
        tuple(SearchField(each.name, each.kind, each.source) for each in message.search_fields),
        message.has_positions,
    )
