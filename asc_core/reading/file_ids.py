"""The ids of files that are one document each. A file keeps its id, however it is named later.

An id is a path from some folder, the file's root. The index records its roots, so a file that is
added again finds its own by looking through the folders above it.
"""

import os
from collections import ChainMap
from collections.abc import Iterator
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
        self._inferred, self._owners_in = cache(self._infer), cache(self._find_owners)
        self._new: dict[tuple[Path, bool], Root] = {}

    @property
    def roots(self) -> list[Root]:
        new = list(self._new.values())
        return [*(root for root in self._given if root not in new), *new][-ROOTS_KEPT:]

    def name(self, file: Path, folder: Path | None) -> FileName:
        """`folder` is the one in which the file was found, if it was not named itself."""
        if self._stated:
            return self._name(*self._under(self._stated, self._stated, file))
        name = self._name(*(self._recorded(file) or self._first_seen(file, folder)))
        self._check_is_sole_owner(file, name.id)
        return name

    @cached_property
    def _earlier(self) -> dict[tuple[Path, bool], Root]:
        """By where they are now: a root that is a link may have come to lead to a newer copy."""
        return {(self._real(_decoded(root.folder)), root.is_loose): root for root in self._given}

    def _name(self, root: Root, within: Path) -> FileName:
        whole = _decoded(root.named) / within
        path = whole if root.is_loose else within
        id_ = whole if self._keeps_whole_path else _without_suffix(path)
        return FileName(id_.as_posix(), path.as_posix())

    def _ways_to(self, file: Path) -> Iterator[tuple[Path, Path]]:
        """The real path of each folder above the file, and the file's path from there."""
        for path in dict.fromkeys((_absolute(file), self._real(file.parent) / file.name)):
            for depth, folder in enumerate(path.parents, 1):
                yield self._real(folder), Path(*path.parts[-depth:])

    def _recorded(self, file: Path) -> tuple[Root, Path] | None:
        roots = ChainMap(self._new, self._earlier)
        for folder, within in self._ways_to(file):
            loose = roots.get((folder, True))
            if loose and self._indexed_path(self._name(loose, within).id) is not None:
                return loose, within
            if root := roots.get((folder, False)):
                return root, within
        return None

    def _first_seen(self, file: Path, folder: Path | None) -> tuple[Root, Path]:
        if inferred := self._inferred(folder or file.parent):
            return self._under(inferred, Path(), file)
        if folder:
            return self._record(folder, folder, False), file.relative_to(folder)
        # The root of "../a/b.md" is "..", and that of "/a/b.md" is "/".
        leading = [n + 1 for n, part in enumerate(file.parts) if part in ("..", file.anchor)]
        base = Path(*file.parts[: max(leading, default=0)])
        return self._record(base, base, True), file.relative_to(base)

    def _under(self, root: Path, named: Path, file: Path) -> tuple[Root, Path]:
        for folder, within in self._ways_to(file):
            if folder == self._real(root):
                return self._record(root, named, False), within
        raise InputError(f"{file} is not within {root}, which --id-root names")

    def _record(self, folder: Path, named: Path, is_loose: bool) -> Root:
        root = Root(_encoded(_absolute(folder)), _encoded(named), is_loose)
        return self._new.setdefault((self._real(folder), is_loose), root)

    def _infer(self, folder: Path) -> Path | None:
        """The root of files that have moved, or whose root is not recorded.

        It is the folder, this one or one above it, that has the most of the stray documents.
        """
        counts = {
            each: sum(last in self._listing(each / parent) for parent, last in self._strays)
            for each, _ in self._ways_to(folder / "any file")
        }
        most = max(counts.values())
        best = [each for each, count in counts.items() if count == most > 0]
        if len(best) > 1:
            raise InputError(
                f"the index's ids could be paths from {best[0]} or from {best[1]}; say which with "
                "--id-root (id_root=)"
            )
        return best[0] if best else None

    @cached_property
    def _strays(self) -> list[tuple[str, str]]:
        """Some of the ids that no file under a recorded root has, split at their last slash."""
        ids = self._indexed.sample() if self._indexed else []
        return [_split(id_) for id_ in ids if not (id_.startswith("/") or self._owners(id_))]

    def _check_is_sole_owner(self, file: Path, id_: str) -> None:
        """A file may replace a document only if no other file could be that document."""
        if rivals := [(each, path) for each, path in self._owners(id_) if not _is_same(each, file)]:
            indexed = self._indexed_path(id_)
            for rival, path in rivals:
                if indexed in (path, ""):
                    raise InputError(
                        f"{file} would replace {rival}, as both have the id {id_!r}. To keep both, "
                        "pass --id-root (id_root=) with a folder further up, or --id-field path; "
                        "to replace it, pass --id-root with the folder that gives this id"
                    )

    def _owners(self, id_: str) -> list[tuple[Path, str]]:
        """The files under the index's roots that have this id, each with its metadata's path."""
        parent, last = _split(id_)
        return self._owners_in(parent).get(last, [])

    def _find_owners(self, parent: str) -> dict[str, list[tuple[Path, str]]]:
        owners: dict[str, list[tuple[Path, str]]] = {}
        for (folder, _), root in self._earlier.items():
            prefix = _decoded(root.named) if root.is_loose or self._keeps_whole_path else Path()
            if Path(parent).is_relative_to(prefix):
                within = Path(parent).relative_to(prefix)
                for last, files in self._listing(folder / within).items():
                    paths = ((file, self._name(root, within / file.name).path) for file in files)
                    owners.setdefault(last, []).extend(paths)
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


def _absolute(path: Path) -> Path:
    """Without "..", and with its links as they are."""
    return Path(os.path.normpath(path.absolute()))


def _encoded(path: Path) -> str:
    return quote(os.fsencode(path))


def _decoded(text: str) -> Path:
    return Path(unquote(text, errors="surrogateescape"))
