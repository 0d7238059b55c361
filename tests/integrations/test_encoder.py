import asyncio
import json
import os
import re
import shutil
from pathlib import Path
from random import Random

import numpy as np
import pytest

from asc_client import AsyncClient, Client, EncoderError
from asc_core import InputError, QueryError, Writer, build, create, open_shard
from asc_core.windows import count_tokens, windows
from support.commands import run
from support.daemons import served
from support.scan import hits

TEXTS = ["Swaps hedge our exposure to interest rates.", "Cats purr.", "Taxes declined.", ""]
ROWS = [{"id": i, "text": text} for i, text in enumerate(TEXTS)]


@pytest.fixture(scope="module")
def model():
    if "ASC_TEST_MODEL" not in os.environ:
        pytest.skip("ASC_TEST_MODEL does not name the folder of a SPLADE model")
    return Path(os.environ["ASC_TEST_MODEL"])


@pytest.fixture(scope="module")
def model_without_offsets(model, tmp_path_factory):
    """The same model, with a tokenizer that is written in Python, as the Japanese BERTs have."""
    folder = tmp_path_factory.mktemp("model")
    for name in ("config.json", "model.safetensors"):
        shutil.copy(model / name, folder)
    vocabulary = json.loads((model / "tokenizer.json").read_bytes())["model"]["vocab"]
    (folder / "vocab.txt").write_text("\n".join(sorted(vocabulary, key=vocabulary.get)), "utf-8")
    settings = {"tokenizer_class": "BertJapaneseTokenizer", "do_lower_case": True}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings | {"model_max_length": 512}))
    return folder


@pytest.fixture(params=["model", "model_without_offsets"])
def either_model(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module")
def splade(model):
    """SPLADE from its formula, without Sentence Transformers."""
    from transformers import AutoModelForMaskedLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(model)
    network = AutoModelForMaskedLM.from_pretrained(model).eval()

    def encode(text):
        logits = network(**tokenizer(text, return_tensors="pt")).logits[0].detach().numpy()
        return np.log1p(np.maximum(logits, 0)).max(0)

    return encode


def test_scores_are_the_models_embedded_and_served(model, splade, tmp_path):
    build(ROWS, tmp_path, encoder=model, shards=2)
    result = Client.open(tmp_path).search("a kitten and its interest", fields=["text"])
    truth = [splade("a kitten and its interest") @ splade(hit.text) for hit in result]
    assert {"0", "1"} <= set(result.ids) and "3" not in result.ids
    assert result.scores == pytest.approx(truth, rel=1e-4)
    with pytest.raises(QueryError, match="loads no model"):
        open_shard(tmp_path, 0).search("kitten")

    async def search(addresses):
        async with AsyncClient.connect(addresses, encoder=True) as client:
            return await client.search("a kitten and its interest")

    with served(tmp_path) as addresses:
        assert hits(asyncio.run(search(addresses))) == hits(result)
        with Client.connect(addresses, encoder=model) as client:
            batch = client.search_batch(["", "a kitten and its interest", {"cats": 1}])
        assert [hits(batch[0]), hits(batch[1]), batch[2].ids] == [[], hits(result), ["1"]]
        assert "--trust-encoder" in run("search", ",".join(addresses), "cat", status=1)
        assert "*Cats*" in run("search", ",".join(addresses), "cats", "--trust-encoder")


def test_one_text_feeds_both_kinds_of_field(model, splade, tmp_path):
    query = "a kitten and its interest"
    build(ROWS, tmp_path / "text", stemmer="porter")
    bm25 = dict(hits(Client.open(tmp_path / "text").search(query)))
    options = {"search_fields": ["text", "vector"], "encoder": model, "stemmer": "porter"}
    build(ROWS, folder := tmp_path / "both", shards=2, **options)
    result = Client.open(folder).search(query, boosts={"vector": 0.5}, fields=["text"])
    truth = [bm25.get(hit.id, 0) + 0.5 * splade(query) @ splade(hit.text) for hit in result]
    assert bm25 and len(result) > len(bm25) and result.scores == pytest.approx(truth, rel=1e-4)
    with pytest.raises(QueryError, match="loads no model"):
        open_shard(folder, 0).search(query)
    with served(folder) as addresses:
        with Client.connect(addresses, encoder=True) as client:
            assert hits(client.search(query, boosts={"vector": 0.5})) == hits(result)
        with Client.connect(addresses) as client:  # without the vector, it needs no model
            assert dict(hits(client.search(query, boosts={"vector": 0}))) == bm25


def test_a_daemons_model_is_not_loaded_without_consent(model, tmp_path, monkeypatch):
    build(ROWS, tmp_path, encoder=model)
    monkeypatch.setattr("asc_core.encoder._load", lambda _: pytest.fail("it was loaded"))
    with served(tmp_path) as addresses, Client.connect(addresses) as client:
        with pytest.raises(EncoderError, match="encoder=True"):
            client.search("cats")
        assert client.search({"cats": 1}).ids == ["1"]


def test_a_long_text_is_the_maximum_of_its_windows(either_model, splade, tmp_path):
    windows = ["the cat sat " * 170, "the tax fell " * 170, "volcano"]  # 510 tokens fit
    build(
        [{"id": "long", "text": "".join(windows)}, {"id": "x", "text": "x"}],
        tmp_path,
        encoder=either_model,
    )
    truth = np.max(list(map(splade, windows)), axis=0)
    client = Client.open(tmp_path)
    assert client.search("volcano")[0].score == pytest.approx(truth @ splade("volcano"), rel=1e-4)
    assert client.search("".join(windows))[0].score == pytest.approx(truth @ truth, rel=1e-4)


@pytest.mark.parametrize("room", [4, 9, 64])
def test_windows_fit_and_lose_nothing(room, either_model):
    from transformers import AutoTokenizer

    tokenizer, random = AutoTokenizer.from_pretrained(either_model), Random(0)
    words = "the volcano hedges unaffordable 1923 naïve rates, (swaps)".split()
    prose = " ".join(random.choices(words, k=300))
    unspaced = "".join(random.choices("日本語の文字", k=300))
    for text in (prose, unspaced, "zq" * 45, "cats" + " " * 5000 + prose, "", " \n"):
        pieces = list(windows(tokenizer, text, room))
        assert all(0 < count_tokens(tokenizer, piece) <= room for piece in pieces)
        assert "".join("".join(pieces).split()) == "".join(text.split())
    pieces = list(windows(tokenizer, prose, room))
    assert len(pieces) <= 2 * count_tokens(tokenizer, prose) / room + 1
    if room > 8:  # no word is then longer than half a window
        assert re.findall(r"\w+", " ".join(pieces)) == re.findall(r"\w+", prose)


def test_a_tokenizer_without_offsets_gives_the_same_scores(model, model_without_offsets, tmp_path):
    results = []
    for number, each in enumerate((model, model_without_offsets)):
        build(ROWS, tmp_path / str(number), encoder=each)
        results.append(hits(Client.open(tmp_path / str(number)).search("cat tax")))
    assert results[0] and results[0] == results[1]


@pytest.mark.parametrize("has_own_routes", [False, True])
def test_an_inference_free_model(has_own_routes, model, splade, tmp_path, monkeypatch):
    from sentence_transformers import SparseEncoder
    from sentence_transformers.sparse_encoder.modules import Router, SparseStaticEmbedding

    documents = SparseEncoder(str(model))
    documents.max_seq_length = 16
    queries = SparseStaticEmbedding(documents.tokenizer)
    queries.max_seq_length = 512
    router = Router.for_query_document([queries], list(documents))
    if has_own_routes:
        routes = {("query", None): "short", ("document", None): "long"}
        router = Router({"short": [queries], "long": list(documents)}, route_mappings=routes)
    SparseEncoder(modules=[router]).save(str(tmp_path / "model"))
    rows = [*ROWS, {"id": "long", "text": "and so on " * 20 + "volcano"}]
    build(rows, tmp_path / "index", encoder=tmp_path / "model")
    client = Client.open(tmp_path / "index")
    result = client.search("cats cats", explain=True)
    weight = splade(TEXTS[1])[documents.tokenizer.vocab["cats"]]
    assert result.explanation.terms == ["cats"] and result.scores == pytest.approx([weight])
    assert client.search("volcano").ids == ["long"]

    (config,) = (tmp_path / "model").glob("*SparseStaticEmbedding/tokenizer_config.json")
    own_code = {"tokenizer_class": "Own", "auto_map": {"AutoTokenizer": ["own.Own", "own.Own"]}}
    config.write_text(json.dumps(json.loads(config.read_text()) | own_code))
    monkeypatch.setattr("builtins.input", lambda *_: pytest.fail("it offered to run the code"))
    with pytest.raises(EncoderError, match="custom code"):
        Client.open(tmp_path / "index").search("cats")


def test_a_model_that_has_changed_or_is_missing(model, tmp_path):
    from transformers import AutoModelForMaskedLM

    copy = shutil.copytree(model, tmp_path / "model")
    build([{"id": "a", "vector": {"cats": 1}}], tmp_path / "index", query_encoder=copy)
    assert Client.open(tmp_path / "index").search("cats").ids == ["a"]
    network = AutoModelForMaskedLM.from_pretrained(model)
    network.cls.predictions.bias.data += 1
    network.save_pretrained(copy)
    with pytest.raises(EncoderError, match="has changed"):
        Client.open(tmp_path / "index").search("cats")
    with pytest.raises(InputError, match="cannot load the model"):
        build(ROWS, tmp_path / "other", encoder=tmp_path / "index")


def test_vectors_that_no_query_could_match_are_refused(model, tmp_path):
    with pytest.raises(InputError, match="these vectors have numbers"):
        build([{"id": "a", "indices": [3037], "values": [1]}], tmp_path, query_encoder=model)


def test_added_text_is_encoded_as_the_build_was(model, tmp_path):
    build(ROWS, tmp_path / "whole", encoder=model)
    build(ROWS[:1], tmp_path / "grown", encoder=model)
    with Writer(tmp_path / "grown") as writer:
        writer.add(ROWS[1:])
    whole, grown = (Client.open(tmp_path / name).search("cat tax") for name in ("whole", "grown"))
    assert len(whole) > 1 and hits(whole) == hits(grown)


@pytest.mark.skipif("ASC_TEST_HUB" not in os.environ, reason="set ASC_TEST_HUB=1 to fetch models")
def test_models_by_their_names_on_the_hub(tmp_path):
    with pytest.raises(InputError, match="dimensions are terms"):
        build(ROWS, tmp_path, encoder="sentence-transformers/all-MiniLM-L6-v2")
    name = "distilbert/distilbert-base-uncased"  # any masked language model can be pooled as SPLADE
    assert build(ROWS[:2], tmp_path, encoder=name).schema.query_model.name == name


@pytest.mark.parametrize("search_fields", [None, ["text", "vector"]], ids=str)
def test_an_empty_index_encodes_the_documents_that_are_added(model, search_fields, tmp_path):
    options = {"encoder": model, "search_fields": search_fields}
    built = build(ROWS, tmp_path / "built", **options)
    assert create(tmp_path / "created", **options).schema == built.schema
    with Writer(tmp_path / "created") as writer:
        writer.add(ROWS)
    filled, whole = (Client.open(tmp_path / name).search("cats") for name in ("created", "built"))
    assert hits(filled) == hits(whole) != []
