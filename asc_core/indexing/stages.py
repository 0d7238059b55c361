"""A build's three stages. They share only a work folder, so each can run on another machine.

The second stage runs once per shard, in any order or in parallel. An interrupted stage can be run
again. Files that pass between stages are checksummed, because they may cross machines.
"""

import re
from collections.abc import Callable
from contextlib import closing
from hashlib import file_digest
from pathlib import Path
from typing import TypeVar

import msgspec
import xxhash

from asc_contract.errors import InputError, StorageError
from asc_contract.schema import SearchField
from asc_core.encoder import Encoder
from asc_core.filtering.catalogue import Catalogue
from asc_core.indexing.frequencies import count_frequencies, vocabulary_path, write_vocabulary
from asc_core.indexing.part import PartBuilder
from asc_core.indexing.partition import Spool, partition
from asc_core.indexing.preparing import NO_WORDS, Preparer, synonyms_for
from asc_core.indexing.recipe import Recipe
from asc_core.reading.corpus import Corpus, read_corpus
from asc_core.reading.options import Conventions
from asc_core.reading.roots import RootEntry
from asc_core.reading.synonyms import Rule
from asc_core.schema import Schema
from asc_core.storage.container import FORMAT_VERSION, check_version
from asc_core.storage.folder import Folder
from asc_core.storage.locking import FileLock
from asc_core.storage.manifest import Manifest, PartEntry, ShardEntry, shard_stem
from asc_core.storage.part import StoredPart
from asc_core.storage.publishing import check_is_no_url, write_durably
from asc_core.storage.synonyms import write_synonyms

T = TypeVar("T")

PLAN = "plan.json"
FIRST_STAGE_FILE = re.compile(r"plan\.(json|json\.partial|lock)|shard\d+\.spool|lost\+found")


class BuildPlan(msgspec.Struct, frozen=True):
    """What the first stage leaves for the others."""

    version: int
    schema: Schema
    pruned_postings: int
    documents: list[int]  # by shard
    spool_digests: list[str]
    roots: list[RootEntry]
    synonyms: list[Rule] = []

    @staticmethod
    def read(work: Path) -> "BuildPlan":
        plan = _read(work / PLAN, BuildPlan, f"no corpus has been partitioned into {work}")
        # Stages of two releases could leave files of two formats in one index.
        check_version(work / PLAN, plan.version, oldest=FORMAT_VERSION)
        return plan


class _Built(msgspec.Struct, frozen=True):
    """What the second stage leaves for the third."""

    part: PartEntry
    vocabulary_digest: str | None
    fields: list[bytes]  # for the catalogue


def partition_corpus(source: Corpus, work: Path, recipe: Recipe, progress: bool) -> BuildPlan:
    """The first stage: reads the corpus, once, into a spool for each shard."""
    _check_unused(work)
    with _lock(work, "plan"):
        for path in (work / PLAN, *work.glob("shard*.spool")):
            path.unlink(missing_ok=True)
        plan = _partition(source, work, recipe, progress)
        write_durably(work / PLAN, [msgspec.json.encode(plan)])
    return plan


def _partition(source: Corpus, work: Path, recipe: Recipe, progress: bool) -> BuildPlan:
    draft, encoder = _draft(recipe)
    synonyms = synonyms_for(draft, recipe.synonyms, recipe.encoding)
    preparer = Preparer(draft, encoder, is_new=True)
    conventions = Conventions.of(recipe)
    with closing(read_corpus(source, recipe, progress, conventions)) as records:
        spools = partition(preparer.prepare(records), int(recipe.shards), work)
    schema = recipe.settled(draft, preparer.fields.found())
    if synonyms and not schema.analysis:
        raise InputError(NO_WORDS)
    return BuildPlan(
        FORMAT_VERSION,
        schema,
        preparer.pruned_postings,
        [spool.count for spool in spools],
        [_digest(spool.path) for spool in spools],
        conventions.file_ids.roots,
        synonyms,
    )


def plan_empty_index(work: Path, recipe: Recipe, fields: tuple[SearchField, ...]) -> BuildPlan:
    """In place of the first stage, for an index that starts with these fields and no documents."""
    schema = recipe.settled(_draft(recipe)[0], fields)
    synonyms = synonyms_for(schema, recipe.synonyms, recipe.encoding)
    spools = [Spool.of(work, shard) for shard in range(recipe.shards)]
    for spool in spools:
        spool.flush()
    digests = [_digest(spool.path) for spool in spools]
    return BuildPlan(FORMAT_VERSION, schema, 0, [0] * len(spools), digests, [], synonyms)


def _draft(recipe: Recipe) -> tuple[Schema, Encoder | None]:
    """Loads the recipe's models, as a schema records their fingerprints."""
    encoder = Encoder(recipe.encoder, "document") if recipe.encoder else None
    query_encoder = recipe.query_encoder or recipe.encoder
    draft = recipe.draft(
        encoder.model if encoder else None,
        Encoder(query_encoder, "query").model if query_encoder else None,
    )
    return draft, encoder


def build_shard(
    work: Path, plan: BuildPlan, shard: int, advance: Callable[[float], object]
) -> None:
    """The second stage: builds one shard. Calls `advance` with its progress, in documents."""
    if not 0 <= shard < len(plan.documents):
        raise InputError(f"{work} has shards 0 to {len(plan.documents) - 1}, not {shard}")
    spool, done = Spool.of(work, shard, plan.documents[shard]), _built_path(work, shard)
    with _lock(work, stem := shard_stem(shard)):
        if not done.exists():
            _verify(spool.path, plan.spool_digests[shard])
            entry = PartBuilder(plan.schema, work, stem, advance).build(spool.read())
            write_durably(done, [msgspec.json.encode(_describe(work, plan.schema, entry, stem))])
        spool.path.unlink(missing_ok=True)


def _describe(work: Path, schema: Schema, entry: PartEntry, stem: str) -> _Built:
    part, digest = StoredPart(Folder(work), entry, schema), None
    if schema.bm25:
        write_vocabulary(work, stem, part)
        digest = _digest(vocabulary_path(work, stem))
    fields = part.attributes.fields() if part.attributes else ()
    return _Built(entry, digest, list(fields))


def assemble(work: Path, plan: BuildPlan) -> Manifest:
    """The third stage: writes the collection's statistics, and returns the manifest of `work`."""
    shards = range(len(plan.documents))
    stems = list(map(shard_stem, shards))
    built = [_read(_built_path(work, n), _Built, f"shard {n} has not been built") for n in shards]
    with _lock(work, "plan"):
        for stem, each in zip(stems, built, strict=True):
            if each.vocabulary_digest:
                _verify(vocabulary_path(work, stem), each.vocabulary_digest)
        frequencies = count_frequencies(work, stems) if plan.schema.bm25 else [None] * len(stems)
        entries = [
            ShardEntry([each.part], each.part.documents, each.part.tokens, None, file)
            for each, file in zip(built, frequencies, strict=True)
        ]
        catalogue = Catalogue([], plan.schema)
        catalogue.add(field for each in built for field in each.fields)
        catalogue_files = catalogue.write(work)
        synonyms = write_synonyms(work, plan.synonyms)
    return Manifest.of(
        plan.schema, entries, catalogue_files, synonyms, plan.pruned_postings, plan.roots
    )


def _check_unused(work: Path) -> None:
    """Refuses a work folder that holds anything but the files of an earlier first stage."""
    check_is_no_url(work)
    work.mkdir(parents=True, exist_ok=True)
    for path in work.iterdir():
        if not FIRST_STAGE_FILE.fullmatch(path.name):
            raise StorageError(f"{work} holds {path.name!r}; a build needs a new or empty folder")


def _lock(work: Path, name: str) -> FileLock:
    """Keeps two processes off one step, as when a pod overlaps the pod that replaces it."""
    return FileLock(work / f"{name}.lock")


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return file_digest(file, xxhash.xxh3_64).hexdigest()


def _verify(path: Path, digest: str) -> None:
    if _digest(path) != digest:
        raise StorageError(f"{path} is damaged; start the build again in a new folder")


def _built_path(work: Path, shard: int) -> Path:
    return work / f"{shard_stem(shard)}.json"


def _read(path: Path, kind: type[T], if_missing: str) -> T:
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except FileNotFoundError:
        raise StorageError(if_missing) from None
    except msgspec.DecodeError as error:
        raise StorageError(f"{path} is damaged: {error}") from error
