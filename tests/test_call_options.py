"""Who is blamed for a bad call, and `get` with a filter: alike embedded and through daemons."""

import asyncio

import pytest

from asc_client import AsyncClient, Client, InvalidQueryError
from asc_client.transport import QUERIES_AT_ONCE
from asc_contract.limits import MAX_REQUEST_BYTES
from asc_core import Writer, build
from support.daemons import served

BAD_FILTERS = [{"yaer": 1}, {"year": "x"}, {"year": {"$near": 1}}, {"year": {"$gt": None}}, "year"]
BAD_OPTIONS = [
    {"algorithm": "wnad"},
    {"mu": 2},
    {"algorithm": "wand", "mu": 0.5},
    {"postings_budget": 5},
    {"fields": ["titel"]},
    *({"filter": each} for each in BAD_FILTERS),
]


def document(number, year):
    return {"id": str(number), "vector": {"a": 1}, "metadata": {"year": year}}


@pytest.fixture(scope="module", params=[1, 2], ids=["one shard", "two shards"])
def places(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("index")
    build([document(n, 2000 + n % 3) for n in range(600)], folder, shards=request.param)
    with Writer(folder) as writer:
        writer.add([document(0, 2001), document(1, 2000)])
        writer.delete(["3"])
    with served(folder) as addresses:
        yield {"open": folder, "connect": addresses}


@pytest.fixture(scope="module", params=["open", "connect"])
def client(request, places):
    with getattr(Client, request.param)(places[request.param]) as client:
        yield client


def refusal(call, *arguments, **options):
    with pytest.raises(InvalidQueryError) as caught:
        call(*arguments, **options)
    return caught.value


@pytest.mark.parametrize("count", [1, 3, QUERIES_AT_ONCE + 1])
def test_a_bad_option_is_not_blamed_on_a_query(client, count):
    for options in BAD_OPTIONS:
        error = refusal(client.search_batch, [{"a": 1}] * count, **options)
        assert error.query_index is None
        assert str(error) == str(refusal(client.search, {"a": 1}, **options))


@pytest.mark.parametrize("before", [0, 2, QUERIES_AT_ONCE])
def test_a_bad_query_is_blamed(client, before):
    for bad in ({"a": -1}, "text"):
        error = refusal(client.search_batch, [*[{"a": 1}] * before, bad], filter={"year": 2000})
        assert error.query_index == before and str(error).startswith(f"queries[{before}]: ")


def test_an_oversized_message_is_blamed_on_what_fills_it(places):
    huge = "x" * MAX_REQUEST_BYTES
    with Client.connect(places["connect"]) as client:
        assert refusal(client.search_batch, [{"a": 1}], filter={"id": huge}).query_index is None
        assert refusal(client.search_batch, [{huge: 1}]).query_index == 0
        assert refusal(client.search_batch, [{"a": 1}, {huge: 1}]).query_index == 1


def test_get_gives_none_for_a_document_that_fails_the_filter(client):
    found = client.get([*range(601), 1], filter={"year": 2000})
    assert len(found) == 602
    assert [each.id for each in found if each] == ["1", *map(str, range(6, 600, 3)), "1"]
    assert found[6] == client.get([6])[0]
    assert client.get([0, 3], filter={}) == [client.get([0])[0], None]
    assert client.get([], filter={"year": 2000}) == []


@pytest.mark.parametrize("ids", [["1"], ["absent"], []])
def test_get_refuses_the_filters_that_search_does(client, ids):
    for filter_ in BAD_FILTERS:
        expected = refusal(client.search, {"a": 1}, filter=filter_)
        assert str(refusal(client.get, ids, filter=filter_)) == str(expected)


@pytest.mark.parametrize("way", ["open", "connect"])
def test_the_async_client_gets_with_a_filter(places, way):
    async def get():
        async with getattr(AsyncClient, way)(places[way]) as client:
            return await client.get([0, 1], filter={"year": 2000})

    assert [each and each.id for each in asyncio.run(get())] == [None, "1"]
