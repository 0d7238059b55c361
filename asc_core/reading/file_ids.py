"""The ids of files that are one document each. A file keeps its id, however it is named later.

An id is a path from some folder, the file's root. The index records its roots, so a file that is
added again finds its own by looking through the folders above it.
"""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple, Protocol
from urllib.parse import quote, unquote

import msgspec

from asc_core.caching import cached_property
from asc_core.errors import InputError
from asc_core.reading.streams import COMPRESSED_SUFFIXES, suffix_of

DOCUMENT_SUFFIXES = (".md", ".markdown", ".txt")
# Each commit writes the roots again, so only the latest are kept. The others can be inferred.
ROOTS_KEPT = 256


class Root(msgspec.Struct, frozen=True):
    """Both paths are percent-encoded, as a file's name need not be UTF-8."""

    folder: str  # absolute
    named: str  # how the user wrote that folder
    # Whether files were named one by one from here, in which case it claims no other file.
    is_loose: bool


class Indexed(Protocol):
    """The documents that an index has so far."""

    def path_of(self, id_: str) -> str | None:
        """The document's `path` metadata, "" if that is not known, or None if it is not there."""

    def sample(self) -> list[str]:
        """The ids of a few hundred of the documents that may have come from files."""


class FileName(NamedTuple):
    id: str
    path: str  # for its metadata


class _Owner(NamedTuple):
    """A file that has some id under one of the index's roots."""

    file: Path
    path: str  # as its metadata would have it
    root: Root


Key = tuple[Path, bool]  # a root's real path, and whether it is loose


class FileIds:
    """Names the files of one build, or of one call that adds to an index.

    With `keeps_whole_path`, an id has the file's suffix, and the root as the user wrote it.
    """

    def __init__(
        self,
        roots: list[Root],
        indexed: Indexed | None,
        keeps_whole_path: bool,
        stated: str | os.PathLike[str] | None,
    ) -> None:
        self._given, self._indexed, self._keeps_whole_path = roots, indexed, keeps_whole_path
        self._stated = None if stated is None else Path(stated)
        self._real, self._listing = cache(Path.resolve), cache(self._list)
        self._ways_to, self._inferred = cache(self._find_ways), cache(self._infer)
        self._owners_in = cache(self._find_owners)
        self._new: dict[Key, Root] = {}
        self._suspected: dict[Key, Root] = {}  # folders that have some of the index's files
        self._displaced: set[Root] = set()

    @property
    def roots(self) -> list[Root]:
        gone = self._displaced.union(self._new.values())
        return [*(r for r in self._given if r not in gone), *self._new.values()][-ROOTS_KEPT:]

    def name(self, file: Path, folder: Path | None) -> FileName:
        """`folder` is the one in which the file was found, if it was not named itself."""
        if self._stated:
            name = self._under(self._stated, self._stated, file)
            self._displaced.update(rival.root for rival in self._rivals(file, name.id))
            return name
        name = self._by_recorded_root(file) or self._by_new_root(file, folder)
        if rivals := self._rivals(file, name.id):
            raise InputError(
                f"{file} and {rivals[0].file} both have the id {name.id!r}, and the index may hold "
                "the second. To keep both, pass --id-root (id_root=) with a folder further up; to "
                "replace the document, pass --id-root with the folder that gives this id"
            )
        return name

    @cached_property
    def _earlier(self) -> dict[Key, Root]:
        """By where they are now: a root that is a link may have come to lead to a newer copy."""
        return {(self._real(_decoded(root.folder)), root.is_loose): root for root in self._given}

    def _name(self, root: Root, within: Path) -> FileName:
        is_prefixed = root.is_loose or self._keeps_whole_path
        whole = _decoded(root.named) / within if is_prefixed else within
        id_ = whole if self._keeps_whole_path else _without_suffix(whole)
        return FileName(id_.as_posix(), (whole if root.is_loose else within).as_posix())

    def _find_ways(self, folder: Path) -> list[tuple[Path, Path]]:
        """The real path of the folder and of each above it, with the way down from there."""
        return [
            (self._real(above), path.relative_to(above))
            for path in dict.fromkeys((absolute(folder), self._real(folder)))
            for above in (path, *path.parents)
        ]

    def _by_recorded_root(self, file: Path) -> FileName | None:
        """The name that the index knows the file by, or else its name under the nearest root."""
        candidates = [
            (root, self._name(root, way / file.name))
            for above, way in self._ways_to(file.parent)
            for key in ((above, True), (above, False))
            if (root := self._new.get(key) or self._earlier.get(key))
        ]
        nearest = next((name for root, name in candidates if not root.is_loose), None)
        if nearest and len(candidates) == 1:  # the usual case, which needs no look in the index
            return nearest
        known = (name for _, name in candidates if self._indexed_path(name.id) in (name.path, ""))
        return next(known, nearest)

    def _by_new_root(self, file: Path, folder: Path | None) -> FileName:
        if inferred := self._inferred(folder or file.parent):
            return self._under(inferred, Path(), file)
        if folder:
            return self._name(self._record(folder, folder, False), file.relative_to(folder))
        base = _start_of(file)
        return self._name(self._record(base, base, True), file.relative_to(base))

    def _under(self, root: Path, named: Path, file: Path) -> FileName:
        for above, way in self._ways_to(file.parent):
            if above == self._real(root):
                return self._name(self._record(root, named, False), way / file.name)
        raise InputError(f"{file} is not within {root}, which --id-root names")

    def _record(self, folder: Path, named: Path, is_loose: bool) -> Root:
        if (key := (self._real(folder), is_loose)) not in self._new:
            self._new[key] = Root(_encoded(absolute(folder)), _encoded(named), is_loose)
        return self._new[key]

    def _infer(self, folder: Path) -> Path | None:
        """The root of files that have moved, or whose root is not recorded.

        It is the folder, this one or one above it, that has files for most of the stray ids. One
        match, or a minority, may be chance, but is enough to stop a file from taking that id.
        """
        counts = {
            above: sum(last in self._listing(above / parent) for parent, last in self._strays)
            for above, _ in self._ways_to(folder)
        }
        most = max(counts.values())
        best = [above for above, count in counts.items() if count == most > 0]
        if len(best) == 1 and most > max(1, len(self._strays) / 2):
            return best[0]
        self._suspected |= {(each, False): Root(_encoded(each), ".", False) for each in best}
        if best:
            self._owners_in.cache_clear()
        return None

    @cached_property
    def _strays(self) -> list[tuple[str, str]]:
        """Some of the ids that no file under a recorded root has, split at their last slash."""
        ids = self._indexed.sample() if self._indexed else []
        return [_split(id_) for id_ in ids if not (id_.startswith("/") or self._owners(id_))]

    def _rivals(self, file: Path, id_: str) -> list[_Owner]:
        """The other files that the index's document of this id could have come from."""
        others = [owner for owner in self._owners(id_) if not _is_same(owner.file, file)]
        indexed = self._indexed_path(id_) if others else None
        return [owner for owner in others if indexed in (owner.path, "")]

    def _owners(self, id_: str) -> list[_Owner]:
        parent, last = _split(id_)
        return self._owners_in(parent).get(last, [])

    def _find_owners(self, parent: str) -> dict[str, list[_Owner]]:
        """The files under the index's roots whose ids start with `parent`, by the rest of them."""
        owners: dict[str, list[_Owner]] = {}
        for (folder, _), root in (self._suspected | self._earlier).items():
            prefix = _decoded(root.named) if root.is_loose or self._keeps_whole_path else Path()
            if Path(parent).is_relative_to(prefix):
                way = Path(parent).relative_to(prefix)
                for last, files in self._listing(folder / way).items():
                    found = (_Owner(f, self._name(root, way / f.name).path, root) for f in files)
                    owners.setdefault(last, []).extend(found)
        return owners

    def _list(self, folder: Path) -> dict[str, list[Path]]:
        """A folder's text files, by the last part of their ids."""
        files: dict[str, list[Path]] = {}
        with suppress(OSError, ValueError):
            for file in folder.iterdir():
                if suffix_of(file) in DOCUMENT_SUFFIXES:
                    last = file if self._keeps_whole_path else _without_suffix(file)
                    files.setdefault(last.name, []).append(file)
        return files

    def _indexed_path(self, id_: str) -> str | None:
        return self._indexed.path_of(id_) if self._indexed else None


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


def absolute(path: Path) -> Path:
    """Without "..", and with its links as they are."""
    start = _start_of(path)
    return start.resolve() / path.relative_to(start)


def _start_of(path: Path) -> Path:
    """Up to its last "..", or else "/" or "."."""
    ends = [n + 1 for n, part in enumerate(path.parts) if part in ("..", path.anchor)]
    return Path(*path.parts[: max(ends, default=0)])


def _encoded(path: Path) -> str:
    return quote(os.fsencode(path))


def _decoded(text: str) -> Path:
    return Path(unquote(text, errors="surrogateescape"))
