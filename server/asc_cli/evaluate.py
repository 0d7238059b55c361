import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from asc_cli import shared
from asc_cli.output import columns, printable
from asc_cli.query_file import QueryFile, query_file_options
from asc_cli.target import Target, target_options

if TYPE_CHECKING:
    from asc_client.evaluation.measures import Judge


@click.command("eval")
@click.argument("target")
@query_file_options(required=True)
@click.option("--qrels", required=True, type=shared.SOURCE, help="TREC or BEIR judgments.")
@click.option(
    "-m",
    "--measure",
    "--measures",
    "measures",
    multiple=True,
    metavar="NAMES",
    help="ir_measures names, as in 'AP P(rel=2)@5'.  [default: MRR@10 nDCG@10 R@100 R@1000]",
)
@click.option("-k", type=click.IntRange(1), help="Hits per query.  [default: the deepest cutoff]")
@shared.method_options
@shared.keep_self_option
@click.option("--format", "form", type=click.Choice(["table", "json"]), default="table")
@target_options
def evaluate(
    target: Target,
    query_file: QueryFile,
    qrels: Path,
    measures: tuple[str, ...],
    k: int | None,
    keep_self: bool,
    form: str,
    **options: Any,
) -> None:
    """Measure the relevance and the latency of searches of TARGET.

    Each judged query is searched once for its ranking, and once more to time it.
    """
    import numpy as np

    from asc_client import Result
    from asc_client.evaluation.timing import race
    from asc_core.progress import progress_bar
    from asc_core.reading.qrels import read_qrels

    with shared.needing("ir_measures"):
        from asc_client.evaluation.measures import FULL_DEPTH, Judge, split_names

    judgments = read_qrels(qrels, query_file.encoding)
    judge = Judge(
        judgments, split_names(" ".join(measures)) or _defaults(k or FULL_DEPTH), keep_self
    )
    k = judge.depth(k)
    with target.open() as client:
        queries = shared.judged(query_file.read(client.topology.kind), judgments)
        query_file.check(client, queries, options["boosts"])
        search: Callable[..., Result] = partial(client.search, **options)

        def ids(query_id: str, hits: int) -> list[str]:
            bar.update(hits == k)
            return search(queries[query_id], k=hits).ids

        with progress_bar("searching", True, total=2 * len(queries), delay=1) as bar:
            rankings = judge.rankings(queries, k, ids)
            (seconds,) = race([partial(search, k=k)], list(queries.values()), 1, bar.update)
    _warn(judge, rankings, judgments)
    values = judge.overall(by_query := judge.by_query(rankings))
    p50, p99 = np.percentile(seconds, (50, 99))
    latency = {"mean": 1e3 * seconds.mean(), "p50": 1e3 * p50, "p99": 1e3 * p99}
    if form == "json":
        report = {"queries": len(queries), "k": k, "measures": values, "latency_ms": latency}
        click.echo(json.dumps(report | {"options": options, "by_query": by_query}))
        return
    rows = [("queries", f"{len(queries)}"), ("k", f"{k}")]
    rows += [(printable(name), f"{value:.4f}") for name, value in values.items()]
    rows += [(f"latency {name}", f"{time:.3f} ms") for name, time in latency.items()]
    click.echo(columns(rows))


def _defaults(k: int) -> list[str]:
    return [f"MRR@{min(k, 10)}", f"nDCG@{min(k, 10)}", f"R@{min(k, 100)}", f"R@{k}"]


def _warn(judge: "Judge", rankings: dict[str, list[str]], qrels: dict[str, dict[str, int]]) -> None:
    if count := len(judge.retrieved_self):
        click.echo(
            f"As in BEIR, a query does not retrieve the document with its own id: {count:,} "
            "dropped. --keep-self keeps them.",
            err=True,
        )
    if not any(qrels[query].keys() & ids for query, ids in rankings.items()):
        click.echo("No hit has a judgment. Are the judgments for this corpus?", err=True)
