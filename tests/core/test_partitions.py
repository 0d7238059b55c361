"""Folders that Spark, Hive and pyarrow write, held against `pyarrow.dataset`."""

import io

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

from asc_client import Client
from asc_core import InputError, Writer, build
from support.formats import read, write

NULL = "__HIVE_DEFAULT_PARTITION__"


def write_parts(folder, names, suffix="parquet"):
    for name in names:
        path, id_ = folder / name / f"part-0.{suffix}", f"in {name}"
        if suffix == "parquet":
            path.parent.mkdir(parents=True, exist_ok=True)
            pq.write_table(pa.table({"id": [id_], "text": ["word"]}), path)
        elif suffix == "csv":
            write(path, f"id,text\n{id_},word\n")
        else:
            write(path, f'{{"id": "{id_}", "text": "word"}}\n')
    return folder


def as_pyarrow_reads(folder, format_="parquet"):
    rows = ds.dataset(folder, format=format_, partitioning="hive").to_table().to_pylist()
    return sorted((row.pop("id"), row.pop("text"), row) for row in rows)


@pytest.mark.parametrize("suffix", ["parquet", "csv", "json"])
@pytest.mark.parametrize(
    "names",
    [
        "year=2020 year=-1 year=007",
        "year=2020 year=unknown",
        "year=1 year=3000000000",
        "x=1.5/y=true/z=2024-01-02",
        f"year=2020 year={NULL}",
        "a%20b=x%2Fy+%C3%A9 a%20b=1=2 a%20b= a%20b=100%",
        "year=1/month=01 year=2 plain/year=3",
        "topics=law topics=tax",
        "year=1 _temporary/0/year=x year=1/_temporary .staging/year=y",
    ],
)
def test_partitions_are_columns(names, suffix, tmp_path):
    write_parts(tmp_path, names.split(), suffix)
    for name in ("_SUCCESS", "_metadata", "_common_metadata", f"_committed.{suffix}"):
        write(tmp_path / name, "no data")
    assert sorted(read(tmp_path)) == as_pyarrow_reads(tmp_path, suffix)


def test_a_filter_finds_what_write_to_dataset_wrote(tmp_path):
    columns = {"id": list("abc"), "text": ["word"] * 3, "year": [2020, 2021, None]}
    table = pa.table(columns | {"title": ["A/B", "é", "é"]})
    pq.write_to_dataset(table, tmp_path / "data", partition_cols=["year", "title"])
    build(tmp_path / "data", tmp_path / "index")
    client = Client.open(tmp_path / "index")
    assert client.search("word", filter={"year": {"$gt": 2020}}).ids == ["b"]
    assert client.search("word", filter={"year": None}).ids == ["c"]
    assert client.get(["a"])[0].title == "A/B"


def test_a_partition_keeps_the_type_that_the_index_has(tmp_path):
    build(write_parts(tmp_path / "a", ["zip=02134"]), tmp_path / "index", keep_strings=True)
    with Writer(tmp_path / "index") as writer:
        writer.add(write_parts(tmp_path / "b", ["zip=90210"]))
    found = Client.open(tmp_path / "index").get(["in zip=02134", "in zip=90210"])
    assert [each.metadata for each in found] == [{"zip": "02134"}, {"zip": "90210"}]


def test_a_partition_gives_way_to_its_file_and_ends_with_its_folder(tmp_path):
    write(tmp_path / "x=1.5/a.json", '{"id": 1, "text": "", "x": 1.5} {"id": 2, "text": ""}')
    found = read([tmp_path, {"id": 3, "text": ""}])
    assert [metadata for *_, metadata in found] == [{"x": 1.5}, {"x": "1.5"}, {}]


def test_what_is_left_out_is_named(tmp_path, caplog):
    write_parts(tmp_path, ["year=1", "year=2", "_temporary/0"])
    read(tmp_path)
    assert "1 '_temporary'" in caplog.text


@pytest.mark.parametrize("pattern", ["*", "*/*", "*/*/*"])
def test_rows_keep_their_partitions_however_they_are_named(pattern, tmp_path, monkeypatch):
    names = ["year=1/tag=a", "year=2/tag=7", f"year={NULL}/tag=b"]
    data = write_parts(tmp_path / "run=3/data", names)
    expected = as_pyarrow_reads(data)
    assert sorted(read(sorted(data.glob(pattern)))) == expected
    monkeypatch.chdir(data / names[0])
    assert read(".") == read("part-0.parquet") == read("../tag=a") == expected[:1]


def test_partitions_that_are_named_apart_have_one_type(tmp_path):
    sources = sorted(write_parts(tmp_path, ["tag=1", "tag=a"]).iterdir())
    with pytest.raises(InputError, match=r"tag=a: earlier documents have numbers.*--keep-strings"):
        read(sources)
    assert read(sources, keep_strings=True) == as_pyarrow_reads(tmp_path)


def test_standard_input_lies_in_no_partition(tmp_path, monkeypatch):
    monkeypatch.chdir(write_parts(tmp_path, ["year=1"]) / "year=1")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b'{"id": "a", "text": "word"}')))
    assert read("-") == [("a", "word", {})]


def test_files_with_no_suffix(tmp_path):
    write(tmp_path / "year=1/000000_0", "1\tword\n")
    write(tmp_path / "_temporary/000001_0", "2\tword\n")
    assert read(tmp_path, format="tsv") == [("1", "word", {"year": 1})]


def test_notes_have_neither_partitions_nor_bookkeeping(tmp_path):
    names = ["_index.md", "_drafts/a.md", "e=mc%E9/b.txt"]
    for name in names:
        write(tmp_path / name, "word")
    for options in ({}, {"format": "text"}):
        assert [row[2] for row in read(tmp_path, **options)] == [{"path": n} for n in names]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["_temporary/0"], "no files to read, only 1 '_temporary'"),
        (["year=1", "_delta_log"], "Delta Lake table"),
        (["year=%FF"], "year=%FF.*not UTF-8"),
    ],
)
def test_a_folder_that_cannot_be_read_rightly_is_refused(names, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read(write_parts(tmp_path, names))
