from pathlib import Path
from typing import Any

import click

from asc_cli.shared import given, grace_option

overwrite_option = click.option("--overwrite", is_flag=True, help="Replace an existing index.")


@click.command()
@click.argument("folder", type=Path, metavar="DIR")
@click.argument("target", metavar="URL")
@overwrite_option
@grace_option
def push(folder: Path, target: str, **options: Any) -> None:
    """Copy an index to an object store or another folder, as its next generation.

    URL is s3://bucket/path, gs://bucket/path, az://container/path or a folder. Credentials come
    from the store's usual environment variables. Only files that URL lacks are sent.
    """
    from asc_core.storage import transfer

    manifest = transfer.push(folder, target, **given(options))
    click.echo(f"Pushed generation {manifest.generation_id}.", err=True)


@click.command()
@click.argument("source", metavar="URL")
@click.argument("folder", type=Path, metavar="DIR")
@click.option("--shard", type=int, help="Only this shard, counting from 0.")
@overwrite_option
@grace_option
def pull(source: str, folder: Path, shard: int | None, **options: Any) -> None:
    """Fetch an index, or one shard of it, from where `asc push` put it.

    Every file is verified, and DIR changes in one step or not at all.
    """
    from asc_core.storage import transfer

    manifest = transfer.pull(source, folder, shard, **given(options))
    what = "generation" if shard is None else f"shard {shard} of generation"
    click.echo(f"Pulled {what} {manifest.generation_id}.", err=True)
