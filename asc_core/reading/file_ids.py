"""Gives ids to text files. A file keeps its id, whichever path the user later reaches it by.

An id is the file's path relative to a folder, its root. The index records its roots, so a file that
is added again gets the same id: its root is looked for among the folders above it.
"""

import os
from collections import Counter, defaultdict
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from asc_contract.errors import InputError
from asc_contract.writes import Contents
from asc_core.caching import cached_property
from asc_core.reading.roots import Root, RootEntry, Roots, absolute, start_of
from asc_core.reading.streams import COMPRESSED_SUFFIXES, suffix_of

DOCUMENT_SUFFIXES = (".md", ".markdown", ".txt")


class FileName(NamedTuple):
    """A file's id and path under one root."""

    id: str
    path: str  # stored in the document's metadata
    root: Root


class _Orphans(NamedTuple):
    """Sampled ids of one root whose files are no longer found under any recorded root."""

    ids: list[tuple[str, str]]  # split at their last slash
    out_of: int  # how many of the root's ids were sampled


class FileIds:
    """Gives ids to the files of one build, or of one call that adds to an index.

    With `keeps_whole_path`, an id keeps the file's suffix and starts with the root as typed.
    """

    def __init__(
        self,
        roots: list[RootEntry],
        indexed: Contents | None,
        keeps_whole_path: bool,
        id_root: str | os.PathLike[str] | None,
    ) -> None:
        self._recorded, self._indexed, self._keeps_whole_path = roots, indexed, keeps_whole_path
        self._id_root = None if id_root is None else Path(id_root)
        self._ancestors, self._inferred = cache(self._find_ancestors), cache(self._infer)
        self._listing, self._files_in = cache(self._list), cache(self._find_files)
        self._likely_roots: list[Root] = []  # folders that match some orphaned ids
        self._has_named = False

    @property
    def roots(self) -> list[RootEntry]:
        return self._roots.entries() if self._has_named else self._recorded

    def name(self, file: Path, folder: Path | None) -> FileName:
        """`folder` is the source folder that held the file, or None if the user named the file."""
        if self._id_root:
            under_id_root = self._under(self._id_root, self._id_root, file)
            name = self._indexed_name(file, self._candidates(file)) or under_id_root
        else:
            name = self._by_recorded_root(file) or self._by_new_root(file, folder)
        conflicts = self._conflicts(file, name.id)
        if conflicts and not self._id_root:
            raise InputError(
                f"{file} and {conflicts[0]} both have the id {name.id!r}, and the index may hold "
                "the second. To keep both, pass --id-root (id_root=) with a folder further up; to "
                "replace the document, pass --id-root with the folder that gives this id"
            )
        self._roots.note_source(name.id, name.root, is_contested=bool(conflicts))
        self._has_named = True
        return name

    @cached_property
    def _roots(self) -> Roots:
        """Built lazily, because most commits have no text files."""
        return Roots(self._recorded, self._keeps_whole_path)

    def _name(self, root: Root, within: Path) -> FileName:
        whole = root.prefix / within
        id_ = whole if self._keeps_whole_path else _without_suffix(whole)
        return FileName(id_.as_posix(), (whole if root.is_loose else within).as_posix(), root)

    def _find_ancestors(self, folder: Path) -> list[tuple[Path, Path]]:
        """The real path of the folder and of each ancestor, with the subpath from there to it."""
        return [
            (self._roots.real_path(above), path.relative_to(above))
            for path in dict.fromkeys((absolute(folder), self._roots.real_path(folder)))
            for above in (path, *path.parents)
        ]

    def _candidates(self, file: Path) -> list[FileName]:
        """The file's name under each root that contains it, the nearest root first."""
        return [
            self._name(root, subpath / file.name)
            for above, subpath in self._ancestors(file.parent)
            for root in self._roots.in_folder(above)
        ]

    def _indexed_name(self, file: Path, candidates: list[FileName]) -> FileName | None:
        """The name under which the index holds this file, if it does."""
        held = (c for c in candidates if self._is_indexed(c) and not self._conflicts(file, c.id))
        return max(held, key=lambda c: self._roots.source_of(c.id) == c.root, default=None)

    def _by_recorded_root(self, file: Path) -> FileName | None:
        candidates = self._candidates(file)
        nearest = next((name for name in candidates if not name.root.is_loose), None)
        if nearest and len(candidates) == 1:  # the usual case, which needs no index lookup
            return nearest
        return self._indexed_name(file, candidates) or nearest

    def _by_new_root(self, file: Path, folder: Path | None) -> FileName:
        if inferred := self._inferred(folder or file.parent):
            return self._under(inferred, Path(), file)
        base = folder or start_of(file)
        root = self._roots.add(base, base, folder is None, bool(self._orphans))
        return self._name(root, file.relative_to(base))

    def _under(self, folder: Path, named: Path, file: Path) -> FileName:
        for above, subpath in self._ancestors(file.parent):
            if above == self._roots.real_path(folder):
                root = self._roots.add(folder, named, False, bool(self._orphans))
                return self._name(root, subpath / file.name)
        raise InputError(f"{file} is not within {folder}, which --id-root names")

    def _infer(self, folder: Path) -> Path | None:
        """Guesses the root of files that have moved, or whose root was never recorded.

        The guess is the folder, or the ancestor, that has files for most of one root's orphaned
        ids. Fewer matches may be chance, so they only stop other files from taking those ids.
        """
        for orphans in self._orphans:
            counts = {
                above: sum(last in self._listing(above / parent) for parent, last in orphans.ids)
                for above, _ in self._ancestors(folder)
            }
            most = max(counts.values())
            best = [above for above, count in counts.items() if count == most > 0]
            if len(best) == 1 and most > max(1, orphans.out_of / 2):
                return best[0]
            if best:
                self._likely_roots += (Root(each, Path(), False) for each in best)
                self._files_in.cache_clear()
        return None

    @cached_property
    def _orphans(self) -> list[_Orphans]:
        """Groups orphaned ids by their root. Ids with no recorded root form one group."""
        sampled, orphans = Counter[Root | None](), defaultdict(list)
        for id_ in self._indexed.sample() if self._indexed else []:
            sampled[root := self._roots.source_of(id_)] += 1
            if not (id_.startswith("/") or self._files_with_id(id_)):
                orphans[root].append(_split(id_))
        return [_Orphans(ids, sampled[root] if root else len(ids)) for root, ids in orphans.items()]

    def _conflicts(self, file: Path, id_: str) -> list[Path]:
        """Other files from which the indexed document with this id may have come."""
        files = self._files_with_id(id_)
        return [f for f, name in files if not _is_same(f, file) and self._is_indexed(name)]

    def _files_with_id(self, id_: str) -> list[tuple[Path, FileName]]:
        """Looks under the id's recorded root, or else under the roots that have unrecorded ids."""
        parent, last = _split(id_)
        files, source = self._files_in(parent).get(last, []), self._roots.source_of(id_)
        return [(file, name) for file, name in files if name.root == source] or [
            (file, name) for file, name in files if self._roots.has_other_ids(name.root)
        ]

    def _find_files(self, parent: str) -> dict[str, list[tuple[Path, FileName]]]:
        """The files under known roots whose ids start with `parent`, keyed by the id's rest."""
        found: dict[str, list[tuple[Path, FileName]]] = defaultdict(list)
        for root in dict.fromkeys((*self._likely_roots, *self._roots.earlier)):
            if Path(parent).is_relative_to(root.prefix):
                subpath = Path(parent).relative_to(root.prefix)
                for last, files in self._listing(root.folder / subpath).items():
                    found[last] += [(f, self._name(root, subpath / f.name)) for f in files]
        return found

    def _list(self, folder: Path) -> dict[str, list[Path]]:
        """A folder's text files, keyed by the last component of their ids."""
        files: dict[str, list[Path]] = {}
        with suppress(OSError, ValueError):
            for file in folder.iterdir():
                if suffix_of(file) in DOCUMENT_SUFFIXES:
                    last = file if self._keeps_whole_path else _without_suffix(file)
                    files.setdefault(last.name, []).append(file)
        return files

    def _is_indexed(self, name: FileName) -> bool:
        """Whether the index has a document with this id, and with this path if it knows one."""
        return self._indexed is not None and self._indexed.path_of(name.id) in (name.path, "")


def _split(id_: str) -> tuple[str, str]:
    parent, slash, last = id_.rpartition("/")
    return parent + slash, last


def _without_suffix(path: Path) -> Path:
    plain = path.with_suffix("") if path.suffix.lower() in COMPRESSED_SUFFIXES else path
    return plain.with_suffix("")


def _is_same(one: Path, other: Path) -> bool:
    with suppress(OSError):
        return one.samefile(other)
    return False
