"""Metadata in columns: what is written, and what opening refuses."""

import json
import math
import pickle
import tracemalloc
from itertools import pairwise

import numpy as np
import pytest

from asc_client import Client
from asc_core import build
from asc_core.storage.attribute_batch import attribute_batch
from asc_core.storage.attributes import Attributes
from asc_core.storage.attributes_writer import AttributesWriter
from support import filters
from support.columns import read_columns


def written(documents, cuts=(), slots=None):
    texts, writer = list(map(json.dumps, documents)), AttributesWriter()
    for start, end in pairwise([0, *cuts, len(texts)]):
        writer.add(pickle.loads(pickle.dumps(attribute_batch(texts[start:end], ()))))
    return writer.finish(np.arange(len(texts), dtype=np.uint32) if slots is None else slots)


def test_the_file_does_not_depend_on_where_batches_are_cut():
    random = np.random.default_rng(0)
    documents = [filters.metadata(random) | {f"own{n}": n} if n % 7 else {} for n in range(400)]
    slots = random.permutation(500)[:400].astype(np.uint32)
    whole = {name: each.tobytes() for name, each in written(documents, (), slots).items()}
    for cuts in (range(400), [0, 0, 1, 399, 400], sorted(random.integers(400, size=30))):
        assert {n: each.tobytes() for n, each in written(documents, cuts, slots).items()} == whole


def test_a_column_has_its_distinct_values_in_order_and_their_slots():
    documents = [
        {"a": ["y", "", "y", True], "b.c": None},
        {},
        {"a": "xyz", "b": [{"c": None}, {"c": None}], "x" * 1025: 1},
        {"a": "y", "dense": [0.5] * 65},
    ]
    columns = read_columns(written(documents, [2], np.array([9, 1, 5, 3], np.uint32)))
    lists = [list(columns.pop(name).values()) for name in (b"a\xffl", b"b\xffl")]
    assert lists == [[[9]], [[5]]]
    assert [(name, list(column.items())) for name, column in columns.items()] == [
        (b"a\xffb", [(b"\1", [9])]),
        (b"a\xffs", [(b"", [9]), (b"xyz", [5]), (b"y", [3, 9])]),
        (b"b.c\xffz", [(b"", [5, 9])]),
        (b"b\xffo", [(b"", [5])]),
        (b"dense\xffe", [(b"", [3])]),
    ]
    assert written([{}, {}]) is None


def test_numbers_of_any_size_compare_as_in_python(tmp_path):
    edges = [0, 2**53, 2**54, 2**55 + 256, 2**63, 2**64, 2**130, 10**300]
    numbers = [sign * (edge + step) for edge in edges for step in range(-3, 4) for sign in (1, -1)]
    numbers += [0.5, -0.0, 5e-324, -1e308, 1e308, 10**400, -(10**400), *map(float, edges)]
    (column,) = read_columns(written([{"n": n} for n in numbers if abs(n) <= 1e308])).values()
    finite = [n for n in numbers if abs(n) <= 1e308]
    assert [finite[slots[0]] for slots in column.values()] == sorted(set(finite))
    build([{"id": i, "text": "word", "n": n} for i, n in enumerate(numbers)], tmp_path)
    client = Client.open(tmp_path)
    for operand in {n for n in numbers if type(n) is float or -(2**63) <= n < 2**64} | {math.inf}:
        for operator in ("$eq", "$gt", "$lt"):
            filter_ = {"n": {operator: operand}}
            expected = {str(i) for i, n in enumerate(numbers) if filters.passes({"n": n}, filter_)}
            assert set(client.search("word", 999, filter=filter_).ids) == expected, filter_


def test_numbers_and_times_take_a_few_bytes_each():
    random, writer = np.random.default_rng(0), AttributesWriter()
    texts = [
        json.dumps({f"f{n}": random.random() for n in range(49)} | {"at": f"{1000 + row}-01-01"})
        for row in range(2000)
    ]
    tracemalloc.start()
    for start in range(0, len(texts), 100):
        writer.add(attribute_batch(texts[start : start + 100], ()))
    arrays = writer.finish(np.arange(len(texts), dtype=np.uint32))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(arrays["ends"]) == 0 and len(arrays["values"]) == 8 * 100_000
    assert peak < 40 * 100_000


@pytest.mark.parametrize(
    ("name", "at", "value", "message"),
    [
        ("columns", 4, 99, "do not fit its other arrays"),
        ("columns", 5, 0, "do not fit its other arrays"),
        ("columns", 6, 23, "column 0 do not fit their bytes"),
        ("columns", 7, 1, "column 0 do not fit their bytes"),
        ("columns", 4, 1, "column 0 has no kind"),
        ("names", 2, ord("?"), "column 0 has no kind"),
        ("names", 0, ord("z"), "column 1 is out of order"),
        ("values", 0, 255, "column 0 are out of order"),
        ("values", 24, ord("z"), "column 1 are out of order"),
        ("ends", 0, 0, "column 1 do not fit their bytes"),
        ("ends", 1, 999, "column 1 do not fit their bytes"),
        ("ends", 2, 999, "column 1 do not fit their bytes"),
        ("offsets", 1, 0, "do not fit its part"),
        ("offsets", 6, 7, "do not fit its part"),
        ("slots", 0, 3, "do not fit its part"),
    ],
)
def test_opening_refuses_what_a_search_would_trust(name, at, value, message):
    arrays = written([{"n": 1, "s": "a"}, {"n": 2, "s": "bb"}, {"n": 3, "s": "c"}])
    assert Attributes(arrays, 3).fields() == [b"n\xffn", b"s\xffs"]
    for cut in (arrays[name][:-1], arrays[name][:0]):
        with pytest.raises(ValueError, match=r"not fit|cut short"):
            Attributes(arrays | {name: cut}, 3)
    arrays[name][at] = value
    with pytest.raises(ValueError, match=message):
        Attributes(arrays, 3)
