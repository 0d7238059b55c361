"""Measure what daemons and shards cost, and what carrying the threshold between shards saves.

    python tests/benchmarks/serving.py corpus.jsonl queries.jsonl --work bench

The configurations take turns on each slice of the queries, and a slice's time is that of its
fastest round. The empty call is Describe. Indexes are kept in WORK/*/shards: delete them there
to build them again.
"""

import argparse
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

import grpc
import numpy as np
from asc_contract.query import QueryLike

from asc_client import Client
from asc_core import build
from asc_protos.v1.search_pb2 import DescribeRequest
from asc_protos.v1.search_pb2_grpc import SearchServiceStub
from asc_server.settings import Settings
from asc_server.supervisor import daemons
from records import as_vector, fingerprint, read_records
from report import grid

Way = Callable[[Sequence[QueryLike]], object]
SLICE = 100


def singly(search: Callable[..., object], **options: Any) -> Way:
    return lambda queries: [search(query, **options) for query in queries]


def microseconds(ways: list[Way], queries: list[QueryLike], size: int, rounds: int) -> list[float]:
    """The mean time of a query, for each way."""
    starts = range(0, len(queries), size)
    seconds = np.empty((rounds, len(starts), len(ways)))
    for round_, piece, way in np.ndindex(seconds.shape):
        these = queries[starts[piece] : starts[piece] + size]
        start = perf_counter()
        ways[way](these)
        seconds[round_, piece, way] = perf_counter() - start
    return (seconds.min(axis=0).sum(axis=0) / len(queries) * 1e6).tolist()


@contextmanager
def clients(folder: Path) -> Iterator[tuple[Client, Client, list[str]]]:
    with (
        daemons(folder, Settings()) as addresses,
        Client.open(folder) as embedded,
        Client.connect(addresses) as remote,
    ):
        yield embedded, remote, addresses


def one_daemon(folder: Path, queries: list[QueryLike], ks: list[int], rounds: int) -> str:
    rows = []
    with clients(folder) as (embedded, remote, (address,)), grpc.insecure_channel(address) as line:
        describe, nothing = SearchServiceStub(line).Describe, DescribeRequest()
        for k in ks:
            ways = [singly(embedded.search, k=k), singly(remote.search, k=k)]
            ways.append(singly(lambda _: describe(nothing)))
            local, served, empty = microseconds(ways, queries, SLICE, rounds)
            ways = [partial(client.search_batch, k=k) for client in (embedded, remote)]
            local_batch, served_batch = microseconds(ways, queries, len(queries), rounds)
            rows.append(
                [
                    k,
                    *(f"{time:,.0f}" for time in (empty, local, served)),
                    f"{served / (empty + local):.2f}x",
                    *(f"{time:,.0f}" for time in (local_batch, served_batch)),
                    f"{local_batch / served_batch:.0%}",
                ]
            )
    singles = ["Empty call µs", "Embedded µs", "Served µs", "Served / (empty + embedded)"]
    batches = ["Embedded batch µs", "Served batch µs", "Throughput kept"]
    return grid(["k", *singles, *batches], rows)


def fanouts(folder: Path, queries: list[QueryLike], ks: list[int], rounds: int) -> str:
    names, rows = ["broadcast", "quota", "chain"], []
    with clients(folder) as (embedded, remote, _):
        for k in ks:
            options: list[dict[str, Any]] = [{"k": k, "fanout": name} for name in names]
            segments = [
                np.mean([r.stats.segments_scored for r in embedded.search_batch(queries, **each)])
                for each in options
            ]
            columns = [
                segments,
                microseconds(
                    [singly(embedded.search, **o) for o in options], queries, SLICE, rounds
                ),
                microseconds([singly(remote.search, **o) for o in options], queries, SLICE, rounds),
                microseconds(
                    [partial(remote.search_batch, **o) for o in options],
                    queries,
                    len(queries),
                    rounds,
                ),
            ]
            for i, name in enumerate(names):
                rows.append([k, name, *(f"{c[i]:,.0f} ({c[i] / c[0]:.2f})" for c in columns)])
    return grid(["k", "Fan-out", "Segments", "Embedded µs", "Served µs", "Served batch µs"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("corpus", type=Path)
    parser.add_argument("queries", type=Path)
    parser.add_argument("--work", type=Path, required=True, help="the folder for indexes")
    parser.add_argument("--shards", type=int, nargs="+", default=[1, 4, 16])
    parser.add_argument("-k", type=int, nargs="+", default=[10, 1000])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--limit", type=int, help="use only the first LIMIT queries")
    arguments = parser.parse_args()

    queries = [query for _, query in read_records(arguments.queries)][: arguments.limit]
    if not isinstance(next(read_records(arguments.corpus))[1], str):
        queries = list(map(as_vector, queries))
    for shards in arguments.shards:
        folder = arguments.work / fingerprint(arguments.corpus) / "shards" / str(shards)
        if not (folder / "manifest.json").exists():
            build(arguments.corpus, folder, shards=shards, store_fields=False)
        measure = one_daemon if shards == 1 else fanouts
        table = measure(folder, queries, arguments.k, arguments.rounds)
        print(f"## Shards: {shards}\n\n{table}\n", flush=True)


if __name__ == "__main__":
    main()
