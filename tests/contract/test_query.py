import pickle
from enum import Enum
from weakref import ref

import numpy as np
import pyarrow as pa
import pytest

import asc_client
import asc_core
from asc_client import AscError, Client, InvalidQueryError, Query
from asc_core import InputError, Writer, build
from asc_core.analysis import Analyser
from asc_core.filtering.evaluation import Lookup
from asc_core.search import interpreter


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    documents = ({"id": n, "text": "rates " * (n % 7) + "hedge " * (n % 3)} for n in range(90))
    build(documents, folder := tmp_path_factory.mktemp("index"), shards=3)
    return folder


def test_a_query_value_means_what_its_plain_form_does(client):
    text, weights = client.search_batch([Query("rates hedge"), Query(vector={"rates": 2})])
    assert text.ids and text == client.search_batch(["rates hedge", {"rates": 2}])[0]
    assert weights.scores == client.search("rates rates").scores


def test_a_vector_is_held_by_term_whatever_its_form():
    expected = Query(vector={"3": 0.5, "7": 2})
    for form in ({3: 0.5, 7: 2}, {"indices": (3, 7), "values": [0.5, 2]}):
        assert Query(vector=form) == expected == pickle.loads(pickle.dumps(expected))
    words = {"indices": 1, "values": 2}
    assert Query(vector=words).vector == words


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((5,), "must be a string"),
        (("", [1]), "be a mapping"),
        (("a", None, [3]), "must must be a list of words"),
        (("a", None, (), {"b": 1}), "must_not must be a list of words"),
        (("a", None, ["\ud800"]), "not valid text"),
        (("a", None, ["b"] * 1001), "1001 clauses; the limit is 1000"),
        (("a", None, ["b" * 250_000]), "250001 characters"),
        *((("a", None, (), (), bad), "min_match must be") for bad in (-1, 1.5, True, "ALL", "50%")),
    ],
)
def test_a_bad_query_is_refused_as_it_is_made(arguments, cause):
    with pytest.raises(InvalidQueryError, match=cause):
        Query(*arguments)


def test_embedded_shards_share_one_analysis_of_a_query(folder, monkeypatch):
    analysed, analyser = [], Analyser()
    terms, analyser.terms = analyser.terms, lambda text, _: analysed.append(text) or terms(text)
    monkeypatch.setattr(interpreter, "Analyser", lambda _: analyser)
    for fanout in (None, "chain"):
        Client.open(folder).search_batch(["rates", "hedge"], explain=True, fanout=fanout)
    assert sorted(analysed) == ["hedge", "hedge", "rates", "rates"]


def test_an_embedded_batch_keeps_its_order_and_names_a_bad_query(folder):
    client, texts = Client.open(folder), ["rates", "hedge", "unheard", "hedge rates", "é"] * 30
    assert client.search_batch(texts) == [client.search(text) for text in texts]
    with pytest.raises(InvalidQueryError) as refusal:
        client.search_batch([*texts, Query("rates", must=["?"]), *texts])
    assert refusal.value.query_index == len(texts)


def test_embedded_shards_share_one_filters_lookups_and_keep_none(folder, monkeypatch):
    made, make = [], Lookup.__init__
    monkeypatch.setattr(Lookup, "__init__", lambda s, *a: made.append(ref(s)) or make(s, *a))
    assert Client.open(folder).search("rates", filter={"id": {"$in": [8, 9]}}).ids == ["9", "8"]
    assert [each() for each in made] == [None]


def test_the_errors_of_the_core_and_the_sdk_are_one_family():
    for package in (asc_client, asc_core):
        errors = [getattr(package, name) for name in package.__all__ if name.endswith("Error")]
        assert len(errors) >= 6 and all(issubclass(each, AscError) for each in errors)
    assert issubclass(asc_core.QueryError, asc_core.CoreError)


@pytest.mark.parametrize(
    "scalar", [pa.scalar("12"), pa.scalar(b"12"), np.array("12"), np.bytes_(b"12")]
)
def test_one_id_from_a_library_is_not_split_into_characters(scalar, client, folder):
    with pytest.raises(InvalidQueryError, match="a list of strings"):
        client.get(scalar)
    with Writer(folder) as writer, pytest.raises(InputError, match="expected ids"):
        writer.delete(scalar)


def test_a_filters_keys_may_be_any_kind_of_string(client):
    for text in (np.str_, lambda value: Enum("Key", {"NAME": value}, type=str).NAME):
        assert client.search("rates", filter={text("id"): {text("$eq"): text("8")}}).ids == ["8"]
