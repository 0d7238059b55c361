"""A build on several cores: the same files, the same errors, and no process left behind."""

import errno
import json
import os
import signal
import socket
import subprocess
import sys
from functools import partial
from operator import itemgetter

import pyarrow as pa
import pytest

from asc_client import Client, Query
from asc_core import CoreError, InputError, Writer, build, cores
from asc_core.reading.corpus import read_corpus
from asc_core.reading.options import ReadOptions
from asc_core.reading.weights import unpack_vector
from asc_core.workers import Workers
from support import formats
from support.corpora import Corpus, write_jsonl
from support.scan import hits


@pytest.fixture
def started(monkeypatch):
    """Makes tasks and ranges of terms tiny, and lists the worker processes that then start."""
    monkeypatch.setattr("asc_core.reading.formats.json_lines.TASK_BYTES", 5000)
    monkeypatch.setattr("asc_core.indexing.documents.TASK_BYTES", 7000)
    monkeypatch.setattr("asc_core.indexing.search_field.LEAST_RANGE_POSTINGS", 300)
    monkeypatch.setenv("ASC_CORES", "2")
    processes, start = [], subprocess.Popen

    def record(*arguments, **options):
        processes.append(start(*arguments, **options))
        return processes[-1]

    monkeypatch.setattr(subprocess, "Popen", record)
    yield processes
    assert all(process.returncode is not None for process in processes)


def hybrid_documents(count):
    texts, vectors = (Corpus(0, count, kind, 400, 20).documents for kind in ("text", "fractions"))
    return [
        {**text, "vector": vector["vector"], "title": f"e-mail {n % 9} of x", "year": n % 7}
        for n, (text, vector) in enumerate(zip(texts, vectors, strict=True))
    ]


def test_any_number_of_cores_and_any_file_name_give_the_same_files(started, tmp_path, monkeypatch):
    source = write_jsonl(tmp_path / "corpus.jsonl", hybrid_documents(2500))
    options = {"search_fields": ["title", "text", "vector"]}

    def files(count, source):
        monkeypatch.setenv("ASC_CORES", str(count))
        build(source, tmp_path / str(count), **options)
        return {path.name: path.read_bytes() for path in (tmp_path / str(count)).iterdir()}

    alone = files(1, source)
    assert not started
    assert files(3, source.rename(tmp_path / f"{'longer' * 9}.jsonl")) == alone
    assert len(started) == 6

    monkeypatch.undo()
    build(hybrid_documents(2500), tmp_path / "in one batch", **options)
    queries = [Query(f"w{n} w1 mail", {f"w{n + 1}": 1}, must=["3 of x"]) for n in range(0, 400, 7)]
    cut, whole = (
        Client.open(tmp_path / name).search_batch(queries, k=50, filter={"year": 2})
        for name in ("3", "in one batch")
    )
    assert list(map(hits, cut)) == list(map(hits, whole))
    assert all(result.ids for result in cut)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (b'{"id": "x", "text": {}}', r"corpus.jsonl:801: id 'x': the text must be a string"),
        (b'{"id": "x", "text": ]', r"corpus.jsonl:801: not valid JSON"),
        (
            b'{"id": "x", "text": "\xe9"}',
            r"corpus.jsonl:801: byte 51,?222 of the file is not UTF-8",
        ),
        (b'{"id": 3, "text": "x"}', r"corpus.jsonl:801: id '3': the same id as \S*corpus.jsonl:4$"),
    ],
)
def test_an_error_in_a_later_block_names_its_line(line, message, started, tmp_path):
    lines = [json.dumps({"id": n, "text": "some words"}).ljust(63).encode() for n in range(1500)]
    (source := tmp_path / "corpus.jsonl").write_bytes(
        b"\n".join([*lines[:800], line, *lines[800:]])
    )
    with pytest.raises(InputError, match=message):
        build(source, tmp_path / "index")
    assert started


def test_no_record_is_lost_where_json_lines_give_way_to_indented_json(started, tmp_path):
    rows = [{"id": n, "text": "café", "name": "some title"} for n in range(1500)]
    text = "\r\n".join(json.dumps(r, indent=1 if r["id"] == 700 else None) for r in rows)
    (source := tmp_path / "corpus.jsonl").write_text(text, "utf-8-sig")
    build(source, tmp_path / "index", title_field="name")
    found = Client.open(tmp_path / "index").search("cafe title", k=2000, fields=["title"])
    assert sorted(map(int, found.ids)) == list(range(1500))
    assert {hit.title for hit in found} == {"some title"}
    assert started


@pytest.mark.parametrize("kind", ["csr", "parquet"])
def test_a_matrix_or_a_table_is_read_whole_in_blocks(kind, started, tmp_path, monkeypatch):
    vectors = [{str(n % 50): 1, str(50 + n): n + 1} if n % 9 else {} for n in range(2000)]
    if kind == "csr":
        source = formats.csr(tmp_path / "c.csr", vectors)
    else:
        rows = [{"id": n, "vector": json.dumps(vector)} for n, vector in enumerate(vectors)]
        table = pa.Table.from_pylist(rows)
        table = table.set_column(1, "vector", table["vector"].dictionary_encode())
        source = formats.parquet(tmp_path / "c.parquet", table)
    module = "asc_core.reading.formats." + ("csr" if kind == "csr" else "arrow")
    monkeypatch.setattr(f"{module}.TASK_BYTES", 2000)
    records = list(read_corpus(source, ReadOptions(), False))
    assert [(r.id, unpack_vector(r.terms, r.weights)) for r in records] == [
        (str(n), vector) for n, vector in enumerate(vectors)
    ]
    assert records[-1].origin == f"{source}: row {1999 if kind == 'csr' else 2000}"
    assert started


def test_workers_stop_when_a_later_stage_fails_though_the_error_is_kept(started, tmp_path):
    rows = [{"id": n, "text": "some words " * 5} for n in range(1500)]
    source = write_jsonl(
        tmp_path / "c.jsonl", [*rows[:600], {"id": "v", "vector": {}}, *rows[600:]]
    )
    with pytest.raises(InputError, match="a vector record") as in_build:
        build(source, tmp_path / "index")
    build(rows[:1], tmp_path / "index")
    with Writer(tmp_path / "index") as writer, pytest.raises(InputError) as in_add:
        writer.add(source)
    assert in_build.value.__traceback__ and in_add.value.__traceback__
    assert [process.returncode for process in started] == [-signal.SIGKILL] * 4


def test_the_work_is_done_here_if_no_process_can_start(started, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.EAGAIN, "no more processes")

    monkeypatch.setattr(subprocess, "Popen", refuse)
    with Workers() as workers:
        assert list(workers.map(partial(itemgetter, 0), "abcdefghij")) == list("abcdefghij")


def test_workers_ignore_a_default_timeout_and_a_new_current_folder(started, tmp_path, monkeypatch):
    (tmp_path / "numpy.py").write_text("raise SystemExit(3)")
    monkeypatch.setattr(sys, "path", ["", *sys.path])
    monkeypatch.setattr("asc_core.workers.FIRST_FOLDER", str(tmp_path / "first"))
    monkeypatch.chdir(tmp_path)
    socket.setdefaulttimeout(1e-6)
    try:
        with Workers() as workers:
            assert list(workers.map(partial(itemgetter, 0), "abcdefghij")) == list("abcdefghij")
    finally:
        socket.setdefaulttimeout(None)
    assert started


def test_results_and_errors_come_in_order(started):
    with Workers() as workers:
        results = workers.map(partial(itemgetter, 0), [*([n] for n in range(50)), [], [1]])
        assert [next(results) for _ in range(50)] == list(range(50))
        with pytest.raises(IndexError):
            next(results)
    assert len(started) == 2


def test_a_worker_that_is_killed_fails_the_build(started):
    with Workers() as workers, pytest.raises(CoreError, match="ended with status -9"):
        for _ in workers.map(partial(itemgetter, 0), ([n] for n in range(1000))):
            started[0].kill()
            started[1].kill()


def test_workers_end_with_a_killed_build_and_do_not_run_its_script(tmp_path):
    (script := tmp_path / "script.py").write_text(
        "import functools, operator, os\n"
        "from asc_core.workers import Workers\n"
        "print('once', flush=True)\n"
        "for _ in Workers().map(functools.partial(operator.itemgetter, 0), ['task'] * 99):\n"
        "    os.kill(os.getpid(), 9)\n"
    )
    # The workers inherit these pipes, so `run` returns only once they have ended.
    done = subprocess.run(
        [sys.executable, script],
        capture_output=True,
        timeout=60,
        env=os.environ | {"ASC_CORES": "2"},
    )
    assert (done.returncode, done.stdout, done.stderr) == (-signal.SIGKILL, b"once\n", b"")


@pytest.mark.parametrize(
    ("cpu", "memory", "wanted", "expected"),
    [
        ("max 100000", "max", "", 8),
        ("250000 100000", 1 << 40, "", 3),
        ("50000 100000", "max", "", 1),
        ("max 100000", 1 << 30, "", 2),
        ("max 100000", 1 << 28, "", 1),
        ("1 1", 1, "5", 5),
    ],
)
def test_a_containers_limits_count(cpu, memory, wanted, expected, tmp_path, monkeypatch):
    for name, limit in (("CPU_LIMIT", cpu), ("MEMORY_LIMIT", memory)):
        (tmp_path / name).write_text(f"{limit}\n")
        monkeypatch.setattr(cores, name, tmp_path / name)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    monkeypatch.setenv("ASC_CORES", wanted)
    assert cores.usable_cores() == expected


@pytest.mark.parametrize("wanted", ["0", "two", "-1"])
def test_a_bad_number_of_cores_is_refused(wanted, tmp_path, monkeypatch):
    monkeypatch.setenv("ASC_CORES", wanted)
    with pytest.raises(InputError, match="ASC_CORES must be a whole number"):
        build([{"id": 1, "text": "x"}], tmp_path)
