"""Ids, operands, tables and documents are taken alike by builds, writers and both transports."""

from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from asc_client import Client, Document, InvalidQueryError
from asc_core import InputError, Writer, build
from support.formats import parquet, read

KEY = UUID(int=7)
IDS = [
    (KEY, str(KEY)),
    (Decimal("12.00"), "12"),
    (Decimal("1E+30"), str(10**30)),
    (2**70, str(2**70)),
]
NOT_IDS = [Decimal("1.5"), Decimal("NaN"), Decimal("1E+999999999"), 1.0, True]
TABLES = [pd.DataFrame, pa.table, pa.record_batch]
RATED = {"rating": np.float32(4.7), "half": np.float16(4.7), "price": Decimal("19.99"), "by": KEY}
RECORDS = [
    {"id": "a", "title": "A", "text": "word apple", **RATED, "count": Decimal(2**53 + 1)},
    {"id": "b", "text": "word pear", "rating": 4.6, "half": 4.6, "price": 20, "count": 2**53},
    *({"id": id_, "text": "word"} for id_, _ in IDS),
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    build(RECORDS, folder := tmp_path_factory.mktemp("index"))
    return folder


@pytest.fixture
def writer(tmp_path):
    build(RECORDS, tmp_path)
    with Writer(tmp_path) as writer:
        yield writer


@pytest.mark.parametrize(
    "filter_",
    [
        {"rating": {"$gte": 4.7}},
        {"rating": 4.7, "half": 4.7},
        RATED,
        {"rating": pa.scalar(4.7, pa.float32())},
        {"rating": {"$in": np.float32([4.7])}},
        {"half": {"$in": np.float16([4.7])}},
        {"rating": {"$in": pd.Series([4.7], dtype="float32")}},
        {"rating": {"$in": pd.Series([4.7], dtype="Float32")}},
        {"rating": {"$in": pd.Series([4.7], dtype="Float32").unique()}},
        {"rating": {"$in": pa.chunked_array([[4.7]], pa.float32())}},
        {"price": {"$lt": Decimal("20.00"), "$gt": Decimal("-Infinity")}},
        {"count": Decimal(2**53 + 1)},
    ],
)
def test_a_value_finds_itself(filter_, client):
    assert client.search("word", filter=filter_).ids == ["a"]


@pytest.mark.parametrize("operand", [Decimal("NaN"), np.float32("nan"), np.timedelta64(5, "ns")])
def test_an_operand_that_compares_with_nothing(operand, client):
    with pytest.raises(InvalidQueryError, match="field 'price': expected a string, number"):
        client.search("word", filter={"price": operand})


@pytest.mark.parametrize(("id_", "text"), IDS)
def test_an_id_is_the_same_everywhere(id_, text, client, writer):
    assert client.get([id_])[0].id == text
    for operand in (id_, {"$in": [id_]}, {"$in": pd.Series([id_])}):
        assert client.search("word", filter={"id": operand}).ids == [text]
    assert writer.delete(id_) == 1
    writer.add([{"id": text, "text": ""}])
    assert writer.delete(filter={"id": id_}) == 1


@pytest.mark.parametrize("id_", NOT_IDS)
def test_what_is_no_id_is_refused_everywhere(id_, client, writer):
    for attempt in (
        lambda: client.get([id_]),
        lambda: client.search("word", filter={"id": id_}),
        lambda: writer.add([{"id": id_, "text": ""}]),
        lambda: writer.delete([id_]),
    ):
        with pytest.raises((InputError, InvalidQueryError), match=r"id .* a string.* an integer"):
            attempt()


def test_columns_of_ids(client, tmp_path):
    for column, text in (
        (pa.array([KEY.bytes], pa.uuid()), str(KEY)),
        (pa.array([Decimal(12)], pa.decimal128(38, 9)), "12"),
    ):
        table = pa.table({"id": column, "text": [""]})
        assert read(table) == read(parquet(tmp_path / "a.parquet", table)) == [(text, "", {})]
        assert client.get(table["id"])[0].id == text


@pytest.mark.parametrize("table", TABLES)
def test_a_table_of_queries(table, client):
    texts, vectors = ["pear", "apple"], [{"pear": 1}, {"appl": 1}]
    for queries in (
        table({"q": texts}),
        table({"qid": [1, 2], "query": texts}),
        table({"query": texts})["query"],
        table({"vector": vectors}),
    ):
        assert [result.ids for result in client.search_batch(queries)] == [["b"], ["a"]]
    for columns in ({"query": texts, "narrative": texts}, {"qid": texts}):
        with pytest.raises(InvalidQueryError, match=r"the table has \['q.*column of queries"):
            client.search_batch(table(columns))


@pytest.mark.parametrize("table", TABLES)
def test_a_table_of_ids(table, client, writer):
    ids = table({"key": ["b", "a"]})
    for given in (ids, ids["key"]):
        assert [document.id for document in client.get(given)] == ["b", "a"]
    for unclear in (
        table({"key": ["a"], "id": ["b"]}),
        pd.DataFrame(RECORDS).set_index("id")[["text"]],
    ):
        for attempt in (client.get, writer.delete):
            with pytest.raises((InputError, InvalidQueryError), match=r"'id'.*column of ids"):
                attempt(unclear)
    assert writer.delete(ids) == 2


def test_documents_and_hits_can_be_added_again(client, tmp_path):
    (document,) = client.get(["a"])
    result = client.search("apple", fields=["title", "text", "metadata"])
    names = {"id_field": "key", "title_field": "headline", "text_field": "body"}
    build([{"key": "z", "headline": "Z", "body": ""}], tmp_path, **names)
    for source in ([document], result):
        with Writer(tmp_path) as writer:
            writer.add(source)
        assert Client.open(tmp_path).get(["a"]) == [document]
    with pytest.raises(InputError, match=r"record 1: the hit 'a' has no text; search with fields="):
        read(client.search("apple"))
    with pytest.raises(InputError, match="not one Document"):
        read(document)


def test_the_documents_of_langchain(tmp_path):
    documents = pytest.importorskip("langchain_core.documents")
    metadata = {"source": "a.pdf", "heading": "A", "text": "other"}
    loaded = documents.Document("word", metadata=metadata)
    assert read([documents.Document("word", id="x", metadata=metadata)]) == [
        ("x", "word", metadata)
    ]
    build([loaded], tmp_path, id_field="source", title_field="heading")
    with Writer(tmp_path) as writer:
        writer.add([loaded, documents.Document("more", id="x")])
    expected = [Document("a.pdf", "A", "word", metadata), Document("x", "", "more", {})]
    assert Client.open(tmp_path).get(["a.pdf", "x"]) == expected
    for source, options, message in (
        ([loaded], {}, "record 1: the Document has no id; .*id_field"),
        ([loaded], {"id_field": "url"}, "metadata has no 'url'"),
        (loaded, {}, "not one Document"),
    ):
        with pytest.raises(InputError, match=message):
            read(source, **options)
