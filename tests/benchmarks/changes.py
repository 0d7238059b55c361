"""Measure what filters and commits cost.

    python tests/benchmarks/changes.py corpus.jsonl queries.jsonl --work bench

Each document gets a distinct random number as metadata, and a filter admits those under a limit.
The corpus's last documents are left out of a second build, and then committed a batch at a time.
Latencies are measured as in `asc tune`: interleaved, with each query's fastest round.
"""

import argparse
import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import count, islice
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
from asc_contract.query import QueryLike

from asc_client import Client
from asc_client.evaluation.timing import race
from asc_core import Writer, build
from asc_core.storage.locate import place_at
from records import as_vector, read_records
from report import grid

SHARES = (0.5, 0.1, 0.01, 0.0001)
BATCH = 1000


def documents(corpus: Path, size: int) -> Iterator[dict[str, Any]]:
    numbers = np.random.default_rng(0).permutation(size).tolist()
    for (id_, content), number in zip(read_records(corpus), numbers, strict=True):
        yield {"id": id_, "text" if isinstance(content, str) else "vector": content, "n": number}


def filters(folder: Path, queries: list[QueryLike], ks: list[int], rounds: int) -> str:
    client, rows, calls = Client.open(folder), [], count()

    def search(query: QueryLike, k: int, limit: int, is_new: bool) -> object:
        """With `is_new`, a unique fraction in the bound defeats the filter cache."""
        bound = limit - 1 / (2 + next(calls)) if is_new else limit
        return client.search(query, k, filter={"n": {"$lt": bound}})

    for k in ks:
        for is_new in (False, True):
            limits = [round(share * client.topology.documents) for share in SHARES]
            ways = [partial(search, k=k, limit=limit, is_new=is_new) for limit in limits]
            plain, *times = race([partial(client.search, k=k), *ways], queries, rounds).mean(1)
            ratios = (f"{time / plain:.2f}x" for time in times)
            rows.append([k, "new" if is_new else "repeated", f"{plain * 1e6:,.0f}", *ratios])
    return grid(["k", "Filter", "Unfiltered µs", *(f"{s * 100:g}%" for s in SHARES)], rows)


def commits(folder: Path, rest: Iterator[dict[str, Any]], rebuild: float) -> str:
    """Times the commits, each with a new writer, as `asc add` makes them."""
    seconds, parts = [], []
    while batch := list(islice(rest, BATCH)):
        start = perf_counter()
        with Writer(folder, grace=0, progress=False) as writer:
            writer.add(batch)
        seconds.append(perf_counter() - start)
        parts.append(len(place_at(folder).current().parts))
    times = [f"{t:.2f} s ({t / rebuild:.1%})" for t in (np.median(seconds), max(seconds))]
    row = [len(seconds), *times, f"{rebuild:.0f} s", f"{parts[-1]} (at most {max(parts)})"]
    return grid(["Commits", "Median", "Slowest", "Rebuild", "Parts"], [row])


def latencies(
    fresh: Path, grown: Path, queries: list[QueryLike], ks: list[int], rounds: int
) -> str:
    clients, rows = [Client.open(fresh), Client.open(grown)], []
    for k in ks:
        first, second = ([(r.ids, r.scores) for r in c.search_batch(queries, k)] for c in clients)
        before, after = race([partial(c.search, k=k) for c in clients], queries, rounds).mean(1)
        times = (f"{time * 1e6:,.0f}" for time in (before, after))
        rows.append([k, *times, f"{after / before:.2f}x", "yes" if first == second else "NO"])
    return grid(["k", "Fresh µs", "After the commits µs", "Ratio", "Same answers"], rows)


def replacement(folder: Path, batch: list[dict[str, Any]]) -> str:
    start = perf_counter()
    with Writer(folder, progress=False) as writer:
        writer.add(batch)
    return f"Replacing {len(batch):,} documents of the fresh index: {perf_counter() - start:.2f} s"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("corpus", type=Path)
    parser.add_argument("queries", type=Path)
    parser.add_argument("--work", type=Path, required=True, help="a folder for temporary indexes")
    parser.add_argument("--commits", type=int, default=100)
    parser.add_argument("-k", type=int, nargs="+", default=[10, 1000])
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()

    queries = [query for _, query in read_records(arguments.queries)]
    if not isinstance(next(read_records(arguments.corpus))[1], str):
        queries = list(map(as_vector, queries))
    timing = queries, arguments.k, arguments.rounds
    corpus = partial(
        documents, arguments.corpus, size := sum(1 for _ in read_records(arguments.corpus))
    )
    show = partial(print, end="\n\n", flush=True)
    arguments.work.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=arguments.work) as scratch:
        fresh, grown, start = Path(scratch, "fresh"), Path(scratch, "grown"), perf_counter()
        build(corpus(), fresh)
        rebuild = perf_counter() - start
        show(filters(fresh, *timing))
        build(islice(rest := corpus(), size - arguments.commits * BATCH), grown)
        show(commits(grown, rest, rebuild))
        show(latencies(fresh, grown, *timing))
        show(replacement(fresh, list(islice(corpus(), BATCH))))


if __name__ == "__main__":
    main()
