"""Keeps a second writer out, whether it runs on this host or on another that shares the volume."""

import errno
import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from asc_contract.errors import LockedError, StorageError


class FileLock:
    """An exclusive lock on a file that exists only while it is held, or if its holder was killed.

    It is a regular file, opened for writing, because NFS shares only such locks between hosts.
    """

    def __init__(self, path: Path) -> None:
        self._path, self._owner = path.absolute(), os.getpid()

    def __enter__(self) -> Self:
        while True:
            self._descriptor = self._open()
            try:
                _lock(self._descriptor, self._path.parent)
            except StorageError:
                os.close(self._descriptor)
                raise
            if self.is_held():
                return self
            os.close(self._descriptor)  # the previous holder unlinked the file after we opened it

    def __exit__(self, *_: object) -> None:
        try:
            if self.is_held():
                self._path.unlink()
        finally:
            os.close(self._descriptor)

    def _open(self) -> int:
        try:
            return os.open(self._path, os.O_WRONLY | os.O_CREAT, 0o666)
        except PermissionError as error:
            if self._path.exists():
                raise StorageError(
                    f"another user is writing to {self._path.parent}, or was when killed; if no "
                    f"writer is running, delete {self._path}"
                ) from error
            raise StorageError(f"cannot write to {self._path.parent}: {error.strerror}") from error

    def is_held(self) -> bool:
        """False in a forked child, and once the folder has been moved, removed or replaced."""
        try:
            # NFS may answer `stat` from its cache, but it asks the server when a file is opened.
            with self._path.open("rb") as named:
                is_same = os.path.sameopenfile(named.fileno(), self._descriptor)
        except OSError as error:
            if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ESTALE):
                return False
            raise
        return is_same and os.getpid() == self._owner


@contextmanager
def locking_on_this_host(folder: Path) -> Iterator[None]:
    """Locks the folder itself, which excludes local writers even if the lock file is deleted."""
    descriptor, owner = os.open(folder, os.O_RDONLY), os.getpid()
    try:
        _lock(descriptor, folder)
        yield
    finally:
        if os.getpid() == owner:  # unlock explicitly: a forked child's descriptor would keep it
            fcntl.flock(descriptor, fcntl.LOCK_UN)
        os.close(descriptor)


def _lock(descriptor: int, folder: Path) -> None:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError as error:
        raise LockedError(
            f"another process is writing to {folder}, or another Writer in this one. If it is "
            "a writer service, write through its address"
        ) from error
    except OSError as error:
        raise StorageError(f"cannot lock {folder}: {error.strerror}") from error
