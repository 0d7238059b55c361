"""Time ASC's daemons and gateway against OpenSearch, another release, and embedded search.

    python tests/benchmarks/serving.py corpus.jsonl queries.jsonl --work bench

In each case the contenders take short turns, and each has a load generator in its own process.
Indexes stay in the work folder, and a release's are built again when its format has changed.
OpenSearch is installed there with micromamba, unless options say where it is. Under root it runs as
`nobody`, who must be able to reach the work folder. It takes a minute or two to warm up, so for
many short runs keep it up with --hold. Needs Linux, SciPy, the `http` extra for the gateway,
and `openssl` for the TLS case.
"""

import argparse
import logging
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from fnmatch import fnmatch
from pathlib import Path
from subprocess import CalledProcessError

import java_peers
from arguments import existing_file, positive
from processes import CouldNotRunError, baseline_environment
from results import describe_machine
from served import tables, trials
from served.cases import BASELINE, CONTENDERS, CURRENT, ECHO, GATEWAYS, GROUPS, OPENSEARCH, Case
from served.contender import Contender
from served.dataset import Dataset
from served.echo import Echo
from served.gateway import Gateway
from served.opensearch import OpenSearch
from served.release import Release

log = logging.getLogger(__name__)

USUAL = ["peer", "scaling", "overhead"]


def parse_arguments() -> argparse.Namespace:
    listing = (f"  {group}: {_names(cases)}" for group, cases in GROUPS.items())
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="\n".join(["groups of cases:", *listing]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add, file = parser.add_argument, {"type": existing_file}
    add("corpus", help="JSON Lines in BEIR's or Anserini's layout", **file)
    add("queries", help="JSON Lines, or Anserini's .tsv(.gz) topics", **file)
    add("--work", type=Path, required=True, help="the folder for indexes and peers")
    add("--vectors", nargs=2, metavar=("CORPUS", "QUERIES"), help="for the vectors case", **file)
    add("--baseline", metavar="PYTHON", help="the interpreter of another release", **file)
    add("--cases", nargs="+", default=USUAL, help=f"names, globs or groups ({' '.join(USUAL)})")
    add("--contenders", nargs="+", choices=CONTENDERS, help="(default: all that there are)")
    add("--rounds", type=positive, default=7, help="turns that each contender takes (default: 7)")
    add("--milliseconds", type=positive, default=500, help="in a turn (default: 500)")
    add("--prepare", action="store_true", help="build and warm up for the cases, but time nothing")
    add("--hold", action="store_true", help="only keep OpenSearch up for other runs, until Ctrl-C")
    add("--opensearch-home", type=Path, help="OpenSearch without its security plugin")
    add("--java-home", type=Path, help="a JDK, 21 or later")
    arguments = parser.parse_args()
    for pattern in arguments.cases:
        if not _matching(pattern):
            parser.error(f"no case or group matches {pattern!r}")
    if BASELINE in (arguments.contenders or ()) and not arguments.baseline:
        parser.error("the baseline contender needs --baseline")
    arguments.contenders = arguments.contenders or CONTENDERS
    return arguments


def main() -> None:
    arguments = parse_arguments()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s", datefmt="%X")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers are stopped
    dataset = Dataset(arguments.corpus, arguments.queries, arguments.work)
    with ExitStack() as servers:
        if arguments.hold:
            log.info("holding %s", _opensearch(arguments, dataset, servers).describe())
            with suppress(KeyboardInterrupt):
                signal.pause()
        else:
            measure(arguments, dataset, servers)


def measure(arguments: argparse.Namespace, main: Dataset, servers: ExitStack) -> None:
    cases = dict(_runnable(arguments, main))
    contenders = list(_releases(arguments, servers))
    if OPENSEARCH in arguments.contenders and any(case.against == OPENSEARCH for case in cases):
        contenders.append(_opensearch(arguments, main, servers))
    if ECHO in arguments.contenders and any(case.admits(ECHO) for case in cases):
        contenders.append(Echo(servers))
    if not cases or not contenders:
        raise SystemExit("these cases and contenders leave nothing to run")
    about = "\n".join(f"- {contender.name}: {contender.describe()}" for contender in contenders)
    rounds, seconds = 0 if arguments.prepare else arguments.rounds, arguments.milliseconds / 1000
    outcomes = {}
    for case, dataset in cases.items():
        try:
            outcomes[case] = trials.run(case, contenders, dataset, rounds, seconds)
        except CouldNotRunError as error:
            log.error("case %s failed: %s; see %s", case.name, error, dataset.home / "logs")
    if rounds and any(outcomes.values()):
        method = f"{describe_machine()}. Medians of {rounds} turns of {seconds:g} s, and ranges."
        print(method, about, tables.ratios(outcomes), tables.figures(outcomes), sep="\n\n")
    if len(outcomes) < len(cases):
        raise SystemExit(f"failed: {_names([case for case in cases if case not in outcomes])}")


def _runnable(arguments: argparse.Namespace, main: Dataset) -> Iterator[tuple[Case, Dataset]]:
    vectors = Dataset(*arguments.vectors, arguments.work) if arguments.vectors else None
    for case in (case for pattern in arguments.cases for case in _matching(pattern)):
        dataset = vectors if case.load.is_vectors else main
        if not dataset:
            log.warning("skipping %s, which needs --vectors", case.name)
        elif not dataset.is_text and (case.load.text or case.against == OPENSEARCH):
            log.warning("skipping %s, which needs a corpus of text", case.name)
        elif case.load.filter and not dataset.condition:
            log.warning("skipping %s, which needs an integer field under `metadata`", case.name)
        else:
            yield case, dataset


def _releases(arguments: argparse.Namespace, servers: ExitStack) -> Iterator[Contender]:
    current = Release(CURRENT, Path(sys.executable), dict(os.environ), servers)
    if CURRENT in arguments.contenders:
        yield current
    yield from (Gateway(name, current) for name in GATEWAYS if name in arguments.contenders)
    if BASELINE in arguments.contenders and arguments.baseline:
        yield Release(BASELINE, arguments.baseline.absolute(), baseline_environment(), servers)


def _opensearch(arguments: argparse.Namespace, dataset: Dataset, servers: ExitStack) -> Contender:
    try:
        home = arguments.opensearch_home or java_peers.opensearch_home(arguments.work)
        jdk = arguments.java_home or java_peers.java_home(arguments.work)
    except (OSError, CalledProcessError) as error:
        hint = "pass --opensearch-home and --java-home, or leave it out of --contenders"
        raise SystemExit(f"could not install OpenSearch ({error}): {hint}") from error
    return OpenSearch(dataset, home.absolute(), jdk.absolute(), servers)


def _matching(pattern: str) -> list[Case]:
    every = (case for cases in GROUPS.values() for case in cases)
    return GROUPS.get(pattern) or [case for case in every if fnmatch(case.name, pattern)]


def _names(cases: list[Case]) -> str:
    return " ".join(case.name for case in cases)


if __name__ == "__main__":
    main()
