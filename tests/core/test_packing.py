"""The short cuts that a build takes over bytes, each against the plain way."""

import json
import subprocess
import sys

import msgspec
import numpy as np
import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from asc_client import Client, IndexOpenError
from asc_core import CorruptIndexError, InputError, Writer, build
from asc_core.indexing.interner import Interner
from asc_core.reading.json_vectors import JsonVectorPacker
from asc_core.reading.weights import join_terms, pack_vector, split_terms
from asc_core.storage.container import write_arrays
from asc_core.storage.folder import Folder
from support.corpora import Corpus
from support.scan import hits

TERMS = st.text('ab"\\/\0\n,:}é\U0001f600', max_size=18)
NUMBERS = st.sampled_from([0, 0.0, -0.0, -1, 1e-16, 1e16, 10**30, 2**24 + 1, 2**32 + 5])
WEIGHTS = st.integers(1, 300) | st.floats(0, 1e9) | NUMBERS | st.sampled_from([None, "1", [1]])
PACKER = JsonVectorPacker()


@given(st.lists(st.tuples(TERMS, WEIGHTS), max_size=6), st.sampled_from(["", " \t"]), st.booleans())
def test_a_vector_packs_from_json_as_from_a_dict(pairs, gap, escaped):
    written = [[json.dumps(each, ensure_ascii=escaped) for each in pair] for pair in pairs]
    text = "{" + ",".join(f"{gap}{term}{gap}:{gap}{weight}{gap}" for term, weight in written) + "}"
    try:
        expected = pack_vector(json.loads(text))
    except ValueError:
        expected = None
    is_usual = pairs and len(dict(pairs)) == len(pairs) and ":-0.0" not in text.replace(gap, "")
    assert PACKER.pack(msgspec.Raw(text.encode())) == (expected if is_usual else None)


@pytest.mark.parametrize(
    ("term", "message"),
    [
        (b"a\xffb", "is not UTF-8"),
        (b"a\tb", "not valid JSON"),
        (b"\\ud800", "surrogates"),
        (b"x" * 1025, "longer than 1024 bytes"),
    ],
)
def test_a_bad_term_in_a_vectors_json_is_refused(term, message, tmp_path):
    (source := tmp_path / "c.jsonl").write_bytes(b'{"id": 1, "vector": {"%s": 1}}\n' % term)
    with pytest.raises(InputError, match=f"c.jsonl:1: .*{message}"):
        build(source, tmp_path / "index")


@given(st.lists(st.lists(st.text("a\0é", max_size=19).map(str.encode)), max_size=3))
def test_names_are_numbered_as_by_a_dict_and_sorted_as_bytes(batches):
    interner, numbers = Interner(), {}
    for names in batches:
        expected = [numbers.setdefault(name, len(numbers)) for name in names]
        assert interner.numbers(join_terms(names)).tolist() == expected
    assert split_terms(interner.joined(interner.in_order())) == sorted(numbers)


def test_compressed_postings_are_smaller_and_give_the_same_answers(tmp_path, monkeypatch):
    corpus = Corpus(0, 500, "text")
    for number, document in enumerate(corpus.documents):
        document["text"] += "".join(f" {number}{n:03}" for n in range(70))
    queries = [f"{corpus.query()} {number}001" for number in range(50)]
    sizes, answers = [], []
    for compress in (True, False):
        build(corpus.documents[:1], folder := tmp_path / str(compress), compress=compress)
        with Writer(folder) as writer:
            writer.add(corpus.documents)
        sizes.append(max(path.stat().st_size for path in folder.glob("*.postings")))
        answers.append(list(map(hits, Client.open(folder).search_batch(queries))))
    assert sizes[0] < 2 / 3 * sizes[1]
    assert answers[0] == answers[1]

    # A thread may open an index after the main thread has ended, when no pool takes work.
    script = (
        "import sys, threading, asc_client, asc_core\n"
        "def search():\n"
        "    threading.main_thread().join()\n"
        "    print(len(asc_client.Client.open(sys.argv[1]).search('w1')))\n"
        "threading.Thread(target=search).start()\n"
    )
    command = [sys.executable, "-P", "-c", script, tmp_path / "True"]
    monkeypatch.setenv("ASC_CORES", "2")
    assert subprocess.run(command, capture_output=True, timeout=60).stdout == b"10\n"

    monkeypatch.setenv("ASC_CORES", "0")
    with pytest.raises(IndexOpenError, match=r"^ASC_CORES must be"):
        Client.open(tmp_path / "True")


FRAME = zstandard.compress(np.random.default_rng(0).bytes(100))


@pytest.mark.parametrize(
    ("frames", "ends", "message"),
    [
        (FRAME, [len(FRAME), 5], "out of order"),
        (zstandard.compress(bytes(1 << 20)), [99], "too many bytes"),
        (zstandard.compress(b"short"), [14], "no header"),
        (FRAME[:-5], [len(FRAME) - 5], "cut short"),
        (FRAME, [len(FRAME)], "right checksum"),
    ],
)
def test_forged_frames_are_refused(frames, ends, message, tmp_path):
    arrays = {"frames": np.frombuffer(frames, np.uint8), "frame_ends": np.array(ends, np.int64)}
    with pytest.raises(CorruptIndexError, match=message):
        Folder(tmp_path).load(write_arrays(tmp_path, "shard0", "postings", arrays))
