from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any

import click

from asc_cli.output import (
    counted,
    printable,
    search_fields_summary,
    static_pruning_summary,
    total_size,
)
from asc_cli.shared import (
    FILE,
    SOURCE,
    given,
    grace_option,
    name_options,
    reading_options,
    title_option,
    together,
)

if TYPE_CHECKING:
    from asc_core import Manifest

_index_options = together(
    click.option("--shards", type=int, help="Shard count.  [default: 1, or the old index's]"),
    click.option("--k1", type=float, help="BM25's term-frequency saturation.  [default: 1.5]"),
    click.option("--b", type=float, help="BM25's length normalisation.  [default: 0.75]"),
    click.option(
        "--search-field",
        "search_fields",
        metavar="NAME",
        multiple=True,
        help="Repeat it for each field to score: title, text, vector or one of the metadata.  "
        "[default: title and text as one, or the vector]",
    ),
    click.option(
        "--compress/--no-compress",
        default=True,
        help="Store postings compressed, where that saves a third.  [default: compress]",
    ),
    click.option(
        "--positions/--no-positions",
        default=True,
        help="Keep where words are, for phrases.  [default: keep]",
    ),
    click.option("--synonyms", type=FILE, help="A file of synonyms in Solr's format."),
    click.option(
        "--tokeniser",
        "--tokenizer",
        metavar="words|lucene|spaces",
        help="spaces is for text that is already tokenised.  [default: words]",
    ),
    click.option(
        "--stemmer", metavar="NAME", help="A Snowball language, porter or none.  [default: english]"
    ),
    click.option(
        "--stop-words",
        metavar="english|none|FILE",
        help="[default: english with an English stemmer, or else none]",
    ),
    click.option(
        "--encoder", metavar="MODEL", help="A learned sparse model, by hub name or folder."
    ),
    click.option("--query-encoder", metavar="MODEL", help="A separate model for queries."),
    click.option(
        "--store-fields/--no-store-fields",
        default=True,
        help="Keep titles, texts and metadata, to return with hits.  [default: keep]",
    ),
    click.option(
        "--unindexed-field",
        "unindexed_fields",
        metavar="NAME",
        multiple=True,
        help="Repeat it for each metadata field to keep but never filter on; '*' is all of them.",
    ),
    click.option("--cluster-size", type=int, help="Documents per cluster.  [default: 128]"),
    click.option("--segments", type=int, help="Segments per cluster.  [default: cluster size / 8]"),
    click.option("--clustering", metavar="bisection|kmeans", help="[default: bisection]"),
    click.option("--segmentation", metavar="similar|random", help="[default: similar]"),
    click.option("--seed", type=int, help="Random seed for clustering.  [default: 0]"),
    click.option("--min-weight", type=float, help="Static pruning: drop terms below this weight."),
    click.option("--top-terms", type=int, help="Static pruning: the most terms kept per vector."),
    click.option("--mass", type=float, help="Static pruning: the share of total weight to keep."),
)
recipe_options = together(reading_options, _index_options)
overwrite_option = click.option(
    "--overwrite", is_flag=True, help="Replace the index in DIR, as a new generation."
)
sources_argument = click.argument("sources", nargs=-1, required=True, type=SOURCE)


@click.command()
@sources_argument
@click.option("--out", required=True, type=Path, metavar="DIR", help="The folder to write.")
@overwrite_option
@recipe_options
@grace_option
def index(sources: tuple[Path, ...], out: Path, **options: Any) -> None:
    """Build an index from files, folders, or - for standard input.

    Files may be JSON, CSV, TSV, Parquet, CIFF, .csr, or .txt and .md documents, and compressed with
    gzip or zstd. Each record has an id and a text, scored with BM25, or a vector of term weights,
    scored by dot product. Its other fields are its metadata.
    """
    from asc_core import build

    start = monotonic()
    manifest = build(sources, out, **given(options))
    click.echo(
        f"Indexed {counted(manifest.documents, f'{manifest.schema.kind} document')} into {out} "
        f"in {monotonic() - start:.1f} s ({total_size(file.size for file in manifest.files)}).",
        err=True,
    )
    if not manifest.postings:
        advice = "" if manifest.schema.bm25 else " To index their texts, pass --vector-field ''."
        click.echo(f"None of them has a term, so no search will find any.{advice}", err=True)
    if manifest.schema.search_fields:
        click.echo(f"Search fields: {search_fields_summary(manifest)}.", err=True)
    if manifest.schema.pruning:
        click.echo(f"Pruning {static_pruning_summary(manifest)}.", err=True)
    list_metadata(out, manifest)


def _field_kinds(_: click.Context, __: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    kinds = {name: kind for name, _equals, kind in (pair.rpartition("=") for pair in pairs)}
    if "" in kinds or len(kinds) < len(pairs):
        raise click.BadParameter("name each field once, as in expansion=vector")
    return kinds


@click.command()
@click.argument("out", type=Path, metavar="DIR")
@overwrite_option
@_index_options
@click.option(
    "--field-kind",
    "field_kinds",
    metavar="NAME=text|vector",
    multiple=True,
    callback=_field_kinds,
    help="What a search field of the metadata holds.  [default: text]",
)
@name_options
@title_option
@click.option("--encoding", help="The text encoding of the synonyms.  [default: utf-8]")
@grace_option
def create(out: Path, **options: Any) -> None:
    """Make an empty index, for `asc add` or a client to fill.

    It is an index of text. For an index of vectors, pass --search-field vector, --vector-field or
    --encoder. For both, pass --search-field text --search-field vector. The kinds of its fields
    cannot change later.
    """
    import asc_core

    manifest = asc_core.create(out, **given(options))
    shards = counted(len(manifest.shards), "shard")
    click.echo(
        f"Created an empty {manifest.schema.kind} index of {shards} in {out}. "
        f"Search fields: {search_fields_summary(manifest)}.",
        err=True,
    )


def list_metadata(folder: Path, manifest: "Manifest") -> None:
    """Prints each field's type, so that a wrong guess shows now and not at the first filter."""
    from asc_core.filtering.catalogue import read_catalogue
    from asc_core.storage.folder import Folder

    click.echo(f"Metadata: {printable(str(read_catalogue(Folder(folder), manifest)))}.", err=True)
