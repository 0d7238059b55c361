"""The commands that change an index: add, delete, synonyms and compact."""

from pathlib import Path
from reprlib import repr as brief
from time import monotonic
from typing import TYPE_CHECKING, Any

import click

from asc_cli.index import sources_argument
from asc_cli.output import counted, printable
from asc_cli.shared import FILTER, SOURCE, encoding_option, given, grace_option, reading_options
from asc_cli.target import Target, writing_options

if TYPE_CHECKING:
    from asc_client import Client
    from asc_core import Commit, Writer

folder_argument = click.argument("folder", metavar="DIR|URL")
key_option = click.option(
    "--idempotency-key",
    "key",
    metavar="KEY",
    help="Change nothing if a write with this key was made.",
)
UNKNOWN_IDS_SHOWN = 20


@click.command()
@click.argument("target")
@sources_argument
@click.option("--delete", "ids", metavar="ID", multiple=True, help="First delete this document.")
@click.option("--delete-where", type=FILTER, help="First delete the documents that match.")
@reading_options
@key_option
@grace_option
@writing_options
def add(
    target: Target,
    sources: tuple[Path, ...],
    ids: tuple[str, ...],
    delete_where: dict[str, Any] | None,
    key: str | None,
    grace: float | None,
    **reading: Any,
) -> None:
    """Add documents to an index in one commit, replacing any that have the same ids.

    TARGET is a folder, a store's URL, or addresses among which is a writer's. SOURCES are files,
    folders or -, as for `asc index`.
    """
    start = monotonic()
    if target.names_daemons or key is not None:
        with _connected(target, grace) as client:
            options = {"delete_ids": ids, "delete_where": delete_where, **given(reading)}
            commit = client.add(sources, idempotency_key=key, **options)
    else:
        with _writer(target.place(), grace) as writer:
            writer.delete(ids)
            writer.delete(filter=delete_where)
            if not writer.add(sources, **given(reading)):
                raise click.ClickException("there is nothing to add, so nothing was changed")
            commit = writer.commit()
    _report(commit, start)


@click.command()
@click.argument("target")
@click.argument("ids", nargs=-1, metavar="[ID]...")
@click.option("--ids", "ids_file", type=SOURCE, help="A file of ids, one per line, or - for stdin.")
@click.option("--filter", "filter_", type=FILTER, help="Delete the documents that match.")
@encoding_option
@key_option
@grace_option
@writing_options
def delete(
    target: Target,
    ids: tuple[str, ...],
    ids_file: Path | None,
    filter_: dict[str, Any] | None,
    key: str | None,
    encoding: str | None,
    grace: float | None,
) -> None:
    """Delete documents from an index, in one commit.

    TARGET is a folder, a store's URL, or addresses among which is a writer's.
    """
    from asc_core.reading.options import ReadOptions
    from asc_core.reading.streams import opened, text_of

    if not (ids or ids_file or filter_ is not None):
        raise click.UsageError("give ids, --ids or --filter")
    if ids_file:
        encoding = ReadOptions(**given({"encoding": encoding})).encoding
        with opened(ids_file) as stream, text_of(stream, ids_file, encoding) as lines:
            ids += tuple(filter(None, map(str.strip, lines)))
    start = monotonic()
    if target.names_daemons or key is not None:
        with _connected(target, grace) as client:
            commit = client.delete(ids, filter=filter_, idempotency_key=key)
    else:
        with _writer(target.place(), grace) as writer:
            writer.delete(ids, filter=filter_)
            commit = writer.commit()
    _report(commit, start)


@click.command()
@folder_argument
@click.argument("file", required=False, type=SOURCE)
@click.option("--clear", is_flag=True, help="Remove them all.")
@encoding_option
@grace_option
def synonyms(
    folder: str, file: Path | None, clear: bool, encoding: str | None, grace: float | None
) -> None:
    """Replace an index's synonyms with those of FILE, in one commit. With no FILE, print them.

    FILE has Solr's format. The line "tv, television" lets each find the other, and
    "capex => capital expenditure" searches for the right side in place of the left.
    """
    from asc_core.storage.locate import place_at
    from asc_core.storage.synonyms import load_synonyms

    if file and clear:
        raise click.UsageError("give FILE or --clear, but not both")
    if not (file or clear):
        for rule in load_synonyms(place := place_at(folder), place.current().synonyms_file):
            click.echo(printable(str(rule)))
        return
    with _writer(folder, grace) as writer:
        rules = writer.set_synonyms(file or [], **given({"encoding": encoding}))
        if file and not rules:
            raise click.ClickException("the file has no synonyms; to remove them all, pass --clear")
        commit = writer.commit()
    click.echo(f"Generation {commit.generation} has {counted(rules, 'synonym rule')}.", err=True)


@click.command()
@folder_argument
@grace_option
def compact(folder: str, grace: float | None) -> None:
    """Recluster each shard as one part, without its deleted documents.

    Like any commit, it also stores an index of an earlier format in the current one.

    Deleted documents stay on disk until the previous generation is removed: at once with --grace 0,
    or else at the first add, delete or compact after the grace period.
    """
    from asc_core.storage.locate import place_at

    start = monotonic()
    with _writer(folder, grace) as writer:
        before = place_at(folder).current().generation
        writer.compact()
        commit = writer.commit()
    seconds = monotonic() - start
    done = f"Compacted in {seconds:.1f} s" if commit.generation > before else "Already compact"
    click.echo(f"{done}. {_outcome(commit)}", err=True)
    if place_at(folder).retired():
        click.echo(
            "Earlier generations hold any deleted text until their grace period ends. To remove "
            "them now, run this again with --grace 0.",
            err=True,
        )


def _writer(place: str, grace: float | None) -> "Writer":
    from asc_core import Writer

    return Writer(place, **given({"grace": grace}))


def _connected(target: Target, grace: float | None) -> "Client":
    if grace is not None:
        raise click.UsageError("--grace does not go with addresses or with --idempotency-key")
    return target.open(allow_partial=True, writes=True)  # a write does not need the daemons


def _report(commit: "Commit", start: float) -> None:
    if unknown := commit.unknown_ids:
        shown = ", ".join(map(brief, unknown[:UNKNOWN_IDS_SHOWN]))
        hidden = len(unknown) - UNKNOWN_IDS_SHOWN
        more = f", and {hidden:,} more" if hidden > 0 else ""
        click.echo(printable(f"Not in the index: {shown}{more}."), err=True)
    click.echo(
        f"Added {commit.added:,}, replaced {commit.replaced:,} and deleted {commit.deleted:,} in "
        f"{monotonic() - start:.1f} s. {_outcome(commit)}",
        err=True,
    )


def _outcome(commit: "Commit") -> str:
    return f"Generation {commit.generation} has {counted(commit.documents, 'document')}."
