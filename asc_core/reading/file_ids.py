"""The ids of files that are one document each. A file keeps its id, however it is named later.

An id is a path from some folder, the file's root. The index records its roots, so a file that is
added again finds its own by looking through the folders above it.
"""

import os
from collections import Counter, defaultdict
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple, Protocol

from asc_contract.errors import InputError
from asc_core.caching import cached_property
from asc_core.reading.roots import Root, RootEntry, Roots, absolute, start_of
from asc_core.reading.streams import COMPRESSED_SUFFIXES, suffix_of

DOCUMENT_SUFFIXES = (".md", ".markdown", ".txt")


class Indexed(Protocol):
    """The documents that an index has so far."""

    def path_of(self, id_: str) -> str | None:
        """The document's `path` metadata, "" if that is not known, or None if it is not there."""

    def sample(self) -> list[str]:
        """The ids of a few hundred of the documents that may have come from files."""


class FileName(NamedTuple):
    """What a file is called under one root."""

    id: str
    path: str  # for its metadata
    root: Root


class _Strays(NamedTuple):
    """Some ids that came from one root, and whose files are no longer under any."""

    ids: list[tuple[str, str]]  # split at their last slash
    out_of: int  # how many of that root's ids were looked at


class FileIds:
    """Names the files of one build, or of one call that adds to an index.

    With `keeps_whole_path`, an id has the file's suffix, and the root as the user wrote it.
    """

    def __init__(
        self,
        roots: list[RootEntry],
        indexed: Indexed | None,
        keeps_whole_path: bool,
        stated: str | os.PathLike[str] | None,
    ) -> None:
        self._given, self._indexed, self._keeps_whole_path = roots, indexed, keeps_whole_path
        self._stated = None if stated is None else Path(stated)
        self._ways_to, self._inferred = cache(self._find_ways), cache(self._infer)
        self._listing, self._files_in = cache(self._list), cache(self._find_files)
        self._suspected: list[Root] = []  # folders that have some of the index's files
        self._has_named = False

    @property
    def roots(self) -> list[RootEntry]:
        return self._roots.entries() if self._has_named else self._given

    def name(self, file: Path, folder: Path | None) -> FileName:
        """`folder` is the one in which the file was found, if it was not named itself."""
        if self._stated:
            stated = self._under(self._stated, self._stated, file)
            name = self._known(file, self._candidates(file)) or stated
        else:
            name = self._by_recorded_root(file) or self._by_new_root(file, folder)
        rivals = self._rivals(file, name.id)
        if rivals and not self._stated:
            raise InputError(
                f"{file} and {rivals[0]} both have the id {name.id!r}, and the index may hold "
                "the second. To keep both, pass --id-root (id_root=) with a folder further up; to "
                "replace the document, pass --id-root with the folder that gives this id"
            )
        self._roots.note_source(name.id, name.root, is_contested=bool(rivals))
        self._has_named = True
        return name

    @cached_property
    def _roots(self) -> Roots:
        """It is made only when needed, as most commits have no text files."""
        return Roots(self._given, self._keeps_whole_path)

    def _name(self, root: Root, within: Path) -> FileName:
        whole = root.prefix / within
        id_ = whole if self._keeps_whole_path else _without_suffix(whole)
        return FileName(id_.as_posix(), (whole if root.is_loose else within).as_posix(), root)

    def _find_ways(self, folder: Path) -> list[tuple[Path, Path]]:
        """The real path of the folder and of each above it, with the way down from there."""
        return [
            (self._roots.real_path(above), path.relative_to(above))
            for path in dict.fromkeys((absolute(folder), self._roots.real_path(folder)))
            for above in (path, *path.parents)
        ]

    def _candidates(self, file: Path) -> list[FileName]:
        """The file's name under each root that is above it, the nearest first."""
        return [
            self._name(root, way / file.name)
            for above, way in self._ways_to(file.parent)
            for root in self._roots.in_folder(above)
        ]

    def _known(self, file: Path, candidates: list[FileName]) -> FileName | None:
        """The name under which the index holds this file, if it does."""
        held = (c for c in candidates if self._is_held(c) and not self._rivals(file, c.id))
        return max(held, key=lambda c: self._roots.source_of(c.id) == c.root, default=None)

    def _by_recorded_root(self, file: Path) -> FileName | None:
        candidates = self._candidates(file)
        nearest = next((name for name in candidates if not name.root.is_loose), None)
        if nearest and len(candidates) == 1:  # the usual case, which needs no look in the index
            return nearest
        return self._known(file, candidates) or nearest

    def _by_new_root(self, file: Path, folder: Path | None) -> FileName:
        if inferred := self._inferred(folder or file.parent):
            return self._under(inferred, Path(), file)
        base = folder or start_of(file)
        root = self._roots.add(base, base, folder is None, bool(self._strays))
        return self._name(root, file.relative_to(base))

    def _under(self, folder: Path, named: Path, file: Path) -> FileName:
        for above, way in self._ways_to(file.parent):
            if above == self._roots.real_path(folder):
                root = self._roots.add(folder, named, False, bool(self._strays))
                return self._name(root, way / file.name)
        raise InputError(f"{file} is not within {folder}, which --id-root names")

    def _infer(self, folder: Path) -> Path | None:
        """The root of files that have moved, or whose root is not recorded.

        It is the folder, this one or one above it, that has files for most of some root's ids. One
        match, or a minority, may be chance, but is enough to stop a file from taking that id.
        """
        for strays in self._strays:
            counts = {
                above: sum(last in self._listing(above / parent) for parent, last in strays.ids)
                for above, _ in self._ways_to(folder)
            }
            most = max(counts.values())
            best = [above for above, count in counts.items() if count == most > 0]
            if len(best) == 1 and most > max(1, strays.out_of / 2):
                return best[0]
            if best:
                self._suspected += (Root(each, Path(), False) for each in best)
                self._files_in.cache_clear()
        return None

    @cached_property
    def _strays(self) -> list[_Strays]:
        """The ids whose root is not recorded count as one root's."""
        looked_at, strays = Counter[Root | None](), defaultdict(list)
        for id_ in self._indexed.sample() if self._indexed else []:
            looked_at[root := self._roots.source_of(id_)] += 1
            if not (id_.startswith("/") or self._owners(id_)):
                strays[root].append(_split(id_))
        return [_Strays(ids, looked_at[root] if root else len(ids)) for root, ids in strays.items()]

    def _rivals(self, file: Path, id_: str) -> list[Path]:
        """The other files that the index's document of this id could have come from."""
        owners = self._owners(id_)
        return [each for each, name in owners if not _is_same(each, file) and self._is_held(name)]

    def _owners(self, id_: str) -> list[tuple[Path, FileName]]:
        """The files with this id under the root that it came from, or any that it could have."""
        parent, last = _split(id_)
        files, source = self._files_in(parent).get(last, []), self._roots.source_of(id_)
        return [(file, name) for file, name in files if name.root == source] or [
            (file, name) for file, name in files if self._roots.has_other_ids(name.root)
        ]

    def _find_files(self, parent: str) -> dict[str, list[tuple[Path, FileName]]]:
        """The files under the index's roots whose ids start with `parent`, by the rest of them."""
        found: dict[str, list[tuple[Path, FileName]]] = defaultdict(list)
        for root in dict.fromkeys((*self._suspected, *self._roots.earlier)):
            if Path(parent).is_relative_to(root.prefix):
                way = Path(parent).relative_to(root.prefix)
                for last, files in self._listing(root.folder / way).items():
                    found[last] += [(file, self._name(root, way / file.name)) for file in files]
        return found

    def _list(self, folder: Path) -> dict[str, list[Path]]:
        """A folder's text files, by the last part of their ids."""
        files: dict[str, list[Path]] = {}
        with suppress(OSError, ValueError):
            for file in folder.iterdir():
                if suffix_of(file) in DOCUMENT_SUFFIXES:
                    last = file if self._keeps_whole_path else _without_suffix(file)
                    files.setdefault(last.name, []).append(file)
        return files

    def _is_held(self, name: FileName) -> bool:
        """Whether the index has a document of this id and, as far as it can tell, this path."""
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
