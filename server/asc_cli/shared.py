"""Arguments that several subcommands take."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from asc_contract.query import QueryLike
    from asc_core.reading.qrels import Qrels

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
SOURCE = click.Path(exists=True, allow_dash=True, path_type=Path)


class _FilterType(click.ParamType):  # type: ignore[type-arg]  # generic only in later versions
    name = "json"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            filter_ = json.loads(value, object_pairs_hook=_without_repeats)
        except json.JSONDecodeError as error:
            self.fail(f"""{error}. Write JSON in single quotes: '{{"year": {{"$gte": 2020}}}}'""")
        except (ValueError, RecursionError) as error:
            self.fail(str(error))
        if not isinstance(filter_, dict):
            self.fail("""it must be a JSON object, such as '{"year": 2020}'""")
        return filter_


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if any(not name for name, _ in pairs):
        raise ValueError("a name is empty, as when the shell takes $gte for a variable")
    if len(named := dict(pairs)) < len(pairs):
        raise ValueError("a name comes twice in one object, where $and would keep both")
    return named


FILTER = _FilterType()


def _boosts(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, float]:
    boosts: dict[str, float] = {}
    for each in given:
        name, _equals, boost = each.rpartition("=")
        try:
            if not name or name in boosts:
                raise ValueError
            boosts[name] = float(boost)
        except ValueError:
            raise click.BadParameter(f"{each!r}: name each field once, as in title=2.5") from None
    return boosts


def together(*options: Decorator) -> Decorator:
    def add_all(command: Callable[..., Any]) -> Callable[..., Any]:
        for option in reversed(options):
            command = option(command)
        return command

    return add_all


def given(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that were set, so that the library's defaults apply to the rest."""
    return {name: value for name, value in options.items() if value not in (None, ())}


encoding_option = click.option("--encoding", help="The text encoding of files.  [default: utf-8]")
name_options = together(
    click.option(
        "--id-field", metavar="NAME", help="[default: id, _id, docid, docno; for queries, qid]"
    ),
    click.option(
        "--text-field",
        metavar="NAME",
        multiple=True,
        help="Repeat it to join several.  [default: text, contents, content; for queries, query]",
    ),
    click.option("--vector-field", metavar="NAME", help="'' ignores vectors.  [default: vector]"),
)
title_option = click.option("--title-field", metavar="NAME", help="[default: title]")
field_options = together(
    name_options,
    click.option("--columns", metavar="NAMES", help="Column names if there is no header: id,text."),
    click.option("--quoting/--no-quoting", default=None, help="Whether cells can be in quotes."),
)
# Options for reading a corpus. Their names match the fields of `ReadOptions`.
reading_options = together(
    click.option(
        "--format",
        metavar="NAME",
        help="json, csv, tsv, parquet, ciff, csr or text.  [default: detected for each file]",
    ),
    encoding_option,
    field_options,
    click.option(
        "--id-root",
        type=click.Path(exists=True, file_okay=False),
        help="The ids of .txt and .md files are their paths relative to this folder.",
    ),
    title_option,
    click.option("--keep-strings", is_flag=True, help="Keep new metadata columns as strings."),
    click.option("--ciff", metavar="frequencies|impacts", help="What a CIFF file holds."),
)
grace_option = click.option(
    "--grace",
    type=click.FloatRange(0),
    metavar="SECONDS",
    help="How long to keep a replaced generation's files.  [default: 300]",
)
keep_self_option = click.option(
    "--keep-self", is_flag=True, help="Let a query retrieve the document that has its id."
)
boost_option = click.option(
    "--boost",
    "boosts",
    multiple=True,
    metavar="FIELD=N",
    callback=_boosts,
    help="Multiplies a search field's score. 0 leaves it out.  [default: 1]",
)
# Options for searching. Their names match the keywords of `Client.search`.
method_options = together(
    click.option(
        "--algorithm",
        default="asc",
        metavar="NAME",
        help="asc (the default), anytime, maxscore, wand, bmw, vbmw, saat, daat or taat.",
    ),
    click.option("--filter", type=FILTER, help="""Such as '{"year": {"$gte": 2020}}'."""),
    boost_option,
    click.option("--synonyms/--no-synonyms", default=True, help="Apply the index's synonyms."),
    click.option("--mu", default=1.0, help="Below 1: faster, and scores are at least mu * exact."),
    click.option("--eta", default=1.0, help="From mu to 1. Below 1, more segments are skipped."),
    click.option("--time-budget", type=float, help="Seconds per shard (asc, anytime)."),
    click.option("--cluster-budget", type=int, help="Clusters per shard (asc, anytime)."),
    click.option("--postings-budget", type=int, help="Postings per shard (saat)."),
    click.option(
        "--fanout",
        metavar="quota|chain|broadcast",
        help="How shards are asked.  [default: chosen by k and TARGET]",
    ),
)


def judged(queries: Mapping[str, "QueryLike"], qrels: "Qrels") -> dict[str, "QueryLike"]:
    """Returns the queries that have judgments, and reports how many are left out."""
    kept = {id_: query for id_, query in queries.items() if id_ in qrels}
    if not kept:
        raise click.ClickException(
            f"no query has judgments: the queries' ids are like {next(iter(queries))!r}, and the "
            f"judgments' like {next(iter(qrels))!r}"
        )
    if unjudged := len(queries) - len(kept):
        click.echo(f"Left out, for want of judgments: {unjudged:,} of the queries.", err=True)
    if missing := len(qrels) - len(kept):
        click.echo(f"Left out, as the query file lacks them: {missing:,} judged ids.", err=True)
    return kept


@contextmanager
def needing(packages: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise click.ClickException(f"this needs {error.name}: pip install {packages}") from error
