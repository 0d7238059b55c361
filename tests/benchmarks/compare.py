"""Time ASC against other sparse-retrieval engines, on any corpus of text or vectors.

    python tests/benchmarks/compare.py corpus.jsonl queries.jsonl --work bench

Writes results.json, results.md and a chart for each query file. The work folder keeps the parsed
corpus, the indexes, the scan's truth and the peers' sweeps, so a second run only times.
After a change to how ASC builds its index, pass `--rebuild asc`.
Needs Linux, and SciPy and Matplotlib beside ASC. The peers are installed into the work folder with
pip, and Lucene's JDK with micromamba, unless options say where they are.
"""

import argparse
import logging
import shutil
from pathlib import Path
from subprocess import CalledProcessError

import msgspec

import chart
import report
from arguments import existing_file, positive
from benchmark import Benchmark, Plan
from engines import ENGINES, OURS
from indexes import Indexes
from java_peers import lucene_environment
from processes import CouldNotRunError, Launcher, install_peers, is_from_pypi
from records import fingerprint
from results import Results
from workload import fractional_twin, load_corpus, load_queries

log = logging.getLogger(__name__)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    engines = {"choices": list(ENGINES), "metavar": "ENGINE"}
    add("corpus", type=existing_file, help="JSON Lines in BEIR's or Anserini's layout")
    add(
        "queries",
        type=existing_file,
        nargs="+",
        help="JSON Lines, or Anserini's .tsv(.gz) topics",
    )
    add("--work", type=Path, required=True, help="the folder for caches")
    add("--out", type=Path, help="the folder for results (default: WORK/results)")
    add("--name", help="the workload's name in reports (default: the corpus's folder)")
    add("-k", type=positive, nargs="+", default=[10, 1000], help="(default: 10 1000)")
    add("--rounds", type=positive, default=3, help="turns that each engine takes (default: 3)")
    add("--engines", nargs="+", default=list(ENGINES), help=f"of {', '.join(ENGINES)}", **engines)
    add("--rebuild", nargs="*", help="drop these engines' indexes, or all caches", **engines)
    add("--fractional", action="store_true", help="run integer vectors again as float32 fractions")
    add("--lean", action="store_true", help="one index per peer, for a very large corpus")
    add("--peers-python", type=existing_file, help="a Python with the peers (default: pip)")
    add("--java-home", type=Path, help="a JDK, 21 or later, for Lucene (default: micromamba)")
    add("--lucene-jar", type=existing_file, help="Lucene with its analysers (default: pip)")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s", datefmt="%X")
    if not arguments.peers_python and any(map(is_from_pypi, arguments.engines)):
        log.info("checking the peers' environment")
        arguments.peers_python = install_peers(arguments.work / "peers")
    name = arguments.name or arguments.corpus.resolve().parent.name
    out = arguments.out or arguments.work / "results"

    publish(compare(name, arguments.corpus, arguments.queries, arguments), out / name)
    if arguments.fractional:
        name, folder = f"{name}-fractional", arguments.work / "fractional"
        corpus, *queries = (
            fractional_twin(path, folder) for path in (arguments.corpus, *arguments.queries)
        )
        publish(compare(name, corpus, queries, arguments), out / name)


def compare(name: str, source: Path, queries: list[Path], arguments: argparse.Namespace) -> Results:
    home = arguments.work / fingerprint(source)
    log.info("%s is cached in %s", name, home)
    if arguments.rebuild is not None:
        for folder in [home / "indexes" / engine for engine in arguments.rebuild] or [home]:
            shutil.rmtree(folder, ignore_errors=True)
    corpus = load_corpus(source, home / "corpus")
    if arguments.fractional and corpus.kind == "text":
        raise SystemExit("--fractional is for a corpus of vectors")
    query_sets = [load_queries(path, corpus) for path in queries]

    engines = [e for e in ENGINES if e in arguments.engines and corpus.kind in ENGINES[e].kinds]
    environment = _lucene_environment(arguments) if "lucene" in engines else {}
    plan = Plan(engines, arguments.k, arguments.rounds, arguments.lean)
    launcher = Launcher(arguments.peers_python, home / "logs", environment)
    with Indexes(corpus, home / "indexes", launcher) as indexes:
        try:
            indexes.get(OURS, {})  # the peers need its document order
        except CouldNotRunError as error:
            raise SystemExit(f"ASC could not index {source}: {error}") from error
        return Benchmark(name, indexes, home / "queries", plan).run(query_sets)


def publish(results: Results, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    text = report.markdown(results)
    (folder / "results.json").write_bytes(msgspec.json.format(msgspec.json.encode(results)))
    (folder / "results.md").write_text(text, encoding="utf-8")
    print(text)
    title = f"{results.corpus}, {results.documents:,} documents"
    for name in {table.name for table in results.tables}:
        if tables := [t for t in results.tables if t.name == name and t.measurements]:
            chart.draw(tables, title, folder / f"{name}.png")
    log.info("wrote %s", folder)


def _lucene_environment(arguments: argparse.Namespace) -> dict[str, str]:
    try:
        return lucene_environment(arguments.work, arguments.java_home, arguments.lucene_jar)
    except (OSError, CalledProcessError) as error:
        log.warning("Lucene is not installed (see --java-home and --lucene-jar): %s", error)
        return {}  # its worker will fail, and the report will say so


if __name__ == "__main__":
    main()
