"""Every value of the contract survives the trip through protobuf's bytes."""

from math import inf

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from asc_contract import limits, wire
from asc_contract.answer import documents_of
from asc_contract.errors import InvalidQueryError
from asc_contract.filter import Filter
from asc_contract.options import ALGORITHMS, STORED_FIELDS, TRADE_OFFS, Options, SearchOptions
from asc_contract.pages import Page, PageRequest, SchemaPage
from asc_contract.query import Query
from asc_contract.schema import Analysis, Description, Model, Topology
from asc_core import build, open_shard
from asc_core.search.scratch import KINDS
from asc_protos.v1 import search_pb2 as pb
from asc_server.responses import encode_documents, encode_page, encode_response

TEXTS = st.text(max_size=8)
COUNTS = st.integers(1, 2**63)
ORDERED = st.one_of(TEXTS, st.booleans(), st.integers(-(2**63), 2**64 - 1), st.floats(-inf, inf))
SCALARS = st.one_of(ORDERED, st.none(), st.dates(), st.uuids(), st.decimals(-99, 99, places=2))
VALUES = SCALARS | st.lists(SCALARS, max_size=3)
IDS = TEXTS | st.integers(-(10**30), 10**30)


def conditions(equatable, ordered):
    operands = dict.fromkeys(["$eq", "$ne"], equatable)
    operands |= dict.fromkeys(["$in", "$nin"], st.lists(equatable, max_size=3))
    operands |= dict.fromkeys(["$gt", "$gte", "$lt", "$lte"], ordered)
    plain = st.fixed_dictionaries({}, optional=operands | {"$exists": st.booleans()}).filter(bool)
    return equatable | plain | st.fixed_dictionaries({"$not": plain})


FIELDS = dict.fromkeys(["a", "é.b", "metadata.id"], conditions(VALUES, ORDERED))
FILTERS = st.recursive(
    st.fixed_dictionaries({}, optional=FIELDS | {"id": conditions(IDS, TEXTS)}),
    lambda inner: st.fixed_dictionaries(
        {},
        optional={"$not": inner, "a": VALUES}
        | dict.fromkeys(["$and", "$or"], st.lists(inner, min_size=1, max_size=2)),
    ),
    max_leaves=4,
)


PAGE_OPTIONS = {
    "offset": st.integers(0, 20) | COUNTS,
    "collapse": st.sampled_from([None, "n"]),
    "count": st.booleans(),
    "facets": st.lists(st.sampled_from(["n", "metadata.n"])),
    "facet_size": st.none() | COUNTS,
    "highlight": st.booleans(),
    "snippet_length": st.integers(1, limits.MAX_SNIPPET_LENGTH),
}


@st.composite
def options(draw):
    algorithm, mu = draw(st.sampled_from(ALGORITHMS)), draw(st.floats(1e-9, 1))
    trade_offs = {
        "mu": st.just(mu),
        "eta": st.floats(mu, 1),
        "time_budget": st.none() | st.floats(1e-9, 1e9),
        "cluster_budget": st.none() | COUNTS,
        "postings_budget": st.none() | COUNTS,
    }
    return Options(
        algorithm,
        fields=draw(st.lists(st.sampled_from(STORED_FIELDS))),
        explain=draw(st.booleans()),
        filter=draw(st.none() | FILTERS),
        boosts=draw(st.dictionaries(st.text("aé.", max_size=3), st.just(0) | st.floats(1e-6, 1e6))),
        synonyms=draw(st.booleans()),
        **draw(st.fixed_dictionaries({}, optional=PAGE_OPTIONS)),
        **{name: draw(trade_offs[name]) for name in TRADE_OFFS[algorithm]},
    )


def sent(kind, write, *values):
    write(message := kind(), *values)
    return kind.FromString(message.SerializeToString())


@settings(max_examples=300)
@given(options())
def test_options(options):
    received = wire.read_options(sent(pb.Options, wire.write_options, options))
    assert received == options
    if options.filter:  # repr tells 1 from 1.0 and True, which compare equal
        assert repr(received.filter.root) == repr(options.filter.root)


@given(
    st.builds(
        Query,
        st.text(),
        st.none() | st.dictionaries(TEXTS, st.floats(0, 1e9)),
        st.lists(TEXTS, max_size=2),
        st.lists(TEXTS, max_size=2),
        st.sampled_from([None, "all", 0, 2, 2**70]),
    ),
    st.integers(0, limits.MAX_K),
    st.floats(0, 2**20, width=32),
)
def test_queries(query, k, threshold):
    message = sent(pb.Query, wire.write_query, query, k, threshold)
    assert wire.read_query(message) == (query, k, threshold)


@given(
    st.builds(
        Topology,
        **dict.fromkeys(["generation", "clusters", "segments", "documents"], COUNTS),
        shards=st.integers(1, limits.MAX_SHARDS),
        analysis=st.none()
        | st.builds(Analysis, TEXTS, TEXTS, st.lists(TEXTS).map(tuple), st.integers(1, 2)),
        query_model=st.none() | st.builds(Model, TEXTS, st.floats(0, 1e9)),
    )
)
def test_descriptions(topology):
    generation = sent(pb.Generation, wire.write_generation, topology)
    message = pb.DescribeResponse(shard_count=topology.shards, generations=[generation])
    assert wire.read_description(message) == Description(0, topology.shards, [topology])


@pytest.fixture(scope="module")
def shard(corpus, tmp_path_factory):
    documents = [
        each | {"title": "é" * (n % 3), "text": f"{n}\0" * (n % 90), "metadata": {"n": n}}
        for n, each in enumerate(corpus.documents[:2000])
    ]
    build(documents, folder := tmp_path_factory.mktemp("index"))
    return open_shard(folder, 0)


@given(
    vector=st.dictionaries(st.integers(0, 320).map("w{}".format), st.floats(0.1, 9), max_size=9),
    k=st.integers(1, 200),
    mu=st.sampled_from([1, 0.5]),
    fields=st.lists(st.sampled_from(STORED_FIELDS)),
    explain=st.booleans(),
    generation=COUNTS,
    page=st.fixed_dictionaries({}, optional=PAGE_OPTIONS),
)
def test_results_and_documents(shard, vector, k, mu, fields, explain, generation, page):
    options = Options(mu=mu, fields=fields, explain=explain, **page)
    hits = shard.search(vector, k, options=options)
    message = pb.SearchResponse.FromString(bytes(encode_response(hits, generation, inf)))
    assert wire.read_result(message, options) == hits.result(generation)

    ids, columns = found = shard.get(hits.ids, STORED_FIELDS)
    message = pb.GetResponse.FromString(bytes(encode_documents(*found, generation, inf)))
    assert wire.read_documents(message) == documents_of(ids, columns.as_lists(0, len(ids)))


PAGE_REQUESTS = st.builds(
    PageRequest, TEXTS, st.integers(1, limits.MAX_PAGE_BYTES), st.booleans(), st.booleans()
)


@settings(max_examples=30)
@given(request=PAGE_REQUESTS)
def test_pages(shard, request):
    assert wire.read_page_request(sent(pb.ScanRequest, wire.write_page_request, request)) == request
    page = shard.scanner.page(request, None)
    message = pb.ScanResponse.FromString(bytes(encode_page(page, 7, inf)))
    documents = documents_of(page.ids, page.columns.as_lists(0, len(page.ids)))
    assert wire.read_page(message) == Page(documents, page.vectors, page.next_id)
    assert message.generation == 7


def test_a_page_has_a_default_size_and_a_limit():
    assert wire.read_page_request(pb.ScanRequest()) == PageRequest()
    with pytest.raises(InvalidQueryError, match="the limit is"):
        wire.read_page_request(pb.ScanRequest(most_bytes=limits.MAX_PAGE_BYTES + 1))


@settings(max_examples=30)
@given(st.builds(SchemaPage, build_options=st.dictionaries(TEXTS, TEXTS | st.lists(TEXTS))))
def test_schema_pages(page):
    assert wire.read_schema_page(sent(pb.SchemaResponse, wire.write_schema_page, page)) == page


def nested(depth):
    return {"$not": nested(depth - 1)} if depth else {"a": 1}


@pytest.mark.parametrize(
    ("make", "limit", "add_one"),
    [
        (nested, limits.MAX_FILTER_DEPTH, lambda f: pb.Filter(all_of=[f])),
        (
            lambda count: {"$or": [{}] * count},
            limits.MAX_FILTER_CONDITIONS,
            lambda f: pb.Filter(any_of=[*f.any_of, {}]),
        ),
        (
            lambda count: {"a": {"$in": list(range(count))}},
            limits.MAX_FILTER_VALUES,
            lambda f: pb.Filter(comparisons=[*f.comparisons, {"operator": "OPERATOR_EQ"}]),
        ),
    ],
    ids=["depth", "conditions", "values"],
)
def test_both_ends_draw_a_filters_limit_at_the_same_size(make, limit, add_one):
    message = sent(pb.Options, wire.write_options, largest := Options(filter=make(limit)))
    assert wire.read_options(message) == largest
    with pytest.raises(InvalidQueryError, match=f"{limit:,}"):
        Filter(make(limit + 1))
    with pytest.raises(InvalidQueryError, match=f"{limit:,}"):
        wire.read_options(pb.Options(filter=add_one(message.filter)))


def test_the_keywords_the_message_and_the_core_have_the_contracts_names():
    names = Options.__struct_fields__
    for_the_client = {"generation", "min_generation", "fanout", "timeout", "allow_partial"}
    assert set(SearchOptions.__annotations__) == {*names, *for_the_client}
    assert set(pb.Options.DESCRIPTOR.fields_by_name) == {*names, "generation_id", "shard"}
    assert tuple(KINDS) == ALGORITHMS


def test_a_field_of_a_later_release_is_refused():
    field_99 = b"\x98\x06\x01"
    readers = wire.read_options, wire.read_query, wire.read_page_request
    for kind, read in zip((pb.Options, pb.Query, pb.ScanRequest), readers, strict=True):
        with pytest.raises(InvalidQueryError, match="upgrade it"):
            read(kind.FromString(field_99))
