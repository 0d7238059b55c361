"""Time collapsing, counts, facets, snippets and offsets, against Tantivy and by interface.

    python tests/benchmarks/pages.py corpus.jsonl queries.jsonl --work bench \\
        --collapse article --facet initial

The table `tantivy` times both engines embedded, at k=10. The table `interfaces` times ASC alone;
its AsyncClient and its batches call one daemon. Within a table, all the cases take turns.
"everything" combines the other chosen cases, each with its first field or offset.

ASC is timed through `Client.search`, from the raw string to the ids, count, facet or snippets.
Tantivy is timed through its Python binding, from a query that is already built to document numbers.
It has one thread, one segment without positions, ASC's document order and stop words, and the same
stemming algorithm. It splits some words differently, so a third table compares the answers.

- A facet lists every value. Tantivy's is a terms aggregation on a fast field of strings. The
  binding cannot rank and aggregate in one call, so that is timed both alone and after the top 10.
  ASC's time always includes the top 10.
- Snippets are at most 200 characters long. Both times include reading the stored text, which for
  Tantivy begins with the title.

Indexes stay in the work folder, and ASC's are rebuilt when its format changes. Needs Linux and
SciPy. Tantivy is installed as `compare.py` installs it.
"""

import argparse
import logging
import os
import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from arguments import existing_file, positive
from matching.forms import PLAIN, texts_for
from matching.rounds import Outcome, take_turns
from paging import peer, tables
from paging.cases import KINDS, K, chosen_cases
from paging.interfaces import INTERFACES, Interface
from processes import HERE, ONE_THREAD, CouldNotRunError, Worker, install_peers
from results import describe_machine
from served.dataset import Dataset
from served.load import Load
from served.release import Release

TABLES = ["tantivy", "interfaces"]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add, file = parser.add_argument, {"type": existing_file}
    fields = {"nargs": "+", "required": True, "metavar": "FIELD"}
    add("corpus", help="JSON Lines of text with metadata, in BEIR's layout", **file)
    add("queries", help="JSON Lines, or Anserini's .tsv(.gz) topics", **file)
    add("--work", type=Path, required=True, help="the folder for indexes and peers")
    add("--collapse", help="metadata fields to collapse on, a row each", **fields)
    add("--facet", help="metadata fields to count by, a row each", **fields)
    add("--cases", nargs="+", choices=KINDS, default=KINDS, help="(default: all)")
    add("--tables", nargs="+", choices=TABLES, default=TABLES, help="(default: both)")
    add("--interfaces", nargs="+", choices=INTERFACES, default=INTERFACES, help="(default: all)")
    add("--sample", type=positive, help="use only this many of the queries, drawn with a seed")
    add("--rounds", type=positive, default=7, help="turns that each case takes (default: 7)")
    add("--prepare", action="store_true", help="build the indexes, but time nothing")
    add("--peers-python", help="an interpreter that has Tantivy (default: install one)", **file)
    return parser.parse_args()


class Run:
    """One run's queries, cases and processes."""

    def __init__(self, arguments: argparse.Namespace, processes: ExitStack) -> None:
        self.arguments, self.processes = arguments, processes
        self.dataset = Dataset(arguments.corpus, arguments.queries, arguments.work)
        if not self.dataset.is_text:
            raise SystemExit(f"{arguments.corpus} holds no text")
        self.home = self.dataset.home / "pages"
        self.texts = texts_for(PLAIN, self.dataset.queries)[: arguments.sample]
        self.cases = chosen_cases(arguments.cases, arguments.collapse, arguments.facet)
        self.release = Release("asc", Path(sys.executable), dict(os.environ), processes)

    def against_tantivy(self) -> str:
        ours, theirs = self._asc(INTERFACES["embedded"]), self._tantivy()
        if self.arguments.prepare:
            return ""
        rows, turns = [], []
        for case in self.cases:
            field = peer.column_of(case.options["facets"][0]) if case.kind == "facet" else None
            calls = [(case.title, ours, [case.options])]
            for call, title in peer.CALLS.get(case.kind, {}).items():
                calls.append((title, theirs, [call, field]))
            outcomes = []
            for title, worker, what in calls:
                outcomes.append(Outcome(title, worker.call("answer", *what, self.texts)))
                turns.append((outcomes[-1], partial(worker.call, "time", *what, self.texts)))
            rows.append(tables.Row(case, outcomes[0], outcomes[1:]))
        take_turns(turns, self.arguments.rounds)
        about = f"Embedded, against {theirs.call('describe')}:"
        return "\n\n".join([about, tables.against_tantivy(rows), tables.agreement(rows)])

    def by_interface(self) -> str:
        interfaces = [INTERFACES[name] for name in self.arguments.interfaces]
        workers = {interface.title: self._asc(interface) for interface in interfaces}
        if self.arguments.prepare:
            return ""
        outcomes = {title: [Outcome(title, []) for _ in self.cases] for title in workers}
        turns = [
            (outcome, partial(worker.call, "time", case.options, self.texts))
            for title, worker in workers.items()
            for case, outcome in zip(self.cases, outcomes[title], strict=True)
        ]
        take_turns(turns, self.arguments.rounds)
        return tables.by_interface(self.cases, outcomes, len(self.texts))

    def _address(self, interface: Interface) -> str:
        load = Load(is_embedded=interface.is_embedded, shards=interface.shards)
        return self.release.target(self.dataset, load).address

    def _asc(self, interface: Interface) -> Worker:
        worker = self._start(Path(sys.executable), "asc_worker")
        worker.call("open", interface, self._address(interface))
        return worker

    def _tantivy(self) -> Worker:
        python = self.arguments.peers_python or install_peers(self.arguments.work / "peers")
        worker = self._start(python.absolute(), "tantivy_worker")
        ours = Path(self._address(INTERFACES["embedded"]))
        peer.open_index(
            worker, self.home / "tantivy", self.dataset.corpus, ours, self.arguments.facet
        )
        return worker

    def _start(self, python: Path, module: str) -> Worker:
        path = os.pathsep.join(filter(None, [str(HERE), os.environ.get("PYTHONPATH")]))
        environment = os.environ | ONE_THREAD | {"PYTHONPATH": path}
        command = [python, "-P", "-m", f"paging.{module}"]
        return self.processes.enter_context(
            Worker(command, environment, self.home / f"{module}.log")
        )


def main() -> None:
    arguments = parse_arguments()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s", datefmt="%X")
    with ExitStack() as processes:
        run = Run(arguments, processes)
        print(
            f"{run.release.describe()}. {describe_machine()}. {len(run.texts):,} queries, k={K}. "
            f"A call's time is its median over {arguments.rounds} rounds; the figures are means "
            "over the queries, unless they are called medians."
        )
        measures = {"tantivy": run.against_tantivy, "interfaces": run.by_interface}
        try:
            for name in arguments.tables:
                print("", measures[name](), sep="\n", flush=True)
        except CouldNotRunError as error:
            raise SystemExit(f"An engine failed: {error}\nSee the logs in {run.home}.") from error


if __name__ == "__main__":
    main()
