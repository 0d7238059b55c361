from pathlib import Path
from typing import Any

import click

from asc_cli.index import list_metadata, recipe_options, sources_argument
from asc_cli.output import counted
from asc_cli.shared import given
from asc_cli.transfer import overwrite_option

work_option = click.option(
    "--work", required=True, type=Path, metavar="DIR", help="The folder that the stages share."
)


@click.group()
def stage() -> None:
    """Run the stages of `asc index` separately, to build the shards on many machines.

    Run `partition` once, then `shard` for each shard, and then `publish`.
    """


@stage.command()
@sources_argument
@work_option
@recipe_options
def partition(sources: tuple[Path, ...], work: Path, **options: Any) -> None:
    """Check the corpus, and split its documents among the shards."""
    from asc_core.indexing.recipe import Recipe
    from asc_core.indexing.stages import partition_corpus

    documents = partition_corpus(sources, work, Recipe(**given(options)), True).documents
    dealt = counted(sum(documents), "document")
    click.echo(f"Dealt {dealt} to shards 0 to {len(documents) - 1}.", err=True)


@stage.command()
@work_option
@click.option("--shard", "number", required=True, type=int, help="The shard, counting from 0.")
def shard(work: Path, number: int) -> None:
    """Build one shard."""
    from asc_core.indexing.stages import BuildPlan, build_shard
    from asc_core.progress import SHARE_DONE, progress_bar

    plan = BuildPlan.read(work)
    total = sum(plan.documents[number : number + 1])
    with progress_bar("indexing", True, total=total, bar_format=SHARE_DONE) as bar:
        build_shard(work, plan, number, bar.update)
    click.echo(f"Shard {number} is built, with {counted(total, 'document')}.", err=True)


@stage.command()
@work_option
@click.option("--out", required=True, metavar="DIR|URL", help="A folder or a store's URL.")
@overwrite_option
def publish(work: Path, out: str, overwrite: bool) -> None:
    """Add the collection's statistics to the shards, and publish the index."""
    from asc_core.indexing.stages import BuildPlan, assemble
    from asc_core.storage.locate import local_folder
    from asc_core.storage.transfer import push

    if (folder := local_folder(out)) and folder.resolve().is_relative_to(work.resolve()):
        raise click.UsageError("--out must lie outside --work, which is for deleting afterwards")
    manifest = push(work, out, overwrite, manifest=assemble(work, BuildPlan.read(work)))
    click.echo(f"Published generation {manifest.generation_id}. The work folder can go.", err=True)
    list_metadata(work, manifest)
