import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from asc_cli.output import FORMATS

if TYPE_CHECKING:
    from asc_client import Client, Query

# Hits to hold in memory at a time, however long the query file is.
HITS_AT_ONCE = 1_000_000


@click.command()
@click.argument("target")
@click.argument("query", required=False)
@click.option(
    "--queries",
    "queries_file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="JSON Lines of queries, with the fields of a corpus.",
)
@click.option("-k", type=click.IntRange(1), default=10, show_default=True, help="Hits a query.")
@click.option("--mu", default=1.0, help="Below 1: faster, and scores are at least mu times exact.")
@click.option("--eta", default=1.0, help="From mu to 1. Below 1, single segments are skipped too.")
@click.option("--algorithm", default="asc", show_default=True, metavar="asc|daat")
@click.option("--fanout", metavar="quota|chain", help="How shards are asked.  [default: by case]")
@click.option("--fields", metavar="NAMES", help="Stored fields to show: title,text,metadata.")
@click.option("--format", "form", type=click.Choice(FORMATS), default="table", show_default=True)
@click.option("--timeout", default=30.0, show_default=True, help="Seconds for a daemon to answer.")
def search(
    target: str,
    query: str | None,
    queries_file: Path | None,
    fields: str | None,
    form: str,
    timeout: float,
    **options: Any,
) -> None:
    """Search TARGET, an index folder or daemons as host:port,host:port.

    QUERY is text or, for an index of vectors, a JSON object such as '{"rate": 2.1}'.
    """
    from asc_client import InvalidQueryError
    from asc_core.progress import progress_bar
    from asc_core.reading.queries import read_queries

    if (query is None) == (queries_file is None):
        raise click.UsageError("give either QUERY or --queries")
    options["fields"] = fields.replace(",", " ").split() if fields else ()
    with open_target(target, timeout) as client:
        kind = client.topology.kind
        if queries_file is None:
            result = client.search(_parse(query or "", kind), **options)
            click.echo(FORMATS[form](None, result), nl=False)
            return
        queries = read_queries(queries_file, kind)
        ids, step = list(queries), max(1, min(1000, HITS_AT_ONCE // options["k"]))
        with progress_bar("searching", True, total=len(ids), unit=" queries", delay=1) as bar:
            for start in range(0, len(ids), step):
                batch = ids[start : start + step]
                try:
                    results = client.search_batch([queries[id_] for id_ in batch], **options)
                except InvalidQueryError as error:
                    id_ = batch[error.query_index or 0]
                    raise InvalidQueryError(f"{queries_file}: id {id_!r}: {error.cause}") from None
                click.echo("".join(map(FORMATS[form], batch, results)), nl=False)
                bar.update(len(batch))


def open_target(target: str, timeout: float) -> "Client":
    from asc_client import Client

    if ":" in target and not Path(target).exists():
        return Client.connect(target, timeout=timeout)
    return Client.open(target, timeout=timeout)


def _parse(query: str, kind: str) -> "Query":
    if kind == "text" or not query.lstrip().startswith("{"):
        return query
    try:
        vector: dict[str, float] = json.loads(query)
    except (ValueError, RecursionError) as error:
        raise click.UsageError(f"QUERY is not a JSON object: {error}") from error
    return vector
