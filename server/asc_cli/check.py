import click

from asc_cli.output import counted, printable


@click.command()
@click.argument("where", metavar="DIR|URL")
@click.option("--shard", type=int, help="Only this shard, counting from 0.")
def check(where: str, shard: int | None) -> None:
    """Verify an index's checksums, and every stored bound against the postings that it covers."""
    from asc_core import CorruptIndexError
    from asc_core.storage.check import check_shard
    from asc_core.storage.locate import place_at

    place = place_at(where)
    manifest, damaged = place.current(), 0
    shards = range(len(manifest.shards)) if shard is None else [shard]
    for number in shards:
        try:
            check_shard(place, manifest, number)
            documents = counted(manifest.shard(number).documents, "document")
            click.echo(f"shard {number}: ok, {documents}")
        except CorruptIndexError as error:
            click.echo(f"shard {number}: {printable(str(error))}")
            damaged += 1
    if damaged:
        raise click.ClickException(f"shards damaged or missing: {damaged} of {len(shards)}")
