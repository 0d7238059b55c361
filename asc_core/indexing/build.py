import os
from collections.abc import Callable, Mapping
from pathlib import Path
from secrets import token_hex
from typing import Any

from msgspec.structs import replace

from asc_core.indexing.declaring import declared_fields, refuse_file_options
from asc_core.indexing.recipe import Recipe
from asc_core.indexing.stages import (
    BuildPlan,
    assemble,
    build_shard,
    partition_corpus,
    plan_empty_index,
)
from asc_core.progress import SHARE_DONE, progress_bar
from asc_core.reading.corpus import Corpus
from asc_core.reading.source import log
from asc_core.storage.folder import Folder
from asc_core.storage.manifest import Manifest
from asc_core.storage.place import GRACE_SECONDS, checked_grace
from asc_core.storage.publishing import staging


def build(
    source: Corpus,
    out: str | os.PathLike[str],
    *,
    overwrite: bool = False,
    grace: float = GRACE_SECONDS,
    progress: bool = True,
    **options: Any,
) -> Manifest:
    """Indexes a corpus into the folder `out`, and returns what was built.

    `source` is a file, a folder, a table or a sparse matrix, or an iterable of files or of mappings
    with an "id" and a "text" (scored with BM25) or a "vector" (scored by dot product). The options
    are those of `asc index`, such as `shards=4` or `search_fields=["title", "text", "vector"]`;
    `Recipe` lists them. Raises InputError for a bad record or option, and StorageError for a folder
    that may not be replaced or has no room. Any earlier index then stays whole. With `overwrite`,
    the new index is the folder's next generation, and the one before stays for `grace` seconds.
    """

    def first_stage(work: Path, recipe: Recipe) -> BuildPlan:
        return partition_corpus(source, work, recipe, progress)

    return _run_stages(first_stage, Path(out), options, overwrite, grace, progress)


def create(
    out: str | os.PathLike[str],
    *,
    field_kinds: Mapping[str, str] | None = None,
    overwrite: bool = False,
    grace: float = GRACE_SECONDS,
    **options: Any,
) -> Manifest:
    """Makes an index with no documents in the folder `out`, to be filled by adding them.

    It is an index of text, unless an option speaks of vectors: `search_fields="vector"`,
    `vector_field`, an encoder or static pruning. A search field of the metadata holds text, unless
    `field_kinds` maps its name to "vector". The other options and the errors are those of `build`,
    less the options that say how to read a file.
    """
    refuse_file_options(options)

    def first_stage(work: Path, recipe: Recipe) -> BuildPlan:
        return plan_empty_index(work, recipe, declared_fields(recipe, field_kinds or {}))

    return _run_stages(first_stage, Path(out), options, overwrite, grace, progress=False)


def _run_stages(
    first_stage: Callable[[Path, Recipe], BuildPlan],
    out: Path,
    options: Mapping[str, Any],
    overwrite: bool,
    grace: float,
    progress: bool,
) -> Manifest:
    grace, earlier = checked_grace(grace), Folder(out).replaceable()
    # Daemons could not follow a rebuild to another shard count.
    recipe = Recipe.of({"shards": len(earlier.shards) if earlier else 1, **options})
    with staging(out, overwrite) as stage, stage.explaining_failures():
        plan = first_stage(stage.path, recipe)
        total = sum(plan.documents)
        with progress_bar("indexing", progress, total=total, bar_format=SHARE_DONE) as bar:
            for shard in range(recipe.shards):
                build_shard(stage.path, plan, shard, bar.update)
            manifest = assemble(stage.path, plan)
        if stage.base and stage.base.synonyms_file and recipe.synonyms is None:
            log.warning("The earlier index had synonyms, and this one has none: see --synonyms.")
        if not total:
            # An index's id is a digest of its first content, which empty indexes would all share.
            manifest = replace(manifest, index_id=token_hex(8))
        manifest = manifest.after(stage.base, stage.folder.identity())
        stage.publish(manifest, grace)
    return manifest
