"""Time writes from the call until a search has found them, through each interface.

    python tests/benchmarks/writes.py corpus.jsonl --work bench

The corpus is indexed once. Each interface gets a copy, to which the corpus's documents are added
again under new ids. `--soak SECONDS` instead reports disk and memory under a long stream of writes.
"""

import argparse
import asyncio
import http.client
import json
import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import count, islice
from pathlib import Path
from time import perf_counter, sleep

import numpy as np
import psutil

from arguments import existing_file, positive
from asc_client import AsyncClient, Client
from asc_core import build
from report import grid

CALLERS = 16
BULK = 50_000
INTERFACES = ("embedded", "served", "async", "http")


class Documents:
    """New documents, each with a word of its own by which a search can find it."""

    def __init__(self, folder):
        with Client.open(folder) as client:
            self.originals = list(islice(client.scan(), BULK))
        self._numbers = count()

    def new(self):
        original = self.originals[(number := next(self._numbers)) % len(self.originals)]
        id_ = str(987_000_000_000 + number)
        text = f"{original.text} {id_}"
        return {"id": id_, "title": original.title, "text": text, "metadata": original.metadata}


class Sdk:
    def __init__(self, client, run=lambda answer: answer):
        self._client, self._run = client, run

    def call(self, name, **arguments):
        answer = self._run(getattr(self._client, name)(**arguments))
        return answer.ids if name == "search" else answer


class Http:
    def __init__(self, url):
        self._host, self._own = url.removeprefix("http://"), threading.local()

    def call(self, name, **arguments):
        if not hasattr(self._own, "connection"):
            self._own.connection = http.client.HTTPConnection(self._host)
        connection, path, kind = self._own.connection, f"/v1/{name}", "application/json"
        if len(documents := arguments.get("documents", ())) > 1:
            body, kind = "\n".join(map(json.dumps, documents)), "application/x-ndjson"
        else:
            body = json.dumps(arguments)
        connection.request("POST", path, body, {"Content-Type": kind})
        answer = json.loads((response := connection.getresponse()).read())
        assert response.status == 200, answer
        return [hit["id"] for hit in answer["hits"]] if name == "search" else answer


@contextmanager
def serving(folder, *options):
    command = [sys.executable, "-P", "-m", "asc_cli", "serve", folder, "--writable", "--port", "0"]
    command += ["--log-level", "error", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, process.stdout.readline().strip()
        finally:
            process.terminate()


@contextmanager
def opened(interface, folder):
    if interface == "embedded":
        with Client.open(folder) as client:
            yield Sdk(client)
        return
    with serving(folder, *["--http", "0"] * (interface == "http")) as (process, addresses):
        if interface == "http":
            yield Http(process.stdout.readline().strip().rstrip("/"))
        elif interface == "served":
            with Client.connect(addresses) as client:
                yield Sdk(client)
        else:
            loop, client = asyncio.new_event_loop(), AsyncClient.connect(addresses)
            threading.Thread(target=loop.run_forever, daemon=True).start()

            def run(coroutine):
                return asyncio.run_coroutine_threadsafe(coroutine, loop).result()

            yield Sdk(client, run)
            run(client.close())


def timed(call):
    start = perf_counter()
    call()
    return perf_counter() - start


def add_and_find(api, documents):
    api.call("add", documents=[document := documents.new()])
    assert api.call("search", query=document["id"]) == [document["id"]]


def stream(call, seconds):
    """The time of each call that CALLERS threads make, and the calls a second."""

    def keep_calling(_):
        times = []
        while perf_counter() < start + seconds:
            times.append(timed(call))
        return times

    start = perf_counter()
    with ThreadPoolExecutor(CALLERS) as threads:
        times = np.concatenate(list(threads.map(keep_calling, range(CALLERS))))
    return times, len(times) / (perf_counter() - start)


def measure(api, documents, seconds):
    ids = (each.id for each in documents.originals)
    adds = [timed(lambda: add_and_find(api, documents)) for _ in range(200)]
    updates = [
        timed(lambda: api.call("update", id=next(ids), metadata={"x": 1})) for _ in range(40)
    ]
    deletes = [timed(lambda: api.call("delete", ids=[next(ids)])) for _ in range(40)]
    times, rate = stream(lambda: add_and_find(api, documents), seconds)
    many = [documents.new() for _ in range(BULK)]
    bulk = BULK / timed(lambda: api.call("add", documents=many))
    seconds = np.median(adds), np.percentile(adds, 99), np.median(updates), np.median(deletes)
    milliseconds = [f"{1e3 * each:.0f}" for each in (*seconds, np.percentile(times, 99))]
    return [*milliseconds[:4], f"{rate:,.0f}", milliseconds[4], f"{bulk:,.0f}"]


def soak(folder, documents, seconds):
    rows = []
    with serving(folder) as (process, addresses), Client.connect(addresses) as client:
        api, servers = Sdk(client), psutil.Process(process.pid).children()
        for tenth in range(1, 11):
            times, rate = stream(lambda: add_and_find(api, documents), seconds / 10)
            sizes = []
            for path in folder.iterdir():
                with suppress(FileNotFoundError):
                    sizes.append(path.stat().st_blocks * 512)
            memory = (each.memory_info().rss >> 20 for each in servers)
            parts = next(iter(client.daemons.values())).size.parts
            row = [tenth * seconds // 10, f"{rate:.0f}", f"{1e3 * times.max():.0f}", parts]
            rows.append([*row, len(sizes), sum(sizes) >> 20, *memory])
    headers = ["Seconds", "Adds/s", "Slowest ms", "Parts", "Files", "Disk MB"]
    return grid([*headers, "Daemon MB", "Writer MB"], rows)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("corpus", type=existing_file, help="of text")
    parser.add_argument("--work", type=Path, required=True, help="a folder for the indexes")
    parser.add_argument("--interfaces", nargs="+", choices=INTERFACES, default=INTERFACES)
    parser.add_argument("--seconds", type=positive, default=15, help="of the 16 callers")
    parser.add_argument("--soak", type=positive, metavar="SECONDS")
    arguments = parser.parse_args()

    original, copy = (
        arguments.work / "writes" / name for name in (arguments.corpus.parent.name, "copy")
    )
    if not (original / "manifest.json").exists():
        build(arguments.corpus, original)
    documents, rows = Documents(original), []
    for interface in ["soak"] if arguments.soak else arguments.interfaces:
        shutil.rmtree(copy, ignore_errors=True)
        shutil.copytree(original, copy)
        os.sync()
        sleep(6)  # ext4 is slow to make files for five seconds after it has deleted many
        if arguments.soak:
            print(soak(copy, documents, arguments.soak))
        else:
            with opened(interface, copy) as api:
                rows.append([interface, *measure(api, documents, arguments.seconds)])
    shutil.rmtree(copy)
    if rows:
        headers = ["Add ms", "p99", "Update ms", "Delete ms", f"{CALLERS} callers/s", "p99"]
        print(grid(["Interface", *headers, f"{BULK:,} in one call, /s"], rows))


if __name__ == "__main__":
    main()
