import gzip
import json
from datetime import date
from itertools import permutations
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import zstandard

from asc_client import Client
from asc_core import InputError, build
from asc_core.reading.corpus import read_corpus
from asc_core.reading.formats import json_lines, json_values
from asc_core.reading.options import ReadOptions
from asc_core.reading.queries import read_queries
from support import formats
from support.corpora import Corpus
from support.formats import read, write
from support.scan import assert_is_full_ranking, hits, scan


def numbered(vector):
    return {term.removeprefix("w"): weight for term, weight in vector.items()}


@pytest.mark.parametrize("kind", ["text", "impacts"])
def test_every_format_gives_the_same_run(kind, tmp_path):
    corpus = Corpus(1, 200, kind)
    rows, queries, write_all = (
        corpus.documents,
        [corpus.query() for _ in range(9)],
        formats.of_texts,
    )
    if kind != "text":
        rows = [{"id": str(i), "vector": numbered(row["vector"])} for i, row in enumerate(rows)]
        queries, write_all = list(map(numbered, queries)), formats.of_vectors
    build(rows, tmp_path / "plain")
    expected = Client.open(tmp_path / "plain").search_batch(queries, 200)
    for query, result in zip(queries, expected, strict=True):
        assert_is_full_ranking(result, scan(rows, query))
    for name, source, options in write_all(tmp_path, rows):
        assert build(source, tmp_path / "index" / name, shards=2, **options).documents == 200, name
        results = Client.open(tmp_path / "index" / name).search_batch(queries, 200)
        assert list(map(hits, results)) == list(map(hits, expected)), name


def test_queries_whose_terms_are_numbers(tmp_path):
    build([{"id": "a", "vector": {"indices": [2**32 - 1, 7], "values": [2, 0.5]}}], tmp_path)
    client = Client.open(tmp_path)
    spread = {"indices": np.array([2**32 - 1], np.uint32), "values": np.ones(1, np.float32)}
    for query in ({2**32 - 1: 1}, {"4294967295": 1}, spread, formats.matrix([{"7": 4}])):
        assert hits(client.search(query)) == [("a", 2)]
    results = client.search_batch(formats.matrix([{"7": 2}, {"1": 1}]))
    assert list(map(hits, results)) == [[("a", 1)], []]


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("a.csv", 'id,text\n007,"rates, ""up"""\n8,é\n', {}),
        ("a.CSV", '\ufeffID;Text\r\n\r\n007;"rates, ""up"""\r\n;\r\n 8 ;é', {}),
        ("a.csv", 'sep=;\rNotes of 2026;;\r;;\rText;Doc ID;\r"rates, ""up""";007;\ré;8;\r', {}),
        ("a.csv", ',id,text\n0,007,"rates, ""up"""\n,id,text\n1,8,é\n', {}),
        ("a.tsv", '007\trates, "up"\n\n8\té\n', {}),
        ("a.tsv", '"007"\t"rates, ""up"""\n"8"\t"é"\n', {}),
        ("a.tsv", 'rates, "up"\t007\né\t8\n', {"columns": "text, id"}),
        ("a.txt", 'id\ttext\n007\trates, "up"\n8\té\n'.encode("utf-16"), {"encoding": "utf-16"}),
        ("a.dat", 'id|text\n007|rates, "up"\n8|é'.encode("cp1252"), {"encoding": "cp1252"}),
        (
            "a.txt",
            '\ufeff[{"ID": "007", "Text": "rates, \\"up\\""},\r\n{"ID": 8, "Text": "é"}]',
            {},
        ),
    ],
)
def test_files_as_people_save_them(name, content, options, tmp_path):
    expected = [("007", 'rates, "up"', {}), ("8", "é", {})]
    assert read(write(tmp_path / name, content), **options) == expected


def test_ms_marco_has_no_quoting(tmp_path):
    path = write(tmp_path / "a.tsv", '1\t"An open quote\n2\tclosed"\n')
    assert read(path) == [("1", '"An open quote', {}), ("2", 'closed"', {})]


def test_nothing_is_lost_for_looking_like_something_else(tmp_path):
    path = write(tmp_path / "a.tsv", "1\tfirst\n2\tname, id, content, date\n3\ta, b, c, d\n")
    assert [row[0] for row in read(path)] == ["1", "2", "3"]
    path = write(tmp_path / "b.csv", "id;text;;n\n1;a;b;1.000\n")
    assert read(path) == [("1", "a", {"column 3": "b", "n": "1.000"})]
    with pytest.raises(InputError, match="no record has the field 'headline'"):
        read(path, title_field="headline")


def test_queries_beside_a_corpus_are_no_documents(tmp_path):
    for name in ("documents.jsonl", "queries.jsonl", "queries/dev.jsonl"):
        write(tmp_path / name, json.dumps({"id": name, "text": ""}))
    assert read(tmp_path) == read(tmp_path, format="json") == [("documents.jsonl", "", {})]


def test_what_pandas_makes_of_a_table(tmp_path):
    frame = pd.DataFrame({"text": [["a", "b"], None]}, pd.RangeIndex(1, 3, name="id"))
    frame.to_parquet(path := tmp_path / "a.parquet")
    records = [{"id": 1, "text": "a b"}, {"id": 2, "text": np.nan}]
    for source in (path, pd.read_parquet(path), frame["text"], records):
        assert read(source) == [("1", "a b", {}), ("2", "", {})]


def test_a_column_has_one_type(tmp_path):
    content = (
        "id;text;year;zip;price;new;size\n1;a;2020;02134;1,5;TRUE;1,234\n2;b;;90210;2;false;7\n"
    )
    assert [metadata for *_, metadata in read(write(tmp_path / "a.csv", content))] == [
        {"year": 2020, "zip": "02134", "price": 1.5, "new": True, "size": "1,234"},
        {"zip": "90210", "price": 2.0, "new": False, "size": "7"},
    ]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ("31/01/2024|1/2/2024 9:30", ["2024-01-31", "2024-02-01T09:30"]),
        ("1/31/2024|2/1/2024", ["2024-01-31", "2024-02-01"]),
        ("01.02.2024|n/a", ["2024-02-01", None]),
        ("2024/1/31|2024/02/01", ["2024-01-31", "2024-02-01"]),
        ("31 Jan 2024|1-February-2024", ["2024-01-31", "2024-02-01"]),
        ("Sept. 3rd, 2024|May 21, 2024", ["2024-09-03", "2024-05-21"]),
        ("2024-1-5|2024-01-06 9:30", ["2024-01-05", "2024-01-06T09:30"]),
        ("1/31/2024 12:05 AM|2/1/2024 12:05 PM", ["2024-01-31T00:05", "2024-02-01T12:05"]),
        ("1/31/2024, 3:04:05\u202fpm|2/1/2024 9:00am", ["2024-01-31T15:04:05", "2024-02-01T09:00"]),
        ("Marathon 1 2024|Decree 5, 2024", ["Marathon 1 2024", "Decree 5, 2024"]),
        ("1/2/2024|3/4/2024", ["1/2/2024", "3/4/2024"]),
        ("#DIV/0!|5", [None, 5]),
        ("+4912|12", ["+4912", "12"]),
        ("12E3|12", ["12E3", "12"]),
        ("NA|EU", ["NA", "EU"]),
        ("9,50|1.234,50|-1.000.000,5", [9.5, 1234.5, -1000000.5]),
        ("9.5|1,234.50|1'234.5", [9.5, 1234.5, 1234.5]),
        ("1\xa0234,5|1 000,0", [1234.5, 1000.0]),
        ("1.234,50|1,234.50", ["1.234,50", "1,234.50"]),
        ("192.168.100.200|100.100.100.100", ["192.168.100.200", "100.100.100.100"]),
    ],
)
def test_dates_and_missing_values(cells, values, tmp_path):
    content = "id,text,x\n" + "".join(f'"{cell}",,"{cell}"\n' for cell in cells.split("|"))
    assert [row[2].get("x") for row in read(write(tmp_path / "a.csv", content))] == values


def test_a_column_that_loses_its_type_is_named(tmp_path, caplog):
    read(write(tmp_path / "a.csv", "id,text,n,day,tag\n1,,5,1/2/2024,a\n2,,few,3/4/2024,b\n"))
    number, day = caplog.messages
    assert "a.csv:3': the column 'n' holds strings, as 'few' is not" in number
    assert "'day' holds strings, as its dates could have the day or the month first" in day


@pytest.mark.parametrize("cells", list(permutations(["about 7", "5", "6"])))
def test_the_cell_that_costs_a_type_is_named_wherever_it_stands(cells, tmp_path, caplog):
    read(write(tmp_path / "a.csv", "id,text,n\n" + "".join(f"1,,{cell}\n" for cell in cells)))
    (message,) = caplog.messages
    line = cells.index("about 7") + 2
    assert f"a.csv:{line}': the column 'n' holds strings, as 'about 7' is not" in message


def test_that_cell_is_named_though_the_numbers_are_in_a_later_file(tmp_path, caplog):
    write(tmp_path / "a.csv", "id,text,n\n1,,about 7\n")
    read(write(tmp_path / "b.csv", "id,text,n\n2,,5\n").parent)
    assert "a.csv:2': the column 'n' holds strings, as 'about 7' is not" in caplog.text


@pytest.mark.parametrize("day", ["1/31/24", "31.01.24", "31-Jan-24", "1/31/24 3:04 PM"])
def test_a_century_is_not_guessed(day, tmp_path, caplog):
    assert read(write(tmp_path / "a.csv", f"id,text,day\n1,,{day}\n")) == [("1", "", {"day": day})]
    assert "'day' holds strings, as its dates have years of two digits" in caplog.text


def test_unknown_columns_are_shown_rather_than_their_title(tmp_path):
    with pytest.raises(InputError, match=r"a.csv:2: cannot tell the columns from \['Key', 'Sum"):
        read(write(tmp_path / "a.csv", "Ticket export\nKey;Summary\nA-1;hello there\n"))


def test_the_types_of_tables_in_python():
    columns = {"id": [1, 2], "text": ["a", None], "day": [date(2024, 1, 2), None], "x": [0.5, None]}
    expected = [
        ("1", "a", {"day": "2024-01-02", "x": 0.5}),
        ("2", "", {"day": None, "x": None}),
    ]
    assert read(pa.table(columns)) == read(pd.DataFrame(columns)) == expected
    frame = pd.DataFrame({"id": [1], "text": ["a"], "at": pd.to_datetime(["2024-01-02 03:04"])})
    assert read(frame) == [("1", "a", {"at": "2024-01-02T03:04:00"})]


def test_options_choose_among_fields():
    row = {"id": "chunk", "docid": "d", "a": "one", "b": "two", "vector": {"x": 1}}
    options = {"id_field": "DOCID", "text_field": ["b", "a"], "vector_field": ""}
    assert read([row], **options) == [("d", "two one", {"id": "chunk"})]
    assert next(read_corpus([row], ReadOptions(**options), False)).kind == "text"


@pytest.mark.parametrize("chunk", [1, 7, 64])
def test_json_across_the_edges_of_its_window(chunk, tmp_path, monkeypatch):
    monkeypatch.setattr(json_values, "CHUNK", chunk)
    rows = [{"id": str(i), "text": '\U0001f600"]}\n' * i, "n": -1.5e10} for i in range(30)]
    path = write(tmp_path / "a.json", json.dumps(rows[:20], indent=1) + json.dumps(rows[20:]))
    assert read(path) == [(row["id"], row["text"], {"n": -1.5e10}) for row in rows]


LINES = b"".join(b'{"id": %d, "text": "x%d"}\n' % (i, i * i) for i in range(20_000))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.tsv", "key\tbody\n1\tsome text\n", r"a.tsv:1: .*\['key', 'body'\].*--id-field"),
        ("a.csv", "id,body,summary\n1,a,b\n", r"a.csv:1: no text .*'body', 'summary'"),
        ("a.csv", "id,text,content\n1,a,b\n", r"a.csv:2: .*\['text', 'content'\] differ"),
        ("a.csv", "Ticket #,Description\n1,jam\n", "cannot tell the columns"),
        ("a.csv", "क्रमांक,विवरण\n1,jam\n", "cannot tell the columns"),
        ("a.csv", "id,text1\n1,jam\n", "no text .*'text1'"),
        ("a.txt", "A sample\n1\ta\n2\tb\n3\tc\n", "remove any title"),
        ("a.csv", "id,text,text\n1,a,b\n", "share a name"),
        ("a.csv", 'id,text\n1,"a\nb"\n2,c,d\n', "a.csv:4: expected the 2 columns"),
        ("a.csv", 'id,text\n1,a\n2,"b\n3,c\n', "a.csv:3: a quoted cell"),
        ("a.csv", "id,text\n,a\n", "a.csv:2: the id is empty"),
        ("a.tsv", 'id\ttext\n1\t"a\n2\tb"\n', "a.tsv:2: .*spans rows.*--no-quoting"),
        ("a.tsv", "1\turl\ttitle\tbody\n", "--columns"),
        ("a.csv", b"id,text\n1,a\n2,caf\xe9\n", "a.csv:3: byte 18 of .* not UTF-8.*--encoding"),
        ("a.jsonl", LINES + b"\xff", f"a.jsonl:20001: byte {len(LINES) + 1} of"),
        ("a.json", '[{"id": 1, "text": ""},\n{"id": 2, "text": ""}', "a.json:2: expected a comma"),
        ("a.json", '{"id": 1,\n\n"text" ""}\n', "a.json:1: not valid JSON.*line 3"),
        ("a.jsonl.gz", gzip.compress(LINES, mtime=0)[:-9], "cannot read .*Truncated"),
        ("a.jsonl.zst", zstandard.compress(LINES)[:-9], "cannot read .*Truncated"),
        ("a.jsonl.zst", formats.pzstd(LINES)[:-9], "cannot read .*Truncated"),
        ("a.parquet", "PAR1 and no more", "not sound Parquet"),
        ("a.csr", bytes(40), "cut short, or is not a big-ann"),
        ("a.xlsx", b"PK\3\4\0\0", "save it as CSV"),
        ("a.ciff", b"", "--ciff frequencies --tokeniser lucene --stemmer porter"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_or_ambiguous_file_gets_its_cause(name, content, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read(write(tmp_path / name, content))


def test_ciff_is_never_guessed_at_or_read_in_part(tmp_path):
    path = formats.ciff(tmp_path / "a.ciff", {"a": {"run": 2}, "b": {"run": 1, "x": 1}}, [2, 2])
    for options in ({}, {"stemmer": "porter"}, {"tokeniser": "lucene"}):
        with pytest.raises(InputError, match="how its terms were made"):
            build(path, tmp_path / "index", ciff="impacts", **options)
    build(path, tmp_path / "index", ciff="impacts", tokeniser="lucene", stemmer="porter")
    assert hits(Client.open(tmp_path / "index").search("Running runs")) == [("a", 4), ("b", 2)]
    whole = path.read_bytes()
    for damaged in (whole + b"\0", *(whole[:size] for size in range(len(whole)))):
        with pytest.raises(InputError, match="not sound CIFF"):
            read(write(path, damaged), ciff="impacts")


def test_a_folder_of_documents(tmp_path, caplog):
    for name in ("a.txt", "b/c.v2.MD", ".git/d.txt", "e.pdf"):
        write(tmp_path / name, "word")
    build(tmp_path, tmp_path / "index")
    expected = [("a", "word", {"path": "a.txt"}), ("b/c.v2", "word", {"path": "b/c.v2.MD"})]
    assert read(tmp_path) == expected and "1 '.pdf'" in caplog.text
    write(tmp_path / "f.csv", "id,text\nf,word")
    with pytest.raises(InputError, match=r"several formats.*1 '.csv'.*--format"):
        read(tmp_path)
    assert read(tmp_path, format="text") == expected
    assert read(tmp_path, format="csv") == [("f", "word", {})]


TOPICS = """<top>\n<num> Number: 051\n<title> Topic: R&amp;D  costs\n<desc> Description:\nWhy?
</top>\n<TOP><NUM>7</NUM><TITLE>\na < b\n</TITLE><DESC>How?</DESC></TOP>"""


@pytest.mark.parametrize(
    ("content", "kind", "options", "expected"),
    [
        (TOPICS, "text", {}, {"51": "R&D costs", "7": "a < b"}),
        (TOPICS, "text", {"text_field": "desc"}, {"51": "Why?", "7": "How?"}),
        ('<topic number="1"><query>a b</query></topic>', "text", {}, {"1": "a b"}),
        ("QID,Query\n1,a b\n", "text", {}, {"1": "a b"}),
        ('1\t" " " " ##s ##s\n2\tb b', "vector", {}, {"1": {'"': 4, "##s": 2}, "2": {"b": 2}}),
        ("1\tvery very good", "vector", {}, {"1": "very very good"}),
        ("1\ta a b", "vector", {"format": "tokens"}, {"1": {"a": 2, "b": 1}}),
    ],
)
def test_queries(content, kind, options, expected, tmp_path):
    assert (
        read_queries(write(tmp_path / "q.txt", content), kind, ReadOptions(**options)) == expected
    )


def test_queries_as_a_matrix(tmp_path):
    vectors = [{"3": 0.5}, {}, {"0": 1, "9": 2}]
    queries = read_queries(formats.csr(tmp_path / "q.csr", vectors), "vector")
    assert queries == dict(zip("012", vectors, strict=True))


def test_a_line_longer_than_a_block_ends_the_reading_ahead(tmp_path, monkeypatch):
    """Its bytes can pass the limit while its characters do not, so it is still read."""
    monkeypatch.setattr(json_lines, "TASK_BYTES", 10)
    monkeypatch.setattr(json_lines, "MAX_RECORD_SIZE", 100)
    monkeypatch.setattr(json_values, "text_of", text_of := Mock(wraps=json_values.text_of))
    texts = ["short", "long " * 1000, "last"]
    lines = [json.dumps({"id": n, "text": text}) for n, text in enumerate(texts)]
    (tmp_path / "a.jsonl").write_text("\n".join(lines))
    build(tmp_path / "a.jsonl", tmp_path / "index")
    assert [each.text for each in Client.open(tmp_path / "index").scan()] == texts
    read_ahead = text_of.call_args.args[-1]
    assert (read_ahead.lines, len(read_ahead.content)) == (1, 110)
