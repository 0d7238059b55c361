"""Stored fields, in each of their forms, against the documents that went in."""

import json
import struct
from concurrent.futures import ThreadPoolExecutor
from random import Random
from unittest.mock import patch

import msgspec
import numpy as np
import pytest
import zstandard

from asc_contract import limits
from asc_contract.errors import InvalidQueryError
from asc_contract.options import STORED_FIELDS
from asc_core import CorruptIndexError
from asc_core.deadlines import deadline_after
from asc_core.storage import fields_writer
from asc_core.storage.fields import Fields, most_packed_bytes, read_keys
from fuzz.mutation import overwritten

FORMS = {
    "plain": {"MOST_PLAIN_BYTES": 1 << 30},
    "symbols": {"MOST_PLAIN_BYTES": 0, "MOST_PACKED_SHARE": 0},
    "packed symbols": {"MOST_PLAIN_BYTES": 0, "MOST_PACKED_SHARE": 2},
}


def written(documents, rows=None, form=None):
    batches = list(map(fields_writer.decode_batch, fields_writer.waiting_batches(documents)))
    rows = np.array(rows or range(len(documents)), np.uint32)
    with patch.dict(vars(fields_writer), FORMS.get(form, {})):
        return fields_writer.write_fields(batches.__getitem__, len(batches), rows)


def opened(documents, form=None):
    return Fields(written(documents, form=form), len(documents), "the file")


def varied_documents(seed, count):
    random = Random(seed)
    words = ["".join(random.choices("abcé中😀\0 ", k=random.randint(1, 9))) for _ in range(400)]

    def text(length):
        return " ".join(random.choices(words, k=length)) * random.choice((1, 1, 1, 2, 30))

    return [
        (
            text(random.randrange(3)),
            text(random.choice((0, 1, 20, 100))),
            random.choice(["{}", json.dumps({"n": text(2)}, ensure_ascii=False)]),
        )
        for _ in range(count)
    ]


def by_hand(record, pairs=(), **changes):
    """A part of one document, from the layout that docs/index-format.md gives."""
    arrays = {"starts": b"\0", "records": record, "packed": b""} | changes
    arrays = {name: np.frombuffer(content, np.uint8) for name, content in arrays.items()}
    return Fields(arrays | {"pairs": np.array(pairs, np.uint16)}, 1, "the file")


def text_of_symbols(*symbols):
    return bytes([0, 2 * len(symbols), 0]) + struct.pack(f"<{len(symbols)}H", *symbols)


@pytest.mark.parametrize("form", FORMS)
def test_every_value_comes_back(form):
    random = Random(0)
    far = "".join(random.choices("abcdefghij", k=70_000))  # its repeat is too far back to name
    documents = varied_documents(0, 500) + [("", "x" * n, "{}") for n in (*range(300), 70_000)]
    documents += [(far[:65_535] * 2, far * 2, "{}"), (far[:65_536] * 2, "", "{}")]
    rows = random.sample(range(len(documents)), len(documents))
    arrays = written(documents, rows, form)
    assert (len(arrays["pairs"]) > 0, len(arrays["packed"]) > 0) == (
        "symbols" in form,
        form != "symbols",
    )
    again = written(documents, rows, form)
    assert all(np.array_equal(arrays[name], again[name]) for name in arrays)
    fields = Fields(arrays, len(documents), "the file")
    assert [(rows[rank], d) for rank, d in fields.read(range(len(rows)))] == list(
        enumerate(documents)
    )

    others = varied_documents(1, 20)
    parts = [opened(others), None, fields]
    by_part = [others, [("", "", "{}")], [documents[row] for row in rows]]
    for names in ((), ("title",), ("metadata", "title"), STORED_FIELDS):
        hits = [(p, random.randrange(len(by_part[p]))) for p in random.choices(range(3), k=200)]
        columns = read_keys(parts, [part << 32 | rank for part, rank in hits], names)
        assert columns.as_lists(5, 200) == {
            name: [by_part[part][rank][STORED_FIELDS.index(name)] for part, rank in hits[5:]]
            for name in names
        }


def test_a_large_part_in_which_no_pair_of_bytes_recurs():
    documents = [(letter, "", "{}") for letter in "abcabc"]
    assert [d for _, d in opened(documents, "symbols").read(range(6))] == documents


def test_nothing_to_read_and_keys_out_of_range():
    assert list(opened([]).read([])) == []
    assert read_keys([], [], ("text",)).as_lists(0, 0) == {"text": []}
    parts = [opened([("a", "b", "{}")])]
    for key in (1, 1 << 32):
        with pytest.raises(IndexError):
            read_keys(parts, [key], ("text",))
    with pytest.raises(IndexError):
        read_keys(parts, [0], ("text",)).as_lists(0, 2)


def test_the_documented_layout_is_read():
    fields = by_hand(text_of_symbols(257, 0xC3, 0xA9, 0xFF00 + 4, 5), [97, 98, 256, 99])
    assert list(fields.read([0])) == [(0, ("", "abcé" * 5, "{}"))]


@pytest.mark.parametrize(
    ("record", "options"),
    [
        (b"", {}),
        (b"\0\0", {}),
        (b"\0\0\0", {"starts": b"\xff" * 8}),
        (b"\0\0\0", {"starts": bytes(9)}),
        (b"\0\0\0", {"starts": b""}),
        (b"\0\2\0a", {}),
        (b"\xff" * 20, {}),
        (b"\0\0\2[]", {}),
        (b"\0\0\3{}}", {}),
        (b"\1\1\0\xc3\xa9", {}),
        (b"\0\0\0", {"packed": zstandard.compress(b"\0\0\0")}),
        (b"", {"packed": b"no frame"}),
        (b"", {"packed": zstandard.compress(bytes(most_packed_bytes(1) + 1))}),
        (b"\0\0\0", {"pairs": [97]}),
        (b"\0\0\0", {"pairs": [97, 256]}),
        (b"\0\0\0", {"pairs": [97, 97, 256, 256, 257, 257, 258, 258]}),
        (b"\0\0\0", {"pairs": [97, 97] * (0xFF00 - 255)}),
        (b"\0\1\0a", {"pairs": [97, 97]}),
        (text_of_symbols(257), {"pairs": [97, 97]}),
        (text_of_symbols(97, 0xFF00), {"pairs": [97, 97]}),
        (text_of_symbols(97, 0xFF00, 0), {"pairs": [97, 97]}),
        (text_of_symbols(97, 0xFF00, 2), {"pairs": [97, 97]}),
        (text_of_symbols(0xC3, 0xA9, 0xFF00, 1), {"pairs": [97, 97]}),
    ],
)
def test_damage_is_named(record, options):
    with pytest.raises(CorruptIndexError, match="the file"):
        read_keys([by_hand(record, **options)], [0], STORED_FIELDS)


def test_a_value_longer_than_any_document_is_damage():
    coded = b"a\0" + struct.pack("<HH", 0xFFFF, 1) * 1_000_000
    size = bytes(len(coded) >> shift & 0x7F | 0x80 for shift in (0, 7, 14)) + b"\1"
    with pytest.raises(CorruptIndexError, match="too large"):
        list(by_hand(b"\0" + size + b"\0" + coded, [97, 97]).read([0]))


def test_utf8_is_judged_as_python_judges_it():
    random = Random(0)
    firsts = [0x61, 0x80, 0xC0, 0xC1, 0xC2, 0xDF, 0xE0, 0xE1, 0xED, 0xEF, 0xF0, 0xF4, 0xF5]
    laters = [0x7F, 0x80, 0x8F, 0x90, 0x9F, 0xA0, 0xBF, 0xC0]
    for _ in range(5000):
        middle = bytes([random.choice(firsts), *random.choices(laters, k=random.randrange(4))])
        value = b"a" * random.randrange(18) + middle + b"a" * random.choice((0, 0, 9))
        parts = [by_hand(bytes([0, len(value), 0]) + value)]
        if value.decode(errors="ignore").encode() == value:
            assert read_keys(parts, [0], ("text",)).as_lists(0, 1) == {"text": [value.decode()]}
        else:
            with pytest.raises(CorruptIndexError, match="not UTF-8"):
                read_keys(parts, [0], ("text",))


def test_altered_symbols_give_valid_values_or_an_error():
    random, whole, refused = Random(0), written(varied_documents(2, 20), form="symbols"), 0
    for _ in range(1000):
        name = random.choice(["starts", "records", "pairs"])
        altered = np.frombuffer(overwritten(random, whole[name].tobytes()), whole[name].dtype)
        try:
            parts = [Fields(whole | {name: altered}, 20, "the file")]
            lists = read_keys(parts, range(20), STORED_FIELDS).as_lists(0, 20)
        except CorruptIndexError:
            refused += 1
        else:
            assert all(type(json.loads(each)) is dict for each in lists["metadata"])
    assert 100 < refused < 990


@pytest.mark.parametrize("form", ["plain", "symbols"])
@pytest.mark.parametrize("letter", "aé😀")
def test_the_limit_counts_the_characters_that_were_asked_for(form, letter, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ANSWER_CHARACTERS", 1000)
    parts = [opened([("t", letter * 100, "{}")], form)]
    assert read_keys(parts, [0] * 10, ("text",)).as_lists(9, 10) == {"text": [letter * 100]}
    for names in (("text", "title"), ("text", "metadata")):
        with pytest.raises(InvalidQueryError, match="asked for exceed 1,000 characters"):
            read_keys(parts, [0] * 10, names)


def test_an_answer_of_a_terabyte_is_refused_and_a_late_one_abandoned():
    parts = [opened([("", "word " * 2_000_000, "{}")])]
    with pytest.raises(InvalidQueryError):
        read_keys(parts, [0] * 100_000, ("text",))
    for keys, timeout in (([], 1e-9), ([0] * 25, 1e-3)):
        with pytest.raises(TimeoutError):
            read_keys(parts, keys, ("text",), deadline_after(timeout))


def test_threads_share_a_part():
    documents = varied_documents(3, 300)
    parts = [opened(documents, "symbols")]

    def is_read_right(seed):
        keys = Random(seed).choices(range(300), k=4000 if seed % 2 else 10)
        texts = read_keys(parts, keys, ("text",)).as_lists(0, len(keys))["text"]
        return texts == [documents[key][1] for key in keys]

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(is_read_right, range(12)))


def size_in_blocks(documents):
    """The arrays' size in format 1: Zstandard blocks of 16,384 characters, and a u32 by rank."""
    blocks, characters = [[]], 0
    for document in documents:
        blocks[-1].append(document)
        if (characters := characters + sum(map(len, document))) >= 16_384:
            blocks.append([])
            characters = 0
    frames = (zstandard.compress(msgspec.msgpack.encode(block)) for block in blocks)
    return sum(12 + len(frame) for frame in frames) + 4 * len(documents)


def assert_is_no_larger(documents):
    arrays = written(documents)
    assert sum(array.nbytes for array in arrays.values()) <= size_in_blocks(documents)
    ranks = range(0, len(documents), 7)
    fields = Fields(arrays, len(documents), "the file")
    assert [document for _, document in fields.read(ranks)] == documents[::7]


@pytest.mark.parametrize("count", [10, 1000, None])
def test_prose_is_no_larger_than_in_blocks(count, shared_data):
    lines = (shared_data / "data/scifact/corpus.jsonl").read_bytes().splitlines()[:count]
    assert_is_no_larger([(d["title"], d["text"], "{}") for d in map(json.loads, lines)])


def test_empty_and_similar_documents_are_no_larger_than_in_blocks():
    random = Random(0)
    line = "INFO orders.service.Controller handled a request for /api/v2/orders, " * 3
    assert_is_no_larger([("", "", "{}")] * 30_000)
    assert_is_no_larger([("", f"{line}user {random.randrange(999)}", "{}") for _ in range(25_000)])
