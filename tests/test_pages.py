"""Collapsing, counts, facets and offsets by example: which values are equal, errors and limits."""

import copy
from contextlib import contextmanager

import pytest

from asc_client import Client, InvalidQueryError
from asc_contract.limits import MAX_EXPLAINED, MAX_FACET_VALUES, MAX_FACETS, MAX_K, MAX_QUERY_TERMS
from asc_core import Writer, build
from support.daemons import served
from support.page_promises import check_copies
from support.page_scan import listed, typed

QUERY = {"word": 1}
LONG = "x" * 200
# Each row is one group, and no two rows are the same group.
GROUPS = [
    [1, 1.0, [1, 1.0], [1, None, [2]]],
    [True, [True]],
    ["1"],
    [0, -0.0],
    [False],
    [""],
    ["a", ["a"], ["a", "a"], ["a", {"b": 1}]],
    [["a", "b"], ["b", "a", "b"]],
    [["ab"]],
    [[1, True], [True, 1.0]],
    [2**53, 2.0**53],
    [2**53 + 1],
    [10**20, 1e20],
    [10**20 + 1],
    [LONG + "a", [LONG + "a"]],
    [LONG + "b"],
    ["2024-12-31", ["2024-12-31"]],
    ["2024-12-31T00:00", ["2024-12-31T00:00"]],
    ["2024-12-31 00:00"],
    [["2024-12-31T00:00", "2024-12-31 00:00"], ["2024-12-31 00:00", "2024-12-31T00:00"]],
    *([alone] for alone in (None, None, [], [], {"b": 1}, {"b": 1}, [["a"]], [["a"]])),
]


def ranked_documents(all_metadata):
    """For QUERY, they come in this order."""
    all_metadata = list(all_metadata)
    return [
        {"id": f"d{n}", "vector": {"word": len(all_metadata) - n}, "metadata": metadata}
        for n, metadata in enumerate(all_metadata)
    ]


@contextmanager
def both_clients(folder):
    with served(folder) as daemons, Client.open(folder) as ours, Client.connect(daemons) as theirs:
        yield ours, theirs


def refusal(clients, **options):
    """The message, which must be the same from each client."""
    messages = set()
    for client in clients:
        with pytest.raises(InvalidQueryError) as caught:
            client.search(QUERY, **options)
        messages.add(str(caught.value))
    assert len(messages) == 1, messages
    return messages.pop()


@pytest.fixture(scope="module", params=[1, 3], ids="{} shards".format)
def clients(request, tmp_path_factory):
    rows = [(number, value) for number, values in enumerate(GROUPS) for value in values]
    rest = {"objects": {"b": 1}, "listed": [{"b": 1}], "hidden": "a", "nulls": None}
    rest |= {"embedding": [0.5] * 65} | {f"f{n}": n for n in range(MAX_FACETS)}
    documents = ranked_documents({"row": row, "value": value, **rest} for row, value in rows)
    folder = tmp_path_factory.mktemp("index")
    build(documents, folder, shards=request.param, unindexed_fields=["hidden"])
    with both_clients(folder) as both:
        yield both


@pytest.mark.parametrize("field", ["value", "metadata.value"])
def test_which_values_are_one_group(clients, field):
    for client in clients:
        result = client.search(QUERY, 100, collapse=field, fields=["metadata"])
        found = [(hit.metadata["row"], hit.metadata["value"]) for hit in result]
        assert found == [(row, values[0]) for row, values in enumerate(GROUPS)]


def test_a_facet_keeps_true_apart_from_one_and_orders_its_ties(clients):
    expected = [
        *((1, 6), ("a", 6), (True, 4), ("2024-12-31T00:00", 4), ("2024-12-31 00:00", 3)),
        *((value, 2) for value in (0, 2**53, 10**20, "2024-12-31", "b", LONG + "a")),
        *((value, 1) for value in (False, 2**53 + 1, 10**20 + 1, "", "1", "ab", LONG + "b")),
    ]
    for client in clients:
        result = client.search(QUERY, facets=["value"])
        facet = result.facets["value"]
        assert listed(facet) == [(typed(value), count) for value, count in expected]
        assert (facet[True], facet[1], facet[1.0], facet.get("absent")) == (4, 6, 6, None)
        assert None not in facet and copy.deepcopy(facet) == facet
        check_copies(result)


def test_a_field_of_nulls_has_no_values(clients):
    for client in clients:
        result = client.search(QUERY, 100, collapse="nulls", facets=["nulls"], count=True)
        assert len(result) == result.count and result.facets == {"nulls": {}}


@pytest.mark.parametrize("query", [{}, {"absent": 1}])
def test_a_query_without_hits_has_a_count_and_facets(clients, query):
    for client in clients:
        result = client.search(query, collapse="row", count=True, facets=["row"], offset=1)
        assert (result.ids, result.count, result.facets) == ([], 0, {"row": {}})
        assert result.exact and result.to_dict()["facets"] == {"row": []}


def test_any_offset_past_the_end_keeps_the_totals(clients):
    for client in clients:
        first = client.search(QUERY, count=True, facets=["row"])
        for offset in (first.count, MAX_K + 1, 2**64):
            page = client.search(QUERY, count=True, facets=["row"], offset=offset, explain=True)
            assert (page.ids, page.count, page.facets) == ([], first.count, first.facets)
            assert page.exact and page.explanation.shares == []


@pytest.mark.parametrize("option", ["collapse", "facets"])
@pytest.mark.parametrize(
    ("field", "advice"),
    [
        ("valeu", "'value'"),
        ("hidden", "--unindexed-field"),
        ("id", "'metadata.id'"),
        ("objects", "holds objects"),
        ("listed", "objects"),
        ("embedding", "holds embeddings"),
    ],
)
def test_a_field_that_cannot_be_used_is_refused(clients, option, field, advice):
    message = refusal(clients, **{option: field})
    assert message.startswith(f"{option}: ") and advice in message


@pytest.mark.parametrize(
    "options",
    [
        *({"offset": value} for value in (-1, 1.5, "1")),
        *({"collapse": value} for value in ("", 1, ["row"], "\ud800", "x" * 2000)),
        *({"count": value} for value in ("yes", 2)),
        *({"facets": value} for value in ([""], [1], {"row": 3}, 7)),
        *({"facet_size": value, "facets": ["row"]} for value in (0, -1, 1.5)),
    ],
    ids=lambda options: ascii(options)[:30],
)
def test_a_malformed_option_is_named(clients, options):
    assert next(iter(options)) in refusal(clients, **options)


def test_the_limit_on_facets(clients):
    names = [f"f{n}" for n in range(MAX_FACETS)]
    for client in clients:
        result = client.search(QUERY, facets=names, count=True)
        assert result.facets == {name: {n: result.count} for n, name in enumerate(names)}
    assert str(MAX_FACETS) in refusal(clients, facets=[*names, "row"])


def test_an_index_without_stored_fields_can_only_count_and_page(tmp_path):
    build(ranked_documents([{"a": 1}] * 3), tmp_path, shards=2, store_fields=False)
    with both_clients(tmp_path) as clients:
        for option in ("collapse", "facets"):
            assert "without stored fields" in refusal(clients, **{option: "a"})
        for client in clients:
            result = client.search(QUERY, count=True, offset=1)
            assert (result.ids, result.count) == (["d1", "d2"], 3)


@pytest.mark.parametrize("shards", [1, 2])
def test_the_limit_on_values_counts_only_those_of_the_matches(tmp_path, shards):
    """With two shards, neither is over the limit alone."""
    size = MAX_FACET_VALUES // 20
    lists = [list(range(start, start + size)) for start in range(0, MAX_FACET_VALUES, size)]
    build(ranked_documents({"n": each} for each in [[-1, 7], *lists]), tmp_path, shards=shards)
    options = {"facets": ["n"], "facet_size": 2}
    with both_clients(tmp_path) as clients:
        assert f"over {MAX_FACET_VALUES:,} values of 'n'" in refusal(clients, **options)
        result = clients[0].search(QUERY, filter={"id": {"$ne": "d0"}}, **options)
        assert result.facets == {"n": {0: 1, 1: 1}}


def test_a_deleted_document_does_not_hide_or_lend_its_value(tmp_path):
    """A long value is read back from a document, which may be one that is deleted."""
    build(ranked_documents({"a": value} for value in (LONG, LONG, "gone", "b")), tmp_path)
    with Writer(tmp_path) as writer:
        writer.delete(["d0", "d2"])
        writer.add([{"id": "d3", "vector": {"word": 0.5}, "metadata": {"a": LONG}}])
    with Client.open(tmp_path) as client:
        result = client.search(QUERY, collapse="a", facets=["a"], count=True)
    assert (result.ids, result.count, result.facets) == (["d1"], 2, {"a": {LONG: 2}})


@pytest.mark.parametrize("shards", [1, 2])
def test_only_the_page_counts_towards_the_limit_on_explaining(tmp_path, shards):
    query = QUERY | {f"t{n}": 1 for n in range(1, MAX_QUERY_TERMS)}
    offset = 3 * MAX_EXPLAINED // MAX_QUERY_TERMS
    build(ranked_documents([{}] * (offset + 10)), tmp_path, shards=shards)
    with both_clients(tmp_path) as clients:
        for client in clients:
            result = client.search(query, 1, offset=offset, explain=True)
            assert (result.ids, result.explanation.shares) == ([f"d{offset}"], [{"word": 10}])
