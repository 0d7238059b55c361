"""The folders from which the ids of text files are paths, and which ids came from each."""

import os
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote

import msgspec
import xxhash
from msgspec.structs import replace

# Every commit writes the whole record into its manifest, so these keep it to some 100 kB.
ROOTS_KEPT = 256
IDS_KEPT, IDS_KEPT_A_ROOT = 10_000, 1000
DIGEST_LENGTH = 8


class RootEntry(msgspec.Struct, frozen=True):
    """A root as a manifest holds it. Its paths are percent-encoded, as they need not be UTF-8."""

    folder: str  # absolute, with its links as they are
    named: str  # how the user wrote that folder
    is_loose: bool
    ids: str  # the digests of ids that came from it, run together
    has_other_ids: bool


class Root(NamedTuple):
    folder: Path  # where it is now: a link may have come to lead to a newer copy
    prefix: Path  # what its ids start with
    is_loose: bool  # whether files were named one by one from here, so that it takes in no others


class Roots:
    """An index's record of its roots, which changes as files are named.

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
        """`has_other_ids` says that documents already in the index may have come from it."""
        if (root := self._root(folder, named, is_loose)) not in self._entries:
            paths = _encoded(absolute(folder)), _encoded(named)
            self._enter(RootEntry(*paths, is_loose, "", has_other_ids))
        return root

    def source_of(self, id_: str) -> Root | None:
        """The root that the id came from, if that is recorded."""
        return self._by_digest.get(_digest(id_))

    def has_other_ids(self, root: Root) -> bool:
        """Whether ids may have come from it that `source_of` does not know."""
        return root not in self._entries or self._entries[root].has_other_ids

    def note_source(self, id_: str, root: Root, is_contested: bool) -> None:
        """An id that two files could have is recorded even for a root that has used its share."""
        self._entries[root] = self._entries.pop(root)
        if earlier := self._by_digest.pop(digest := _digest(id_), None):
            self._id_counts[earlier] -= 1
        has_share = is_contested or earlier == root or self._id_counts[root] < IDS_KEPT_A_ROOT
        if has_share and len(self._by_digest) < IDS_KEPT:
            self._by_digest[digest] = root
            self._id_counts[root] += 1
        else:
            self._entries[root] = replace(self._entries[root], has_other_ids=True)

    def entries(self) -> list[RootEntry]:
        """If there are too many, folders that are gone are dropped, and then the least recent."""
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
        elif self.has_other_ids(root):  # a link has come to lead to another root's folder
            entry = replace(entry, has_other_ids=True)
        self._entries[root] = entry
        return root


def absolute(path: Path) -> Path:
    """Without "..", and with its links as they are."""
    start = start_of(path)
    return start.resolve() / path.relative_to(start)


def start_of(path: Path) -> Path:
    """Up to its last "..", or else "/" or "."."""
    ends = [n + 1 for n, part in enumerate(path.parts) if part in ("..", path.anchor)]
    return Path(*path.parts[: max(ends, default=0)])


def _digest(id_: str) -> str:
    return xxhash.xxh32_hexdigest(id_.encode(errors="surrogateescape"))


def _encoded(path: Path) -> str:
    return quote(os.fsencode(path))


def _decoded(text: str) -> Path:
    return Path(unquote(text, errors="surrogateescape"))
