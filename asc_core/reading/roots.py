"""Records the roots, the folders that text files' ids are relative to, and each root's ids."""

import os
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote

import msgspec
import xxhash
from msgspec.structs import replace

# Every commit writes all roots into its manifest. These limits keep them to about 100 kB.
ROOTS_KEPT = 256
IDS_KEPT, IDS_KEPT_PER_ROOT = 10_000, 1000
DIGEST_LENGTH = 8


class RootEntry(msgspec.Struct, frozen=True):
    """A root as the manifest stores it. Paths are percent-encoded, as they need not be UTF-8."""

    folder: str  # absolute, with symbolic links unresolved
    named: str  # how the user wrote that folder
    is_loose: bool
    ids: str  # the concatenated digests of the ids that came from this root
    has_other_ids: bool


class Root(NamedTuple):
    folder: Path  # resolved afresh, because a symbolic link may now point at a newer copy
    prefix: Path  # what this root's ids start with
    is_loose: bool  # its files were named one by one, so it claims no other file under it


class Roots:
    """An index's roots, updated as files are given ids.

    With `keeps_whole_path`, every id starts with its root as the user wrote it.
    """

    def __init__(self, entries: list[RootEntry], keeps_whole_path: bool) -> None:
        self.real_path, self._keeps_whole_path = cache(Path.resolve), keeps_whole_path
        self._entries: dict[Root, RootEntry] = {}  # the most recently used is last
        self._in_folder: dict[Path, list[Root]] = defaultdict(list)
        self._by_digest: dict[str, Root] = {}
        for entry in entries:
            root = self._enter(entry)
            starts = range(0, len(entry.ids), DIGEST_LENGTH)
            self._by_digest.update((entry.ids[at : at + DIGEST_LENGTH], root) for at in starts)
        self._id_counts = Counter(self._by_digest.values())
        self.earlier = list(self._entries)

    def in_folder(self, real_folder: Path) -> list[Root]:
        return self._in_folder.get(real_folder, [])

    def add(self, folder: Path, named: Path, is_loose: bool, has_other_ids: bool) -> Root:
        """`has_other_ids` means that documents already indexed may have come from this root."""
        if (root := self._root(folder, named, is_loose)) not in self._entries:
            paths = _encoded(absolute(folder)), _encoded(named)
            self._enter(RootEntry(*paths, is_loose, "", has_other_ids))
        return root

    def source_of(self, id_: str) -> Root | None:
        """The root that the id came from, if that is recorded."""
        return self._by_digest.get(_digest(id_))

    def has_other_ids(self, root: Root) -> bool:
        """Whether the root may have ids that are not recorded, which `source_of` would miss."""
        return root not in self._entries or self._entries[root].has_other_ids

    def note_source(self, id_: str, root: Root, is_contested: bool) -> None:
        """Records an id's root. An id that two files could have may exceed the per-root limit."""
        self._entries[root] = self._entries.pop(root)
        if earlier := self._by_digest.pop(digest := _digest(id_), None):
            self._id_counts[earlier] -= 1
        has_room = is_contested or earlier == root or self._id_counts[root] < IDS_KEPT_PER_ROOT
        if has_room and len(self._by_digest) < IDS_KEPT:
            self._by_digest[digest] = root
            self._id_counts[root] += 1
        else:
            self._entries[root] = replace(self._entries[root], has_other_ids=True)

    def entries(self) -> list[RootEntry]:
        """Past ROOTS_KEPT, drops the roots whose folders are gone, then the least recently used."""
        kept, digests = list(self._entries), defaultdict(list)
        if len(kept) > ROOTS_KEPT:
            kept = sorted(kept, key=lambda root: os.access(root.folder, os.F_OK))[-ROOTS_KEPT:]
        for digest, root in sorted(self._by_digest.items()):
            digests[root].append(digest)
        return [replace(self._entries[root], ids="".join(digests[root])) for root in kept]

    def _root(self, folder: Path, named: Path, is_loose: bool) -> Root:
        prefix = named if is_loose or self._keeps_whole_path else Path()
        return Root(self.real_path(folder), prefix, is_loose)

    def _enter(self, entry: RootEntry) -> Root:
        root = self._root(_decoded(entry.folder), _decoded(entry.named), entry.is_loose)
        if root not in self._entries:
            self._in_folder[root.folder].append(root)
        elif self.has_other_ids(root):  # a symbolic link now points at another root's folder
            entry = replace(entry, has_other_ids=True)
        self._entries[root] = entry
        return root


def united_roots(current: list[RootEntry], newer: list[RootEntry]) -> list[RootEntry]:
    """Keeps the roots that another caller has added since `newer` was read from the index."""
    named = {(each.folder, each.named, each.is_loose) for each in newer}
    others = [each for each in current if (each.folder, each.named, each.is_loose) not in named]
    return [*others, *newer][-ROOTS_KEPT:]


def absolute(path: Path) -> Path:
    """Makes a path absolute and free of "..", leaving the symbolic links after that unresolved."""
    start = start_of(path)
    return start.resolve() / path.relative_to(start)


def start_of(path: Path) -> Path:
    """The path up to its last "..". With none, "/" for an absolute path and "." for a relative."""
    ends = [n + 1 for n, part in enumerate(path.parts) if part in ("..", path.anchor)]
    return Path(*path.parts[: max(ends, default=0)])


def _digest(id_: str) -> str:
    return xxhash.xxh32_hexdigest(id_.encode(errors="surrogateescape"))


def _encoded(path: Path) -> str:
    return quote(os.fsencode(path))


def _decoded(text: str) -> Path:
    return Path(unquote(text, errors="surrogateescape"))
