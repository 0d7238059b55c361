import asyncio
import json
import os
import subprocess
from datetime import date, datetime, timedelta, timezone

import numpy as np
import pytest

from asc_client import AsyncClient, Client, Document, InvalidQueryError
from asc_contract.limits import MAX_FILTER_CONDITIONS, MAX_FILTER_DEPTH, MAX_FILTER_VALUES
from asc_core import ALGORITHMS, build
from support import filters
from support.commands import run
from support.corpora import Corpus
from support.daemons import free_port, program, running, served
from support.scan import hits

EVERYTHING = {"all": 1}


@pytest.fixture(scope="module")
def documents():
    corpus = Corpus(3, 1500, "ties")
    metadata = filters.anchors() + [filters.metadata(corpus.random) for _ in range(1499)]
    return [
        {
            "id": d["id"],
            "vector": d["vector"] | EVERYTHING,
            "text": f"t{i}",
            "metadata": metadata[i],
        }
        for i, d in enumerate(corpus.documents)
    ]


@pytest.fixture(scope="module")
def folder(documents, tmp_path_factory):
    build(documents, folder := tmp_path_factory.mktemp("index"), shards=2)
    return folder


def passing(documents, filter_):
    return {d["id"] for d in documents if filters.passes(d["metadata"] | {"id": d["id"]}, filter_)}


def test_random_filters_admit_what_a_plain_reading_does(client, documents):
    random, ids = np.random.default_rng(0), [d["id"] for d in documents[:50]] + ["absent"]
    sizes = set()
    for _ in range(150):
        filter_ = filters.draw(random, ids)
        found = client.search(EVERYTHING, len(documents), filter=filter_).ids
        assert set(found) == passing(documents, filter_), filter_
        sizes.add(len(found))
    assert len(sizes) > 50


def test_they_admit_what_mongodb_does(documents, folder, tmp_path):
    mongod, port = program("mongod", "mongodb"), free_port()
    pymongo = pytest.importorskip("pymongo")

    def in_its_words(filter_):
        """It has $nor where we take $not of a whole filter."""
        if "$not" in filter_:
            return {"$nor": [in_its_words(filter_["$not"])]}
        return {k: list(map(in_its_words, v)) if k[0] == "$" else v for k, v in filter_.items()}

    options = ["--bind_ip", "127.0.0.1", "--port", port, "--nounixsocket", "--dbpath", tmp_path]
    unsanitized = os.environ | {"LD_PRELOAD": ""}  # it does not start under AddressSanitizer
    with (
        running(mongod, *options, stdout=subprocess.DEVNULL, env=unsanitized),
        pymongo.MongoClient("127.0.0.1", port, directConnection=True) as mongo,
    ):
        mongo.test.documents.insert_many([d["metadata"] | {"id": d["id"]} for d in documents])
        random, client = np.random.default_rng(1), Client.open(folder)
        for _ in range(1000):
            filter_ = filters.draw(random, [d["id"] for d in documents[:50]], with_times=False)
            theirs = mongo.test.documents.distinct("id", in_its_words(filter_))
            ours = client.search(EVERYTHING, len(documents), filter=filter_).ids
            assert set(ours) == set(theirs), filter_


@pytest.mark.parametrize("kind", ["ties", "text"])
@pytest.mark.parametrize("layout", [{}, {"cluster_size": 100, "segments": 3}])
def test_every_algorithm_gives_the_top_of_the_matches(kind, layout, simd, tmp_path):
    corpus = Corpus(4, 3000, kind)
    build([d | {"n": i} for i, d in enumerate(corpus.documents)], tmp_path, **layout)
    client, queries = Client.open(tmp_path), [corpus.query(terms) for terms in (1, 4, 12)]
    rankings = list(map(hits, client.search_batch(queries, 3000, algorithm="daat")))
    for count in (0, 1, 30, 1500, 2999):
        admitted, filter_ = {d["id"] for d in corpus.documents[:count]}, {"n": {"$lt": count}}
        expected = [[hit for hit in ranking if hit[0] in admitted] for ranking in rankings]
        for k in (1, 10, 1000):
            for algorithm in ALGORITHMS:
                results = client.search_batch(queries, k, algorithm=algorithm, filter=filter_)
                assert list(map(hits, results)) == [best[:k] for best in expected]
                assert all(result.exact for result in results)
                if algorithm != "taat":
                    assert all(r.stats.segments_scored <= count for r in results), algorithm
            for options in ({"mu": 0.5}, {"mu": 0.5, "eta": 0.5}):
                results = client.search_batch(queries, k, filter=filter_, **options)
                for result, best in zip(results, expected, strict=True):
                    assert set(hits(result)) <= set(best)
                    assert all(
                        a >= b / 2 for a, (_, b) in zip(result.scores, best[:k], strict=True)
                    )


def test_times_and_python_values(client, documents):
    def found(filter_):
        return set(client.search(EVERYTHING, 2000, filter=filter_).ids)

    def at(*values):
        return {d["id"] for d in documents if d["metadata"].get("at") in values}

    day = at("2024-12-31", "2024-12-31T23:59:59.5", "2024-12-31 00:00")
    assert found({"at": {"$gt": "2024-12-30", "$lte": "2024-12-31"}}) == day
    assert found({"metadata.at": date(2024, 12, 31)}) == day
    evening = datetime(2025, 1, 1, 2, tzinfo=timezone(timedelta(hours=1)))
    assert found({"at": evening}) == at("2024-12-31T20:00:00-05:00")
    assert found({"n": {"$in": np.array([2020])}}) == found({"n": np.float32(2020)}) != set()
    assert found({"_id": {"$in": {7, "14"}}}) == {"7", "14"}
    assert found({"mixed": 1}) != found({"mixed": True})
    assert found({"at": np.datetime64("2025-01-01T01:00", "ns")}) == found({"at": evening})
    assert len(found({})) == len(documents)


def nested(depth):
    return {"$not": nested(depth - 1)} if depth else {"n": 1}


@pytest.mark.parametrize(
    ("filter_", "message"),
    [
        ({"Flag": True}, "no document has the field 'Flag'; did you mean 'flag'"),
        ({"$or": [{"n": 1}, {"zzz": {"$exists": False}}]}, "no document has the field 'zzz'"),
        ({"n": {"$gte": "2020"}}, "field 'n' holds numbers, which do not compare with '2020'"),
        ({"flag": 1}, "field 'flag' holds booleans"),
        ({"s": {"$lte": "2024-12-31"}}, "field 's' holds strings.*dates are written"),
        ({"at": {"$lte": "31/12/2024"}}, "field 'at' holds ISO dates"),
        ({"at": {"$gte": 2020}}, "field 'at' holds ISO dates"),
        ({"by": {"n": 1}}, "field 'by': the operators are .* not 'n'.*its path"),
        ({"n": {"$regex": "a"}}, r"not '\$regex'"),
        ({"n": {"$in": 1}}, r"field 'n': \$in takes a list"),
        ({"n": {"$gt": None}}, r"field 'n': \$gt takes a number"),
        ({"n": {"$exists": "yes"}}, "true or false"),
        ({"n": float("nan")}, "field 'n': expected a string, number"),
        ({"n": 2**64}, "up to 64 bits"),
        ({"s": {"$gt": "x" * 129}}, "up to 128 bytes"),
        ({"s": "\ud800"}, "surrogates"),
        ({"id": {"$gt": 5}}, "a string, as ids are"),
        ({"id": True}, "an id is a string or an integer"),
        ({"$or": []}, "one or more filters"),
        ({"$where": "1"}, "expected a field"),
        ("n > 1", "expected an object"),
        (nested(MAX_FILTER_DEPTH + 1), "deeper than 16"),
        ({"$or": [{"n": 1}] * MAX_FILTER_CONDITIONS}, "1,000 conditions"),
        ({"n": {"$in": [1] * (MAX_FILTER_VALUES + 1)}}, "100,000 values"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_mistake_is_an_error_that_names_it(filter_, message, client):
    with pytest.raises(InvalidQueryError, match=message):
        client.search({}, filter=filter_)


def test_the_limits_themselves_are_allowed(client):
    ids = {"id": {"$in": list(range(MAX_FILTER_VALUES))}}
    assert client.search(EVERYTHING, filter=nested(MAX_FILTER_DEPTH)).ids
    assert client.search(EVERYTHING, filter=ids).ids


def test_a_field_is_known_to_the_shards_that_lack_it(tmp_path):
    rows = [{"id": i, "text": "word", "dense": [0.5] * 65} for i in range(20)]
    build([*rows, {"id": "x", "text": "word", "rare": 1}], tmp_path / "a", shards=4)
    assert run(
        "search", tmp_path / "a", "word", "--filter", '{"rare": 1}', "--format", "trec"
    ).split()[2::6] == ["x"]
    assert "holds embeddings" in run(
        "search", tmp_path / "a", "", "--filter", '{"dense": 0.5}', status=1
    )
    for bad, cause in (("{year: 1}", "JSON"), ('{"a": 1, "a": 2}', "twice"), ("[1]", "JSON")):
        assert cause in run("search", tmp_path / "a", "", "--filter", bad, status=2)
    build(rows, tmp_path / "b", store_fields=False)
    assert Client.open(tmp_path / "b").search("word", filter={"id": 3}).ids == ["3"]
    with pytest.raises(InvalidQueryError, match="no stored fields"):
        Client.open(tmp_path / "b").search("word", filter={"dense": 1})
    with pytest.raises(InvalidQueryError, match="without stored fields"):
        Client.open(tmp_path / "b").get([3])


def test_get(client, documents):
    expected = [
        Document(d["id"], "", d["text"], json.loads(json.dumps(d["metadata"]))) for d in documents
    ]
    ids = [d["id"] for d in documents]
    assert client.get(["absent", *ids, ids[0]]) == [None, *expected, expected[0]]
    assert client.get([np.int64(7)])[0].id == "7" and client.get([]) == []
    with pytest.raises(InvalidQueryError, match="a list of strings"):
        client.get("7")


def test_get_and_filters_under_asyncio(folder):
    async def main(addresses):
        for client in (AsyncClient.open(folder), AsyncClient.connect(addresses)):
            async with client:
                assert (await client.search(EVERYTHING, filter={"id": 7})).ids == ["7"]
                assert [each and each.id for each in await client.get([7, "x"])] == ["7", None]

    with served(folder) as addresses:
        asyncio.run(main(addresses))
