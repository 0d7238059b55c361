"""Time a batch of text queries against bm25s, both from raw strings to lists of ids.

    python tests/benchmarks/batches.py scifact/corpus.jsonl scifact/queries.jsonl \\
        --qrels scifact/qrels/test.tsv --work bench

ASC is timed through an embedded `Client.search_batch`. bm25s is timed through `tokenize`, with
English stop words and PyStemmer, and `retrieve`, with its numba backend on one thread.

Each start gives each engine a new process, which warms up on words that no query has. The
engines then take turns at the batch. The first turn is "unseen", so no earlier query or word can
help it, and the others are "repeated". Times are medians, and so are the ratios of paired turns.
"""

import argparse
import os
import re
import shutil
import sys
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from statistics import mean, median

from arguments import existing_file, positive
from corpus import K1, B
from processes import HERE, ONE_THREAD, Worker, install_peers
from records import fingerprint, read_records
from report import grid
from results import describe_machine

WORD = re.compile(r"[^\W_]{2,}")
WARM_UP_WORDS = 12
WARM_UP_TURNS = 3

Times = dict[str, list[int]]  # by engine: the nanoseconds of each turn


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add, file = parser.add_argument, {"type": existing_file}
    add("corpus", help="JSON Lines of text, in BEIR's layout", **file)
    add("queries", help="JSON Lines, or Anserini's .tsv(.gz) topics", **file)
    add("--qrels", help="use only the queries that these judgments name", **file)
    add("--work", type=Path, required=True, help="the folder for the index and the peers")
    add("-k", type=positive, default=10, help="(default: 10)")
    add("--starts", type=positive, default=5, help="new processes for each engine (default: 5)")
    add("--rounds", type=positive, default=21, help="repeated turns in each start (default: 21)")
    add("--peers-python", help="an interpreter that has bm25s (default: install one)", **file)
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    documents, queries = dict(read_records(arguments.corpus)), dict(read_records(arguments.queries))
    if arguments.qrels:
        judged = {line.split()[0] for line in arguments.qrels.read_text().splitlines() if line}
        queries = {id_: text for id_, text in queries.items() if id_ in judged}
    texts = list(queries.values())
    peers = arguments.peers_python or install_peers(arguments.work / "peers")
    pythons = {"asc": Path(sys.executable), "bm25s": peers.absolute()}
    home = arguments.work.absolute() / fingerprint(arguments.corpus) / "batches"
    shutil.rmtree(home, ignore_errors=True)

    unseen, repeated = ({engine: [] for engine in pythons} for _ in range(2))
    for _ in range(arguments.starts):
        with ExitStack() as processes:
            workers = {}
            for engine, python in pythons.items():
                command, log = [python, HERE / "batch_worker.py"], home / f"{engine}.log"
                worker = processes.enter_context(Worker(command, os.environ | ONE_THREAD, log))
                worker.call("open", engine, documents, home / engine, K1, B)
                workers[engine] = worker
            _race(workers, list(documents.values()), texts, arguments, unseen, repeated)
            answers = [worker.call("answer", texts, arguments.k) for worker in workers.values()]
        pythons = dict(reversed(pythons.items()))  # so that neither always goes first

    shared = mean(len({*ours} & {*theirs}) for ours, theirs in zip(*answers, strict=True))
    print(
        f"{describe_machine()}. {len(texts)} queries at k={arguments.k}, in µs a query. "
        f"The engines share {shared:.1f} hits a query.\n"
    )
    rows = [_row("unseen", unseen, len(texts)), _row("repeated", repeated, len(texts))]
    print(grid(["Queries", "ASC", "bm25s", "Speed-up", "Lowest", "Highest"], rows))


def _race(
    workers: dict[str, Worker],
    documents: list[str],
    texts: list[str],
    arguments: argparse.Namespace,
    unseen: Times,
    repeated: Times,
) -> None:
    asked = set(WORD.findall(" ".join(texts).lower()))
    unasked = (
        [word for word in WORD.findall(text) if word.lower() not in asked] for text in documents
    )
    others = [
        " ".join(words[:WARM_UP_WORDS]) for words in islice(filter(None, unasked), len(texts))
    ]
    for worker in workers.values():
        worker.call("time", others, arguments.k)  # numba compiles here
    for times in [unseen, *[repeated] * arguments.rounds]:
        for engine, worker in workers.items():
            for _ in range(WARM_UP_TURNS):  # the other engine has filled the CPU's caches
                worker.call("time", others if times is unseen else texts, arguments.k)
            times[engine].append(worker.call("time", texts, arguments.k))


def _row(name: str, times: Times, queries: int) -> list[str]:
    ours, theirs = times["asc"], times["bm25s"]
    ratios = [peer / own for own, peer in zip(ours, theirs, strict=True)]
    micros = [f"{median(each) / queries / 1000:.1f}" for each in (ours, theirs)]
    return [name, *micros, *(f"{pick(ratios):.2f}" for pick in (median, min, max))]


if __name__ == "__main__":
    main()
