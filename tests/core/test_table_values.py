"""A table's values mean what pyarrow and pandas say that they mean."""

import json
import subprocess
import sys
from datetime import UTC, datetime, time, timedelta

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from asc_core import InputError
from asc_core.reading.corpus import read_corpus
from asc_core.reading.options import ReadOptions
from asc_core.reading.weights import unpack_vector
from support.formats import parquet, read

NARROW = [np.float32, np.float16]


def with_column(column):
    return pa.table({"id": range(len(column)), "text": [""] * len(column), "x": column})


def column_of(source):
    return [metadata["x"] for *_, metadata in read(source)]


def in_every_form(table, folder):
    yield table
    yield pa.concat_tables([table, table]).combine_chunks().slice(len(table))
    yield parquet(folder / "a.parquet", table)
    yield table.to_pandas(types_mapper=pd.ArrowDtype)


@pytest.mark.parametrize("dtype", NARROW)
def test_a_narrow_float_is_the_number_that_numpy_prints(dtype, tmp_path):
    numbers = np.frombuffer(np.random.default_rng(0).bytes(2400), dtype)
    numbers = np.append(numbers[np.isfinite(numbers)], dtype(4.7))
    expected = [float(str(number)) for number in numbers]
    table = with_column(numbers)
    records = [{"id": 1, "text": "", "x": number} for number in numbers]
    for source in (*in_every_form(table, tmp_path), table.to_pandas(), records):
        assert column_of(source) == expected and expected[-1] == 4.7
    assert column_of([{"id": 1, "text": "", "x": {"y": [numbers]}}]) == [{"y": [expected]}]


@pytest.mark.parametrize("dtype", ["float32", "Float32", "category", "Sparse[float32]"])
def test_float32_in_each_type_of_pandas(dtype):
    column = pd.Series([4.7, None], dtype="float32").astype(dtype)
    assert column_of(pd.DataFrame({"id": [1, 2], "text": "", "x": column})) == [4.7, None]


FLOAT = pa.float32()
RATED = pa.struct({"r": FLOAT})


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        (FLOAT, 4.7),
        (pa.list_(FLOAT), [4.7, None, 0.1]),
        (pa.large_list(pa.list_(FLOAT)), [[4.7], [], None]),
        (pa.struct({"a": pa.list_(RATED)}), {"a": [{"r": 4.7}, None, {}]}),
        (pa.map_(pa.string(), RATED), {"a": {"r": 4.7}, "b": None}),
        (pa.list_(pa.map_(pa.string(), FLOAT)), [{"a": 4.7}, {}, None]),
    ],
    ids=str,
)
def test_float32_at_any_depth(kind, value, tmp_path):
    values = [value, None, value] * 100
    for source in in_every_form(with_column(pa.array(values, kind)), tmp_path):
        assert column_of(source) == values


def test_float32_in_the_other_layouts_of_arrow():
    pairs = [[4.7, 0.1], None, [0.3, 0.2]]
    for kind in (pa.list_(FLOAT, 2), pa.list_view(FLOAT), pa.large_list_view(FLOAT)):
        assert column_of(with_column(pa.array(pairs, kind))) == pairs
    tensors = pa.FixedShapeTensorArray.from_numpy_ndarray(np.float32([[4.7, 0.1]]))
    assert column_of(with_column(tensors)) == pairs[:1]
    flat = pa.array([4.7, 4.7, None], FLOAT)
    for column in (flat.dictionary_encode(), pa.compute.run_end_encode(flat)):
        assert column_of(with_column(column)) == [4.7, 4.7, None]


def test_a_hugging_face_dataset():
    datasets = pytest.importorskip("datasets")
    values = [{"a": [{"r": 4.7}, {}]}, {}]
    dataset = datasets.Dataset(with_column(pa.array(values, pa.struct({"a": pa.list_(RATED)}))))
    assert column_of(dataset) == column_of(dataset.to_iterable_dataset()) == values


@pytest.mark.parametrize("dtype", NARROW)
def test_weights_keep_their_exact_values(dtype, tmp_path):
    weights = pa.array(dtype([4.7]))
    for columns, options in (
        ({"vector": pa.MapArray.from_arrays([0, 1], ["7"], weights)}, {}),
        ({"w": pa.StructArray.from_arrays([weights], ["7"])}, {"vector_field": "W"}),
        ({"indices": [[7]], "values": pa.ListArray.from_arrays([0, 1], weights)}, {}),
    ):
        for source in in_every_form(pa.table({"id": [1], **columns}), tmp_path):
            (record,) = read_corpus(source, ReadOptions(**options), False)
            assert unpack_vector(record.terms, record.weights) == {"7": float(dtype(4.7))}


def test_objects_have_only_their_own_keys(tmp_path):
    values = [
        {"au": {"n": "x"}, "refs": [{"a": "1"}, {"b": {"c": "2"}}, None]},
        {"au": {"m": "y"}, "refs": [{"b": {"d": "3"}}]},
        {},
    ]
    table = with_column(values)
    for source in (*in_every_form(table, tmp_path), table.to_pandas()):
        assert column_of(source) == values


def test_the_times_that_spark_writes(tmp_path):
    times = [datetime(9999, 12, 31), datetime(1, 1, 1), datetime(2024, 1, 2, 3, 4, 5, 6)]
    table = with_column([[each] for each in times])
    pq.write_table(table, path := tmp_path / "a.parquet", use_deprecated_int96_timestamps=True)
    assert pq.read_metadata(path).schema.column(2).physical_type == "INT96"
    assert column_of(path) == [[each.isoformat()] for each in times]


WITHOUT_PANDAS = """
import sys

class NoPandas:
    def find_spec(self, name, *_):
        if name == "pandas":
            raise ModuleNotFoundError(name)

sys.meta_path.insert(0, NoPandas())
from asc_core.reading.corpus import ReadOptions, read_corpus

for record in read_corpus(sys.argv[1], ReadOptions(), False):
    print(record.metadata)
"""


def test_nanoseconds_are_kept_with_or_without_pandas(tmp_path):
    counts = [1_700_000_000_123_456_789, -1, None]
    columns = {
        "at": pa.array(counts, pa.timestamp("ns")),
        "zoned": pa.array(counts, pa.timestamp("ns", "+01:00")),
        "clock": pa.array([1, 3_600 * 10**9, None], pa.time64("ns")),
        "took": pa.array([86_400 * 10**9 + 1, -1500, None], pa.duration("ns")),
    }
    table = with_column(pa.StructArray.from_arrays(columns.values(), list(columns)))
    expected = [
        {
            "at": pd.Timestamp(count).isoformat(),
            "zoned": pd.Timestamp(count, tz=UTC).tz_convert("+01:00").isoformat(),
            "clock": clock,
            "took": took,
        }
        for count, clock, took in (
            (counts[0], "00:00:00.000000001", "P1DT0.000000001S"),
            (counts[1], time(1).isoformat(), "-PT0.0000015S"),
        )
    ] + [{}]
    for source in in_every_form(table, tmp_path):
        assert column_of(source) == expected
    command = [sys.executable, "-P", "-c", WITHOUT_PANDAS, tmp_path / "a.parquet"]
    lines = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()
    assert [json.loads(line)["x"] for line in lines] == expected


@pytest.mark.parametrize("seconds", [0, 5, 86_400, 90_000.000_025, -0.000001])
def test_a_duration_is_written_one_way(seconds):
    took = timedelta(seconds=seconds)
    values = [took, pd.Timedelta(took), np.timedelta64(took).astype("m8[ns]")]
    sources = [[{"id": 1, "text": "", "x": value}] for value in values]
    sources += [with_column(pa.array([took], pa.duration(unit))) for unit in ("us", "ns")]
    for source in sources:
        assert column_of(source) == [msgspec.to_builtins(took)]


@pytest.mark.parametrize(
    ("column", "cause"),
    [
        (pa.array([2**60], pa.timestamp("us")), "out of range"),
        (pa.array([[("a", 1), ("a", 2)]], pa.map_(pa.string(), pa.int8())), "a key twice"),
    ],
)
def test_a_value_that_python_cannot_hold_names_its_column(column, cause, tmp_path):
    for source in (table := with_column(column), parquet(tmp_path / "a.parquet", table)):
        with pytest.raises(InputError, match=f"cannot read the column 'x': .*{cause}"):
            read(source)
