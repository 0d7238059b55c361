"""What a shard's generations share, and that each still gives its own answers."""

import gc
from concurrent.futures import ThreadPoolExecutor

import pytest

from asc_core import ALGORITHMS, Follower, Options, Writer, build, open_shard
from asc_core.search.derived import Derived
from asc_core.search.scratch import PartScratch
from support.corpora import Corpus
from support.deadlines import tries_to_derive
from support.scan import hits

BOUNDING = ["anytime", "bmw", "vbmw", "saat"]


def commit(follower, folder, id_, **content):
    with Writer(folder) as writer:
        writer.add([{"id": id_, **content}])
    return follower.open_current()[0]


def alive(kind):
    return sum(type(each) is kind for each in gc.get_objects())


@pytest.mark.parametrize("is_prepared", [False, True])
@pytest.mark.parametrize("algorithm", BOUNDING)
@pytest.mark.parametrize("kind", ["impacts", "text"])
def test_a_small_commit_keeps_what_was_derived(tmp_path, kind, algorithm, is_prepared):
    build(Corpus(0, 2000, kind).documents, tmp_path)
    query, new = ("w1", {"text": "x y z"}) if kind == "text" else ({"w1": 1}, {"vector": {"x": 1}})
    (shard,) = (follower := Follower(tmp_path)).open_current()
    if is_prepared:
        shard.prepare(algorithm)
    assert bool(tries_to_derive(shard, query, algorithm)) != is_prepared
    for id_ in ("new", "newer"):
        shard = commit(follower, tmp_path, id_, **new)
    assert tries_to_derive(shard, query, algorithm) == 0


def test_held_generations_do_not_multiply_memory(tmp_path):
    """Each commit moves the mean length so far that nothing derived can be shared."""
    build(Corpus(0, 2000, "text").documents, tmp_path)
    gc.collect()
    derived, scratches = alive(Derived), alive(PartScratch)
    held = (follower := Follower(tmp_path, prepare=["saat", "maxscore"])).open_current()
    held += [commit(follower, tmp_path, "long", text="w1 " * 1000 * size) for size in range(1, 9)]
    parts = len({part for shard in held for part in shard.manifest.parts})
    assert alive(PartScratch) - scratches == parts
    # Two algorithms, for two generations of the large part and one of each small part.
    assert alive(Derived) - derived == 2 * (parts + 1)
    del held
    assert (alive(Derived), alive(PartScratch)) == (derived, scratches)


@pytest.mark.parametrize("kind", ["fractions", "text"])
def test_each_generation_answers_as_if_it_were_alone(tmp_path, kind):
    corpus = Corpus(1, 3000, kind, vocabulary=100, terms=20)
    build(corpus.documents, tmp_path)
    queries, field = [corpus.query(8) for _ in range(8)], "text" if kind == "text" else "vector"

    def answers(shard, algorithm):
        options = Options(algorithm, explain=True)
        found = [shard.search(query, 20, 0, options) for query in queries]
        return [(hits(each), each.explanation, each.documents_scored) for each in found]

    follower, cases = Follower(tmp_path, prepare=["vbmw"]), []
    for length in (1, 30, 20_000, 5, 3000):  # the mean length moves both ways, a little and a lot
        shard = commit(follower, tmp_path, "changing", **{field: corpus.draw(length)})
        alone = open_shard(tmp_path, 0)
        assert len({str([a[:2] for a in answers(alone, name)]) for name in ("taat", "saat")}) == 1
        cases += [(shard, name, answers(alone, name)) for name in ALGORITHMS]
    with ThreadPoolExecutor(4) as threads:
        assert all(threads.map(lambda case: answers(*case[:2]) == case[2], cases * 2))
