"""Every stage of a search stops at its deadline."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from asc_core import ALGORITHMS, Filter, Options, build, open_shard
from asc_core.search.sharing import PartView
from support.daemons import PATIENCE
from support.deadlines import INSTANT, tries_to_derive
from support.scan import hits


@pytest.fixture(scope="module")
def long_list(tmp_path_factory):
    """The term "rate" has 70,000 postings, which are derived in three stretches."""
    random = np.random.default_rng(0)
    counts = [*random.geometric(0.5, 70_000), *[0] * 3000]
    texts = ["rate " * count + "hedge " * random.integers(1, 9) for count in counts]
    folder = tmp_path_factory.mktemp("index")
    build([{"id": str(i), "text": text} for i, text in enumerate(texts)], folder, cluster_size=1000)
    return folder


@pytest.fixture(scope="module")
def few_long_documents(tmp_path_factory):
    weights = np.random.default_rng(0).integers(1, 200, (250, 2000)).tolist()
    vectors = [{f"t{term}": weight for term, weight in enumerate(row)} for row in weights]
    folder = tmp_path_factory.mktemp("index")
    build([{"id": str(i), "vector": vector} for i, vector in enumerate(vectors)], folder)
    return open_shard(folder, 0)


@pytest.mark.parametrize(
    ("algorithm", "tries"), [("anytime", 3), ("maxscore", 3), ("bmw", 3), ("vbmw", 3), ("saat", 6)]
)
def test_deriving_stops_inside_a_list_and_goes_on_from_there(long_list, algorithm, tries):
    shard = open_shard(long_list, 0)
    assert tries_to_derive(shard, "rate", algorithm) == tries
    for query, k in [("rate", 10), ("rate", 70_000), ("rate hedge", 1000)]:
        found, truth = (shard.search(query, k, 0, Options(name)) for name in (algorithm, "taat"))
        assert hits(found) == hits(truth)


# With the shorter query asc stops while it scores, and with the longer while it adds up bounds.
@pytest.mark.parametrize("terms", [1020, 2000])
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_long_query_is_abandoned_and_leaves_nothing_behind(few_long_documents, algorithm, terms):
    shard, query = few_long_documents, {f"t{term}": 1 + term % 3 for term in range(terms)}
    shard.prepare(algorithm)
    truth = hits(shard.search(query, 250, 1, Options("daat")))
    with pytest.raises(TimeoutError):
        shard.search(query, 250, 1, Options(algorithm), INSTANT)
    assert hits(shard.search(query, 250, 1, Options(algorithm))) == truth


@pytest.mark.parametrize(
    "options",
    [
        Options(fields=["text"]),
        Options(explain=True),
        Options(filter=Filter({"id": {"$ne": "7"}})),
        Options(highlight=True),
    ],
    ids=["fields", "explain", "filter", "highlight"],
)
def test_what_surrounds_a_search_stops_too(few_long_documents, options):
    shard = few_long_documents
    assert shard.search({"t1": 1}, timeout=INSTANT).ids  # too short a search to read the clock
    with pytest.raises(TimeoutError):
        shard.search({"t1": 1}, options=options, timeout=INSTANT)
    assert len(shard.search({"t1": 1}, options=options).ids) == 10


def test_counting_stops_and_leaves_nothing_behind(few_long_documents):
    """The threshold is too high for anything to be scored."""
    shard, query = few_long_documents, {f"t{term}": 1 for term in range(1020)}
    assert not shard.search(query, 1, 1e30, timeout=INSTANT).ids
    with pytest.raises(TimeoutError):
        shard.search(query, 1, 1e30, Options(count=True), INSTANT)
    assert shard.search(query, 1, 1e30, Options(count=True)).result(1).count == 250


def test_get_stops(few_long_documents):
    with pytest.raises(TimeoutError):
        few_long_documents.get(["7"], ["text"], timeout=INSTANT)


def test_analysing_weighted_texts_stops(long_list):
    with pytest.raises(TimeoutError):
        open_shard(long_list, 0).search({"unknown": 1}, timeout=INSTANT)


def test_a_search_waits_for_the_shard_only_until_its_deadline(few_long_documents, monkeypatch):
    shard, is_held, may_go = few_long_documents, threading.Event(), threading.Event()

    derived = PartView.derived

    def derived_slowly(view, kind):  # a search asks for this while it has the shard
        is_held.set()
        assert may_go.wait(PATIENCE)
        return derived(view, kind)

    monkeypatch.setattr(PartView, "derived", derived_slowly)
    with ThreadPoolExecutor(2) as threads:
        holder = threads.submit(shard.search, {"t1": 1}, options=Options("bmw"))
        try:
            assert is_held.wait(PATIENCE)
            patient = threads.submit(shard.search, {"t1": 1})
            with pytest.raises(TimeoutError):
                shard.search({"t1": 1}, timeout=0.01)
        finally:
            may_go.set()
        assert hits(holder.result()) == hits(patient.result())
