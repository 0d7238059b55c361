"""Measure the time, memory and size of builds from a JSON Lines corpus.

    python tests/benchmarks/builds.py corpus.jsonl --work bench

The contenders are `asc`, without stored fields; `stored`, with them; `baseline` and
`baseline-stored`, the same by another release; and, for text, `lucene`, with positions.

Each build has a new process, and its time includes imports or the JVM's start. CPU seconds include
every descendant. Peak memory is the largest sampled sum of their resident sets, in which a shared
page counts for each, and is at least the main process's own peak. Figures are medians over rounds.

Lucene indexes title and text as one field on one thread, stores nothing, not even ids, and merges
to one segment, whatever `--shards` is. A Python process parses the JSON for it, and only the JVM's
CPU and memory count. Needs Linux. Lucene and a JDK are installed as `compare.py` installs them.
"""

import argparse
import logging
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

from arguments import existing_file, positive
from indexes import folder_bytes
from java_peers import lucene_environment
from processes import HERE, CouldNotRunError, Worker, baseline_environment
from records import read_records
from report import grid
from results import describe_machine
from tree_usage import Usage, measure

log = logging.getLogger(__name__)

CONTENDERS = ["asc", "stored", "baseline", "baseline-stored", "lucene"]
HEADERS = [
    *("Contender", "Seconds", "CPU seconds", "Seconds / CPU"),
    *("Peak memory, MB", "Bytes a posting of the largest shard", "Index, MB"),
]


class Contender(NamedTuple):
    name: str
    python: Path
    environment: dict[str, str]
    method: str  # of `build_worker.Service`
    options: tuple[object, ...] = ()


class Build(NamedTuple):
    usage: Usage
    postings: int | None  # of the largest shard
    index_bytes: int


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add, file = parser.add_argument, {"type": existing_file}
    add("corpus", help="JSON Lines of text or vectors", **file)
    add("--work", type=Path, required=True, help="the folder for Lucene, logs and each index")
    add("--rounds", type=positive, default=1, help="builds by each contender (default: 1)")
    add("--shards", type=positive, default=1, help="of ASC's indexes (default: 1)")
    add("--contenders", nargs="+", choices=CONTENDERS, help="(default: all that there are)")
    add("--baseline", metavar="PYTHON", help="the interpreter of another release", **file)
    add("--java-home", type=Path, help="a JDK, 21 or later, for Lucene (default: micromamba)")
    add("--lucene-jar", help="Lucene with its analysers (default: pip)", **file)
    arguments = parser.parse_args()
    lacking = {}
    if not arguments.baseline:
        lacking = dict.fromkeys(["baseline", "baseline-stored"], "--baseline")
    if not isinstance(next(read_records(arguments.corpus), (None, None))[1], str):
        lacking["lucene"] = "a corpus of text"
    for name in lacking.keys() & (arguments.contenders or ()):
        parser.error(f"the {name} contender needs {lacking[name]}")
    arguments.contenders = arguments.contenders or [c for c in CONTENDERS if c not in lacking]
    return arguments


def main() -> None:
    arguments = parse_arguments()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s", datefmt="%X")
    (home := arguments.work.absolute() / "builds").mkdir(parents=True, exist_ok=True)
    contenders = list(_contenders(arguments))
    builds: dict[str, list[Build]] = {each.name: [] for each in contenders}
    for _ in range(arguments.rounds):
        for contender in contenders:
            try:
                builds[contender.name].append(_build(contender, arguments.corpus.absolute(), home))
            except CouldNotRunError as error:
                raise SystemExit(f"{contender.name} failed: {error}\nSee {home}.") from error
        contenders.reverse()  # so that a steady drift favours nobody
    print(f"{describe_machine()}. Shards: {arguments.shards}. Rounds: {arguments.rounds}.\n")
    print(grid(HEADERS, [_row(name, each) for name, each in builds.items()]))


def _contenders(arguments: argparse.Namespace) -> Iterator[Contender]:
    python = Path(sys.executable)
    for name in dict.fromkeys(arguments.contenders):
        options = arguments.shards, name.endswith("stored")
        if name == "lucene":
            java = lucene_environment(arguments.work, arguments.java_home, arguments.lucene_jar)
            yield Contender(name, python, os.environ | java, "lucene")
        elif name.startswith("baseline"):
            release = arguments.baseline.absolute(), baseline_environment()
            yield Contender(name, *release, "asc", options)
        else:
            yield Contender(name, python, dict(os.environ), "asc", options)


def _build(contender: Contender, corpus: Path, home: Path) -> Build:
    name, python, environment, method, options = contender
    with (
        TemporaryDirectory(dir=home) as folder,
        Worker([python, HERE / "build_worker.py"], environment, home / f"{name}.log") as worker,
    ):
        index = Path(folder, "index")
        postings, usage = measure(worker, method == "asc", method, corpus, index, *options)
        log.info("%s: %.1f s, %.1f s of CPU", name, usage.seconds, usage.cpu_seconds)
        return Build(usage, postings, folder_bytes(index))


def _row(name: str, builds: list[Build]) -> list[str]:
    seconds, cpu, peak = map(median, zip(*(each.usage for each in builds), strict=True))
    ratio = median(each.usage.seconds / each.usage.cpu_seconds for each in builds)
    _, postings, size = builds[-1]
    memory = f"{peak / 1e6:,.0f}", f"{peak / postings:.1f}" if postings else ""
    return [name, f"{seconds:.1f}", f"{cpu:.1f}", f"{ratio:.2f}", *memory, f"{size / 1e6:.1f}"]


if __name__ == "__main__":
    main()
