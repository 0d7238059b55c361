"""Builds and updates ASC indexes, and searches one shard of one."""

from asc_contract.commit import Commit
from asc_contract.errors import (
    CoreError,
    CorruptIndexError,
    IndexVersionError,
    InputError,
    InvalidQueryError,
    StorageError,
)
from asc_contract.filter import Filter
from asc_contract.options import ALGORITHMS, Options
from asc_core.indexing.build import build, create
from asc_core.search.follower import Follower, open_shard
from asc_core.search.shard import Shard, Shards
from asc_core.simd.dispatch import simd_path, simd_paths
from asc_core.storage.manifest import Manifest
from asc_core.updating.change import Change
from asc_core.updating.committer import Committer
from asc_core.updating.intake import Intake, usual_documents
from asc_core.updating.writer import Writer

QueryError = InvalidQueryError  # as the docs of `build` and `Writer` call it

__all__ = [
    "ALGORITHMS",
    "Change",
    "Commit",
    "Committer",
    "CoreError",
    "CorruptIndexError",
    "Filter",
    "Follower",
    "IndexVersionError",
    "InputError",
    "Intake",
    "Manifest",
    "Options",
    "QueryError",
    "Shard",
    "Shards",
    "StorageError",
    "Writer",
    "build",
    "create",
    "open_shard",
    "simd_path",
    "simd_paths",
    "usual_documents",
]
