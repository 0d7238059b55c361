"""Moves a folder from one generation to the next atomically."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from secrets import token_hex

from asc_contract.errors import OvertakenError, StorageError
from asc_core.reading.streams import NO_ROOM
from asc_core.storage.container import DATA_FILE
from asc_core.storage.folder import Folder
from asc_core.storage.locking import FileLock, locking_on_this_host
from asc_core.storage.manifest import MANIFEST, Manifest, is_manifest
from asc_core.storage.place import RETIRED, SWEPT, retired_name

LOCK, STAGING, SCRATCH = ".asc-lock", ".asc-staging", ".asc-scratch"


class Stage:
    """An empty folder inside a locked index, in which the next generation's files are written."""

    def __init__(self, folder: Folder, lock: FileLock) -> None:
        self.folder, self._lock = folder, lock
        # A random name, so that if another index is moved to this path, its stage is not ours.
        self.path = folder.path / STAGING / token_hex(8)
        self._base_text = folder.read(MANIFEST)
        self.base = folder.replaceable()  # the generation that the next one follows

    def check_base(self) -> None:
        """Refuses to go on if the index was changed by `mv`, `cp` or `rm`, which ignore locks."""
        if not (self._lock.is_held() and self.folder.read(MANIFEST) == self._base_text):
            raise OvertakenError(
                f"{self.folder.name} was moved, replaced or changed after this process began to "
                "write to it, or the process has forked since; nothing more was committed"
            )

    def publish(self, manifest: Manifest, grace: float) -> None:
        self.swap(manifest, grace)
        with self.folder.cleaning_up():
            self.folder.sweep(manifest, grace)

    def swap(self, manifest: Manifest, grace: float, others: Sequence[Path] = ()) -> None:
        """Moves in the manifest's files, from here and `others`, and then swaps the manifest.

        Readers see the previous generation until the swap. Its files then stay for `grace` seconds.
        """
        paths = files_in([self.path, *others], manifest)
        if grace and self.base and self.base != manifest:
            paths.append(self.path / retired_name(self.base.generation_id))
            write_durably(paths[-1], [self.base.encode()])
        write_durably(self.path / MANIFEST, [text := manifest.encode()])
        with _opened(self.folder.path) as descriptor:
            for path in paths:
                path.replace(self.folder.path / path.name)
            os.fsync(descriptor)
            self.check_base()
            (self.path / MANIFEST).replace(self.folder.path / MANIFEST)
            self.base, self._base_text = manifest, text
            Folder.swaps += 1
            os.fsync(descriptor)
        with self.folder.cleaning_up():
            for path in self.path.iterdir():
                path.unlink()

    @contextmanager
    def explaining_failures(self) -> Iterator[None]:
        """Turns an OSError into a StorageError if the disk is full or the index has been moved."""
        try:
            with reporting_full_disk(self.folder.path):
                yield
        except OSError:
            self.check_base()
            raise

    def remove(self) -> None:
        if self._lock.is_held():
            shutil.rmtree(self.path.parent, ignore_errors=True)


def files_in(folders: Iterable[Path], manifest: Manifest) -> list[Path]:
    """Those of the manifest's files that lie in these folders."""
    wanted = {file.name for file in manifest.files}
    return [path for folder in folders for path in folder.iterdir() if path.name in wanted]


@contextmanager
def staging(folder: Path, overwrite: bool) -> Iterator[Stage]:
    """Locks the folder, creating it if needed, and yields an empty Stage in it."""
    check_is_no_url(folder)
    with reporting_full_disk(folder), ExitStack() as cleanup:
        if not folder.exists():
            cleanup.callback(_remove_if_empty, folder.absolute())
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except FileExistsError as error:
            raise StorageError(f"{error.filename} exists and is not a folder") from error
        cleanup.enter_context(locking_on_this_host(folder))
        lock = cleanup.enter_context(FileLock(folder / LOCK))
        _check_replaceable(folder, overwrite)
        stage = Stage(Folder(folder), lock)
        stage.remove()  # whatever a killed writer left behind
        cleanup.callback(stage.remove)
        stage.path.mkdir(parents=True)
        yield stage


@contextmanager
def reporting_full_disk(folder: Path | str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in NO_ROOM:
            raise StorageError(f"cannot write to {folder}: {error.strerror}") from error
        raise


def check_is_no_url(folder: Path) -> None:
    if re.match(r"\w+:/", str(folder)):
        raise StorageError(
            f"{folder} looks like a URL, but is taken as a folder; `asc push` copies an index to "
            "a store such as s3://bucket/path"
        )


def write_durably(path: Path, chunks: Iterable[bytes]) -> None:
    unfinished = path.with_name(f"{path.name}.partial")
    with unfinished.open("wb") as file:
        file.writelines(chunks)
        file.flush()
        os.fsync(file.fileno())
    unfinished.replace(path)


def _check_replaceable(folder: Path, overwrite: bool) -> None:
    # A busy index has thousands of files, so they are listed only if its manifest is in doubt.
    if not is_manifest(folder / MANIFEST):
        names = {path.name for path in folder.iterdir()} - {
            LOCK,
            STAGING,
            SCRATCH,
            SWEPT,
            "lost+found",
        }
        ours = {name for name in names if DATA_FILE.fullmatch(name) or RETIRED.fullmatch(name)}
        if names == ours:
            return
        if not (MANIFEST in names and ours):
            raise StorageError(
                f"{folder} is not an index and holds other files, such as {min(names - ours)!r}; "
                "choose a new or empty folder"
            )
    if not overwrite:
        raise StorageError(
            f"{folder} already holds an index; replace it with --overwrite (overwrite=True)"
        )


@contextmanager
def _opened(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
