"""What `asc info` shows of daemons."""

import click

from asc_cli.output import columns, counted, printable, total_size
from asc_cli.rebuilding import as_flags
from asc_cli.target import Target
from asc_client import IndexSchema, Topology
from asc_contract.schema import Description, ShardSize
from asc_core.filtering.catalogue import fields_summary

SIZE_HEADINGS = ("documents", "deleted", "parts", "postings", "size")


def describe_daemons(target: Target) -> None:
    """It describes what is there even if a shard is missing, and then fails."""
    with target.open(allow_partial=True) as client:
        topology, daemons = client.topology, client.daemons
        schema = client.schema(generation=topology.generation)
    rows: list[tuple[str, ...]] = [("shard", "daemon", "generations", *SIZE_HEADINGS, "kernels")]
    for address, daemon in sorted(daemons.items(), key=lambda pair: (pair[1].shard, pair[0])):
        rows.append(_row(address, daemon))
    click.echo(f"{columns(_summary(topology, schema))}\n\n{columns(rows)}")
    if missing := sorted(set(range(topology.shards)) - {each.shard for each in daemons.values()}):
        shards = ", ".join(f"shard {shard}" for shard in missing)
        raise click.ClickException(f"none of these daemons serves {shards}")


def size_cells(size: ShardSize) -> tuple[str, ...]:
    counts = size.documents, size.deleted, size.parts, size.postings
    return *(f"{count:,}" for count in counts), total_size([size.file_bytes])


def _row(address: str, daemon: Description) -> tuple[str, ...]:
    held = " ".join(str(each.generation) for each in daemon.generations)
    return str(daemon.shard), address, held, *size_cells(daemon.size), printable(daemon.simd_path)


def _summary(topology: Topology, schema: IndexSchema) -> list[tuple[str, str]]:
    model, types = topology.query_model, schema.metadata_fields
    readers = [str(topology.analysis or ""), model.name if model else ""]
    options = dict(schema.build_options)
    if isinstance(options.get("stop_words"), list):
        options["stop_words"] = "FILE"
    rows = [
        ("index", topology.index_id),
        ("lineage", topology.lineage or "none yet"),
        ("generation", topology.generation_id),
        ("kind", topology.kind),
        ("search fields", ", ".join(f"{f.name} ({f.kind})" for f in schema.search_fields)),
        ("text", "; ".join(filter(None, readers)) or "not taken"),
        ("synonyms", "yes" if schema.has_synonyms else "none"),
        ("documents", f"{topology.documents:,}, in {counted(topology.shards, 'shard')}"),
        ("pruning", f"kept {topology.pruning}" if topology.pruning else "none"),
        ("positions", "yes" if topology.has_positions else "none"),
        ("stored fields", "yes" if topology.stores_fields else "none"),
        ("metadata", fields_summary(types, len(types), schema.unindexed_fields)),
        ("built with", as_flags(options) or "the defaults"),
    ]
    return [(name, printable(value)) for name, value in rows]
