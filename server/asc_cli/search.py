import json
import os
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from asc_cli import runs, shared
from asc_cli.clauses import Clauses
from asc_cli.query_file import QueryFile, query_file_options
from asc_cli.result_formatter import ResultFormatter, snippet_length_in_table
from asc_cli.target import Target, target_options

if TYPE_CHECKING:
    from asc_client import Result
    from asc_contract.query import QueryLike

Show = Callable[[str | None, "Result"], str]

# Hits to hold in memory at a time, however long the query file is.
HITS_AT_ONCE = {"table": 1000, "trec": 1_000_000, "jsonl": 100_000}
TABLE_FACET_SIZE = 20
NOT_IN_TREC = ("explain", "count", "facets", "highlight")


@click.command()
@click.argument("target")
@click.argument("query", required=False)
@click.option(
    "-k",
    "--k",
    "--top-k",
    "k",
    type=click.IntRange(1),
    default=10,
    show_default=True,
    help="Hits per query.",
)
@click.option("--offset", type=click.IntRange(0), default=0, help="Hits to leave out first.")
@click.option("--generation", type=int, help="The commit to search.  [default: the latest]")
@click.option("--vector", metavar="JSON", help="A vector to score as well as the text of QUERY.")
@shared.method_options
@click.option(
    "--fields", metavar="NAMES", help="Any of title,text,metadata. A table shows a snippet of each."
)
@click.option("--collapse", metavar="FIELD", help="Keep the best hit of each value of this field.")
@click.option("--count", is_flag=True, help="Count all the documents that match.")
@click.option(
    "--facet",
    "--facets",
    "facets",
    metavar="FIELD",
    multiple=True,
    help="Count them by this field's values.",
)
@click.option(
    "--facet-size",
    type=click.IntRange(1),
    help=f"Values to list.  [default: all; in a table, {TABLE_FACET_SIZE}]",
)
@click.option("--highlight", is_flag=True, help="Add each hit's snippet, which a table always has.")
@click.option(
    "--snippet-length",
    type=click.IntRange(1),
    help="Its most characters.  [default: 200; in a table, what fits]",
)
@click.option(
    "--format", "form", type=click.Choice(HITS_AT_ONCE), default="table", show_default=True
)
@click.option("--explain", is_flag=True, help="Show each term's score and the work skipped.")
@click.option("--allow-partial", is_flag=True, help="Answer without the shards that are down.")
@query_file_options(required=False)
@target_options
def search(
    target: Target,
    query: str | None,
    vector: str | None,
    query_file: QueryFile | None,
    clauses: Clauses,
    fields: str | None,
    form: str,
    **options: Any,
) -> None:
    """Search TARGET, an index's folder or URL, or daemons as host:port,host:port.

    QUERY is text or, for an index of vectors, also a JSON object such as '{"rate": 2.1}'.
    """
    from asc_core.progress import progress_bar

    if (query is None) == (query_file is None):
        raise click.UsageError("give either QUERY or --queries")
    if vector and query_file:
        raise click.UsageError("--vector goes with QUERY; a file's queries bring their own")
    if query and os.path.isfile(query):  # noqa: PTH113 (Path.is_file raises on long text)
        click.echo(
            "QUERY is searched as it stands. For a file of queries, use --queries.", err=True
        )
    if form == "trec" and (fields or any(map(options.get, NOT_IN_TREC))):
        raise click.UsageError(
            "a TREC run has no room for --fields, --explain, --count, --facet or --highlight; "
            "use jsonl"
        )
    if options["snippet_length"] is None:
        del options["snippet_length"]
    options["fields"] = fields.replace(",", " ").split() if fields else ()
    with target.open(options["allow_partial"]) as client:
        index, kind = client.topology, client.topology.kind
        show: Show = (
            partial(runs.trec, options["offset"]) if form == "trec" else partial(runs.jsonl, index)
        )
        if form == "table":
            is_brief = fields is None and index.stores_fields
            size = options["facet_size"] or TABLE_FACET_SIZE
            show = ResultFormatter(index, options["explain"], is_brief, options["offset"], size)
            options["facet_size"] = size + 1  # which shows whether there are more
            options["fields"] = ("title", "text") if is_brief else options["fields"]
            options["highlight"] |= bool({"title", "text"}.intersection(options["fields"]))
            options.setdefault("snippet_length", snippet_length_in_table())
        if query_file is None:
            result = client.search(clauses.added_to(_parse(query or "", vector, kind)), **options)
            click.echo(show(None, result), nl=False)
            return
        queries = query_file.read(kind)
        ids, step = list(queries), max(1, min(1000, HITS_AT_ONCE[form] // options["k"]))
        with progress_bar("searching", True, total=len(ids), unit=" queries", delay=1) as bar:
            for start in range(0, len(ids), step):
                batch = ids[start : start + step]
                with query_file.naming_the_query(batch):
                    results = client.search_batch([queries[id_] for id_ in batch], **options)
                click.echo("".join(map(show, batch, results)), nl=False)
                bar.update(len(batch))


def _parse(query: str, vector: str | None, kind: str) -> "QueryLike":
    from asc_client import Query

    if vector is not None:
        return Query(query, _json("--vector", vector))
    return query if kind == "text" or not query.lstrip().startswith("{") else _json("QUERY", query)


def _json(name: str, text: str) -> dict[str, float]:
    try:
        vector: dict[str, float] = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise click.UsageError(f"{name} is not a JSON object: {error}") from error
    return vector
