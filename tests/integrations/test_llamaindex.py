import asyncio
from itertools import product
from random import Random

import pytest

from asc_client import AsyncClient, Client, InvalidQueryError
from asc_core import Writer, build
from support.daemons import eventually
from support.framework_corpus import DOCUMENTS, LISTS, METADATA, SCALARS, VALUES, random_tree


@pytest.fixture(scope="module", autouse=True)
def _library():
    pytest.importorskip("llama_index.core")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    build(DOCUMENTS, folder := tmp_path_factory.mktemp("index"), shards=2)
    return folder


def retriever(client, *arguments, **options):
    from asc_client.integrations.llamaindex import AscRetriever

    return AscRetriever(client, *arguments, **options)


def group(members, condition="and"):
    from llama_index.core.vector_stores import MetadataFilters

    return MetadataFilters(filters=members, condition=condition)


def where(key, operator, value=None):
    from llama_index.core.vector_stores import MetadataFilter

    return group([MetadataFilter(key=key, operator=operator, value=value)])


def found(client, filters):
    return {each.node_id for each in retriever(client, len(METADATA), filters).retrieve("rates")}


def expected(filters):
    """LlamaIndex's own evaluation. It refuses nesting, so each inner group becomes a flag."""
    from llama_index.core.vector_stores import MetadataFilters
    from llama_index.core.vector_stores.utils import build_metadata_filter_fn

    members, metadata = list(filters.filters), {id_: dict(each) for id_, each in METADATA.items()}
    for at, member in enumerate(members):
        if isinstance(member, MetadataFilters):
            for id_ in expected(member):
                metadata[id_][f"group {at}"] = 1
            (members[at],) = where(f"group {at}", "==", 1).filters
    passes = build_metadata_filter_fn(metadata.__getitem__, group(members, filters.condition))
    return set(filter(passes, METADATA))


def test_every_comparison_has_llamaindexs_meaning_or_is_refused(folder):
    from llama_index.core.vector_stores import FilterOperator

    client, telling = Client.open(folder), set()
    for key, operator, value in product(VALUES, FilterOperator, [None, *SCALARS, *LISTS]):
        filters = where(key, operator, value)
        try:
            ids = found(client, filters)
        except InvalidQueryError as error:
            assert str(error).startswith("filter: ") and key in str(error)
            continue
        assert ids == expected(filters), (key, operator, value)
        if 0 < len(ids) < len(METADATA):
            telling.add((key, operator.value))
    scalar_operators = ["==", "!=", "in", "nin", ">", ">=", "<", "<=", "is_empty"]
    assert telling >= {
        *product(["year", "name", "day", "time", "a.b", "id", "$or"], scalar_operators),
        *product(["flag", "mixed"], ["==", "!=", "in", "nin", "is_empty"]),
        *product(["tags", "sizes"], ["==", "!=", "contains", "any", "all", "is_empty"]),
    }


def test_nested_groups(client):
    random, sizes = Random(1), set()
    leaves = [
        *(where("year", ">=", 2020), where("name", "nin", ["a", ""]), where("flag", "==", 1)),
        *(where("tags", "any", ["a", "B"]), where("tags", "is_empty"), where("sizes", "all", [])),
        *(where("sizes", "is_empty"), where("time", "<=", "2024-06-30"), where("year", "in", [])),
    ]
    leaves += [leaf.filters[0] for leaf in leaves]
    for _ in range(60):
        filters = random_tree(
            random, leaves, lambda members: group(members, random.choice(["and", "or", "not"]))
        )
        sizes.add(len(ids := found(client, filters)))
        assert ids == expected(filters), filters
    assert len(sizes) > 10


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        (("name", "text_match", "a"), "TEXT_MATCH"),
        (("name", "contains", "a"), "use EQ or IN"),
        (("tags", "==", "a"), "use CONTAINS"),
        (("name", "in", "ab"), "needs a list"),
        (("mixed", ">", 1), "no one order"),
        (("author.name", "==", "a"), "within an object"),
        (("yaer", "!=", 1), "did you mean 'year'"),
    ],
)
def test_a_refusal_says_why(folder, condition, message):
    with pytest.raises(InvalidQueryError, match=message):
        found(Client.open(folder), where(*condition))


def test_a_query_engine_gives_the_model_the_hits(client):
    from llama_index.core.llms import MockLLM
    from llama_index.core.query_engine import RetrieverQueryEngine

    options = {"highlight": True, "filter": {"flag": True}}
    ours = retriever(client, 3, where("year", ">=", 2020), search_kwargs=options)
    engine = RetrieverQueryEngine.from_args(ours, llm=MockLLM())  # which echoes its prompt
    hits = client.search("rate", 3, filter={"year": {"$gte": 2020}, "flag": True}, fields=["text"])
    for response in (engine.query("rate"), asyncio.run(engine.aquery("rate"))):
        nodes = response.source_nodes
        assert [(n.node_id, n.score, n.text) for n in nodes] == [
            (hit.id, hit.score, hit.text) for hit in hits
        ]
        assert len(nodes) == 3 and nodes[0].metadata.items() > METADATA[hits[0].id].items()
        assert nodes[0].metadata["snippet_matches"][0] == (0, 5)
        assert "title: Note" in str(response) and hits[0].text.strip() in str(response)
        assert "snippet" not in str(response)


def test_a_commit_that_changes_a_fields_type_is_noticed(tmp_path):
    build([{"id": "a", "text": "rates", "tag": "x"}], tmp_path)
    ours = retriever(client := Client.open(tmp_path), filters=where("tag", "==", "x"))
    assert len(ours.retrieve("rates")) == 1
    with Writer(tmp_path) as writer:
        writer.add([{"id": "b", "text": "rates", "tag": ["x", "y"]}])
    eventually(lambda: client.topology.generation == 2)
    with pytest.raises(InvalidQueryError, match="holds lists"):
        ours.retrieve("rates")


def test_arguments_that_would_be_ignored_are_refused(folder):
    client = Client.open(folder)
    for arguments in ({"filters": {"year": 2020}}, {"filter": {"year": 2020}}):
        with pytest.raises(TypeError, match="filter"):
            retriever(client, **arguments)
    with pytest.raises(TypeError, match="must be a Client"):
        retriever(AsyncClient.open(folder))
