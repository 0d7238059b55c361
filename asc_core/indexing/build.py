import os
from pathlib import Path
from typing import Any

from asc_core.indexing.recipe import Recipe
from asc_core.indexing.stages import assemble, build_shard, partition_corpus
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
    grace, earlier = checked_grace(grace), Folder(Path(out)).replaceable()
    # Daemons could not follow a rebuild to another shard count.
    recipe = Recipe.of({"shards": len(earlier.shards) if earlier else 1, **options})
    with staging(Path(out), overwrite) as stage, stage.explaining_failures():
        plan = partition_corpus(source, stage.path, recipe, progress)
        total = sum(plan.documents)
        with progress_bar("indexing", progress, total=total, bar_format=SHARE_DONE) as bar:
            for shard in range(recipe.shards):
                build_shard(stage.path, plan, shard, bar.update)
            manifest = assemble(stage.path, plan)
        if stage.base and stage.base.synonyms_file and recipe.synonyms is None:
            log.warning("The earlier index had synonyms, and this one has none: see --synonyms.")
        manifest = manifest.after(stage.base, stage.folder.identity())
        stage.publish(manifest, grace)
    return manifest
