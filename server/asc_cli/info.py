import click

from asc_cli.output import (
    columns,
    counted,
    printable,
    search_fields_summary,
    static_pruning_summary,
    total_size,
)
from asc_cli.target import Target, connection_options


@click.command()
@click.argument("target", default="", metavar="[DIR|URL|HOST:PORT,...]")
@connection_options
def info(target: Target) -> None:
    """Describe an index or its daemons, and the kernels that search it."""
    from asc_cli.daemon_info import SIZE_HEADINGS, describe_daemons, size_cells
    from asc_core import simd_path, simd_paths
    from asc_core.filtering.catalogue import read_catalogue
    from asc_core.storage.container import FORMAT_VERSION
    from asc_core.storage.locate import place_at
    from asc_core.storage.shard import shard_size
    from asc_core.storage.synonyms import load_synonyms

    if target.names_daemons:
        describe_daemons(target)
        return
    kernels = ("kernels", f"{simd_path()} (this CPU runs {', '.join(simd_paths())})")
    if not target.target:
        click.echo(columns([kernels]))
        return
    manifest = (place := place_at(target.place())).current()
    schema, layout = manifest.schema, manifest.schema.layout
    parts = manifest.parts
    scoring = [f"BM25, k1 {schema.bm25.k1:g}, b {schema.bm25.b:g}"] if schema.bm25 else []
    scoring += ["dot product"] * (schema.kind != "text")
    models = {model.name: None for model in (schema.document_model, schema.query_model) if model}
    readers = [str(schema.analysis or ""), printable(" and ".join(models))]
    positions = [part.positions_file.size for part in parts if part.positions_file]
    synonyms = len(load_synonyms(place, manifest.synonyms_file))
    stored = [part.fields_file.size for part in parts if part.fields_file]
    upgrade = f"; its next commit or `asc compact` makes it format {FORMAT_VERSION}"
    version = f"format {manifest.version}{upgrade if manifest.version < FORMAT_VERSION else ''}"
    summary = [
        ("index", f"{manifest.index_id} ({version})"),
        ("lineage", manifest.origin.lineage or "none yet"),
        ("generation", manifest.generation_id),
        ("kind", f"{schema.kind}: {' plus '.join(scoring)}"),
        ("search fields", search_fields_summary(manifest)),
        ("text", "; ".join(filter(None, readers)) or "not taken"),
        ("synonyms", counted(synonyms, "rule") if synonyms else "none"),
        ("documents", f"{manifest.documents:,}"),
        ("postings", f"{manifest.postings:,}"),
        ("pruning", static_pruning_summary(manifest)),
        (
            "clusters",
            f"{layout.cluster_size} documents, by {layout.clustering}, seed {layout.seed}",
        ),
        ("segments", f"{layout.segments} a cluster, {layout.segmentation}"),
        ("size", total_size(file.size for file in manifest.files)),
        ("positions", f"{total_size(positions)} of that" if positions else "none"),
        ("stored fields", f"{total_size(stored)} of that" if stored else "none"),
        ("metadata", printable(str(read_catalogue(place, manifest)))),
        kernels,
    ]
    shards: list[tuple[str, ...]] = [("shard", *SIZE_HEADINGS)]
    for number, shard in enumerate(manifest.shards):
        shards.append((f"{number:,}", *size_cells(shard_size(shard))))
    click.echo(f"{columns(summary)}\n\n{columns(shards)}")
