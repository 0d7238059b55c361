"""Keeps a second writer out, whether it runs on this host or on another that shares the volume."""

import errno
import fcntl
import os
from pathlib import Path
from typing import Self

from asc_core.errors import StorageError


class FileLock:
    """An exclusive lock on a file that exists only while it is held, or if its holder was killed.

    It is a regular file, open for writing, as NFS shows no other kind of lock to other hosts.
    """

    def __init__(self, path: Path) -> None:
        self._path, self._owner = path.absolute(), os.getpid()

    def __enter__(self) -> Self:
        while True:
            self._descriptor = os.open(self._path, os.O_WRONLY | os.O_CREAT, 0o666)
            try:
                fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError as error:
                os.close(self._descriptor)
                if not isinstance(error, BlockingIOError):
                    raise StorageError(f"cannot lock {self._path}: {error.strerror}") from error
                raise StorageError(
                    f"another process is writing to {self._path.parent}, or another Writer in "
                    "this one"
                ) from error
            if self.is_held():
                return self
            os.close(self._descriptor)  # its last holder removed it just after we had opened it

    def __exit__(self, *_: object) -> None:
        try:
            if self.is_held():
                self._path.unlink()
        finally:
            os.close(self._descriptor)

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
