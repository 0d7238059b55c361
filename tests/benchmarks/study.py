"""Repeat the ASC paper's experiments on any corpus of text or vectors.

    python tests/benchmarks/study.py corpus.jsonl queries.jsonl --work bench

Writes a table for each experiment, and a plot for some. It shares the work folder with
compare.py. With --qrels it keeps to the judged queries, and adds nDCG@10 to the tables.
"""

import argparse
import logging
from pathlib import Path

from asc_core.reading.qrels import read_qrels
from asc_core.reading.queries import read_queries
from experiments import baselines, budgets, methods, shapes, tightness
from experiments.lab import Lab
from indexes import Indexes
from processes import Launcher, install_peers
from records import fingerprint
from workload import load_corpus

log = logging.getLogger(__name__)

EXPERIMENTS = {
    "methods": methods.run,
    "baselines": baselines.run,
    "tightness": tightness.run,
    "shapes": shapes.run,
    "budgets": budgets.run,
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("corpus", type=Path)
    add("queries", type=Path)
    add("--work", type=Path, required=True, help="the folder for caches")
    add("--out", type=Path, help="the folder for results (default: WORK/study/the corpus's folder)")
    add("--qrels", type=Path)
    add("--only", nargs="+", choices=EXPERIMENTS, default=list(EXPERIMENTS))
    add("--limit", type=int, default=300, help="queries, spread over the file (default: 300)")
    add("--rounds", type=int, default=2)
    arguments = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s", datefmt="%X")

    home = arguments.work / fingerprint(arguments.corpus)
    out = arguments.out or arguments.work / "study" / arguments.corpus.resolve().parent.name
    out.mkdir(parents=True, exist_ok=True)
    corpus = load_corpus(arguments.corpus, home / "corpus")
    queries = read_queries(arguments.queries, "text" if corpus.kind == "text" else "vector")
    qrels = read_qrels(arguments.qrels) if arguments.qrels else None
    ids = [id_ for id_ in queries if qrels is None or id_ in qrels]
    count = min(arguments.limit, len(ids))
    spread = [ids[i * len(ids) // count] for i in range(count)]
    queries = {id_: queries[id_] for id_ in spread}

    peers = install_peers(arguments.work / "peers") if "baselines" in arguments.only else None
    with Indexes(corpus, home / "indexes", Launcher(peers, home / "logs")) as indexes:
        lab = Lab(indexes, queries, qrels, arguments.rounds, out)
        for name in arguments.only:
            log.info("running %s on %d queries", name, len(queries))
            text = "\n\n".join(EXPERIMENTS[name](lab)) + "\n"
            (out / f"{name}.md").write_text(text, encoding="utf-8")
            print(text, flush=True)
    log.info("wrote %s", out)


if __name__ == "__main__":
    main()
