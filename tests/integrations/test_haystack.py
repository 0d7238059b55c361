import asyncio
from contextlib import closing
from copy import deepcopy
from datetime import UTC, date, datetime
from itertools import product
from random import Random

import pytest

from asc_client import AuthenticationError, Client, Tls
from asc_core import build
from support.certificates import issue
from support.daemons import served
from support.framework_corpus import DOCUMENTS, LISTS, METADATA, SCALARS, VALUES, random_tree

ORDERED, EQUALITIES = [">", ">=", "<", "<="], ["==", "!=", "in", "not in"]


@pytest.fixture(scope="module", autouse=True)
def _library():
    pytest.importorskip("haystack")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    build(DOCUMENTS, folder := tmp_path_factory.mktemp("index"))
    return folder


@pytest.fixture(scope="module")
def store(_library):
    """The reference: Haystack's own store, with the same documents."""
    from haystack import Document
    from haystack.document_stores.in_memory import InMemoryDocumentStore

    store = InMemoryDocumentStore()
    store.write_documents([Document(id_, "rates", meta=meta) for id_, meta in METADATA.items()])
    return store


def retriever(*arguments, **options):
    from asc_client.integrations.haystack import AscRetriever

    return AscRetriever(*arguments, **{"top_k": len(METADATA), **options})


def where(field, operator, value):
    return {"field": field, "operator": operator, "value": value}


def ids(documents):
    return {document.id for document in documents}


def found(component, filters=None):
    return ids(component.run("rates", filters)["documents"])


def test_every_comparison_has_haystacks_meaning_or_is_refused(folder, store):
    from haystack.errors import FilterError

    ours, telling = retriever(folder), set()
    fields = [f"meta.{name}" for name in (*VALUES, "author.name", "people.name")] + ["id", "year"]
    times = [datetime(2024, 6, 30), datetime(2024, 1, 1, 9, 30, tzinfo=UTC), date(2024, 6, 30)]
    values = [None, True, False, *SCALARS, *times, *LISTS, [None, "a"], [True], [["a"], []], ["d1"]]
    for field, operator, value in product(fields, EQUALITIES + ORDERED, values):
        filters = where(field, operator, value)
        try:
            answer = found(ours, filters)
        except FilterError:
            continue
        assert answer == ids(store.filter_documents(filters)), filters
        if 0 < len(answer) < len(METADATA):
            telling.add((field, operator))
    unordered = ["name", "flag", "mixed", "tags", "sizes", "author.name", "id", "$or"]
    assert telling >= {
        *product(["meta.year", "year", "meta.day", "meta.time"], EQUALITIES + ORDERED),
        *product(["id", *(f"meta.{name}" for name in unordered)], EQUALITIES),
    }


def test_nested_groups_through_daemons(folder, store):
    random, sizes = Random(1), set()
    leaves = [
        *(where("meta.year", ">=", 2020), where("meta.name", "not in", ["a", None])),
        *(where("meta.flag", "==", True), where("meta.sizes", "!=", None)),
        *(where("meta.time", "<=", "2024-06-30"), where("meta.year", ">", None)),
    ]

    def join(members):
        return {"operator": random.choice(["AND", "OR", "NOT"]), "conditions": members}

    with served(folder) as addresses, closing(retriever(addresses=addresses)) as ours:
        for _ in range(60):
            filters = random_tree(random, leaves, join)
            sizes.add(len(answer := found(ours, filters)))
            assert answer == ids(store.filter_documents(filters)), filters
    assert len(sizes) > 10


@pytest.mark.parametrize(
    ("filters", "message"),
    [
        (where("meta.tags", "==", "a"), "holds lists.*search_kwargs"),
        (where("meta.name", ">", "a"), "only if all are ISO dates"),
        (where("content", "==", "rates"), "'content' cannot be compared"),
        (where("author.name", "==", "a"), "'meta.author.name'"),
        (where("meta.people.name", "==", "a"), "within a list"),
        (where("meta.name", "in", "ab"), "take a list"),
        (where("meta.name", "like", "a"), "the operators are"),
        (where("meta.yaer", "!=", 1), "did you mean 'year'"),
        (where("meta.year", "==", 1) | {"conditions": []}, "expected the keys"),
        ({"year": 2020}, "expected the keys"),
        ({"operator": "XOR", "conditions": []}, "AND, OR or NOT"),
    ],
)
def test_a_refusal_says_why(folder, filters, message):
    from haystack.errors import FilterError

    with pytest.raises(FilterError, match=message):
        found(retriever(folder), filters)


@pytest.mark.parametrize("policy", ["replace", "merge"])
def test_filter_policy_is_haystacks_and_spares_search_kwargs(folder, store, policy):
    from haystack.components.retrievers.in_memory import InMemoryBM25Retriever
    from haystack.document_stores.types import FilterPolicy

    options = {"filters": where("meta.year", ">=", 2020), "filter_policy": FilterPolicy(policy)}
    theirs = InMemoryBM25Retriever(store, top_k=len(METADATA), **options)
    confined = retriever(folder, search_kwargs={"filter": {"tags": "a"}}, **options)
    tagged = {id_ for id_, meta in METADATA.items() if "a" in (meta.get("tags") or ())}
    flagged = where("meta.flag", "==", True)
    either = {"operator": "OR", "conditions": [flagged, where("meta.name", "==", "a")]}
    for given in (None, {}, flagged, where("meta.year", "<", 2020), either):
        assert found(retriever(folder, **options), given) == found(theirs, given)
        assert found(confined, given) == found(theirs, given) & tagged != set()


def test_a_pipeline_runs_before_and_after_it_is_saved(folder):
    from haystack import Pipeline
    from haystack.components.builders import PromptBuilder

    pipeline, template = Pipeline(), "{% for d in documents %}{{ d.id }} {% endfor %}"
    own = where("meta.year", ">=", 2020)
    pipeline.add_component("asc", retriever(folder, filters=own, filter_policy="merge"))
    pipeline.add_component("prompt", PromptBuilder(template, required_variables="*"))
    pipeline.connect("asc.documents", "prompt.documents")
    loaded = Pipeline.loads(pipeline.dumps(), allowed_modules=["asc_client.integrations.haystack"])
    inputs = {"asc": {"query": "rate", "top_k": 3, "filters": where("meta.flag", "==", True)}}
    hits = Client.open(folder).search(
        "rate", 3, filter={"year": {"$gte": 2020}, "flag": True}, fields=["text"]
    )
    for each in (pipeline, loaded):
        outputs = each.run(inputs, include_outputs_from={"asc"})
        assert outputs == asyncio.run(each.run_async(inputs, include_outputs_from={"asc"}))
        assert outputs["prompt"]["prompt"].split() == hits.ids and len(hits) == 3
        assert [(d.score, d.content, d.meta) for d in outputs["asc"]["documents"]] == [
            (hit.score, hit.text, {"title": "Note"} | METADATA[hit.id]) for hit in hits
        ]
        each.close()


def test_it_works_after_a_copy_or_a_close(folder):
    ours = retriever(folder)
    assert ours.run("rate", top_k=0) == {"documents": []}
    copy = deepcopy(ours)
    ours.close()
    assert found(copy) == found(ours) == set(METADATA)


def test_a_token_is_used_but_never_saved(folder, fleet, tmp_path, monkeypatch):
    from haystack.utils import Secret

    issued, token = issue(tmp_path, "127.0.0.1"), "not-for-files"
    (tmp_path / "token").write_text(token)
    settings = {"tls_cert": issued.cert, "tls_key": issued.key, "token_file": tmp_path / "token"}
    options = {"addresses": fleet.start(folder, **settings).address, "tls": Tls(ca=issued.ca)}
    monkeypatch.setenv("SEARCH_TOKEN", token)
    with closing(retriever(token=Secret.from_env_var("SEARCH_TOKEN"), **options)) as ours:
        assert found(ours) == set(METADATA)
        saved = ours.to_dict()
    assert token not in repr(saved) and "SEARCH_TOKEN" in repr(saved)
    with closing(type(ours).from_dict(saved)) as loaded:
        assert found(loaded) == set(METADATA) and loaded.to_dict() == saved
    with pytest.raises(ValueError, match="Cannot serialize token"):
        retriever(token=Secret.from_token(token), **options).to_dict()
    with pytest.raises(TypeError, match="must be a Secret"):
        retriever(token=token, **options)
    with pytest.raises(AuthenticationError):
        retriever(**options).warm_up()


def test_it_needs_one_target(folder):
    for options in ({}, {"index": folder, "addresses": "127.0.0.1:1"}):
        with pytest.raises(ValueError, match="give either"):
            retriever(**options)
    with pytest.raises(ValueError, match="for daemons"):
        retriever(folder, tls=True)
