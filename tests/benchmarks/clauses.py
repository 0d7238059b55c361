"""Time all-words, phrase and excluding queries against Lucene, and what search fields cost.

    python tests/benchmarks/clauses.py corpus.jsonl queries.jsonl --work bench

The contenders are `asc`, with title and text as one field; `lucene`; and, on plain queries only,
`fields`, which is ASC with title and text as two fields, and `baseline`, another release of ASC.
Their indexes stay in the work folder. After a change to ASC's format, pass `--rebuild asc fields`.

ASC is timed through `Client.search`, from the raw string to the ids. Lucene is timed inside a warm
JVM, from a query that is already built to document numbers. It has the vector module, one segment
with positions, ASC's document order, k1 and b, English stemming, and no hit count or query cache.
In both engines a phrase includes its stop words, and the other forms leave them out.

The answers differ a little. Lucene splits some words differently, counts stop words in a document's
length, rounds that length, and ranks by a phrase's frequency where ASC ranks by its words.
Needs Linux and SciPy. Lucene and a JDK are installed as `compare.py` installs them.
"""

import argparse
import logging
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from arguments import existing_file, positive
from indexes import folder_bytes
from java_peers import lucene_environment
from matching import tables
from matching.contenders import Asc, Contender, Lucene
from matching.forms import FORMS, PLAIN, texts_for
from matching.rounds import race
from processes import ONE_THREAD, CouldNotRunError, baseline_environment
from records import fingerprint, read_records
from results import describe_machine

log = logging.getLogger(__name__)

CONTENDERS = ["asc", "lucene", "fields", "baseline"]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add, file = parser.add_argument, {"type": existing_file}
    add("corpus", help="JSON Lines of text, in BEIR's layout", **file)
    add("queries", help="JSON Lines, or Anserini's .tsv(.gz) topics", **file)
    add("--work", type=Path, required=True, help="the folder for indexes and Lucene")
    add("-k", type=positive, default=10, help="(default: 10)")
    add("--rounds", type=positive, default=21, help="turns that each contender takes (default: 21)")
    add("--forms", nargs="+", choices=FORMS, default=list(FORMS), help="of query (default: all)")
    add("--contenders", nargs="+", choices=CONTENDERS, help="(default: all that there are)")
    add("--baseline", metavar="PYTHON", help="the interpreter of another release", **file)
    add("--rebuild", nargs="+", choices=CONTENDERS, default=[], help="drop these indexes first")
    add("--prepare", action="store_true", help="build the indexes, but time nothing")
    add("--java-home", type=Path, help="a JDK, 21 or later, for Lucene (default: micromamba)")
    add("--lucene-jar", help="Lucene with its analysers (default: pip)", **file)
    arguments = parser.parse_args()
    if "baseline" in (arguments.contenders or ()) and not arguments.baseline:
        parser.error("the baseline contender needs --baseline")
    for path in (arguments.corpus, arguments.queries):
        if not isinstance(next(read_records(path), (None, None))[1], str):
            parser.error(f"{path} holds no text")
    arguments.contenders = arguments.contenders or CONTENDERS
    return arguments


def main() -> None:
    arguments = parse_arguments()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s", datefmt="%X")
    home = arguments.work.absolute() / fingerprint(arguments.corpus) / "clauses"
    for name in arguments.rebuild:
        shutil.rmtree(home / name, ignore_errors=True)
    contenders = [
        each for each in _contenders(arguments, home) if each.name in arguments.contenders
    ]
    try:
        # All are built before any is timed, since reading `index` builds it.
        about = [
            f"- {each.name}: {each.describe()}, {folder_bytes(each.index) / 1e6:.1f} MB"
            for each in contenders
        ]
        print(*about, sep="\n")
        if not arguments.prepare:
            measure(arguments, contenders)
    except CouldNotRunError as error:
        hint = f"See the logs in {home}. An index in an earlier format needs --rebuild."
        raise SystemExit(f"ASC failed: {error}\n{hint}") from error


def measure(arguments: argparse.Namespace, contenders: list[Contender]) -> None:
    queries, outcomes = [text for _, text in read_records(arguments.queries)], {}
    for form in arguments.forms:
        entrants = [each for each in contenders if form in each.forms]
        if entrants and (texts := texts_for(form, queries)):
            log.info("timing %d queries as %r", len(texts), form)
            outcomes[form] = race(entrants, form, texts, arguments.k, arguments.rounds)
    if not outcomes:
        raise SystemExit("these queries, forms and contenders leave nothing to run")
    method = (
        f"\n{describe_machine()}. k={arguments.k}. A query's time is its median over "
        f"{arguments.rounds} rounds; the mean and the median are over queries."
    )
    print(method, tables.times(outcomes), tables.agreement(outcomes, arguments.k), sep="\n\n")


def _contenders(arguments: argparse.Namespace, home: Path) -> Iterator[Contender]:
    corpus, checkout = arguments.corpus, (Path(sys.executable), os.environ | ONE_THREAD)
    yield (ours := Asc(home / "asc", corpus, FORMS, *checkout))
    if "lucene" in arguments.contenders:  # otherwise it need not be installed
        java = lucene_environment(arguments.work, arguments.java_home, arguments.lucene_jar)
        yield Lucene(home / "lucene", ours, os.environ | java)
    yield Asc(home / "fields", corpus, [PLAIN], *checkout, search_fields=["title", "text"])
    if arguments.baseline:
        release = arguments.baseline.absolute(), baseline_environment() | ONE_THREAD
        yield Asc(home / "baseline", corpus, [PLAIN], *release)


if __name__ == "__main__":
    main()
