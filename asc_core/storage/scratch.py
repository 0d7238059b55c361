"""Folders in which large parts are built, without the writer's lock, for a later commit."""

import fcntl
import os
import shutil
import tempfile
import weakref
from contextlib import suppress
from pathlib import Path
from time import time

from asc_core.storage.folder import Folder
from asc_core.storage.manifest import PartEntry
from asc_core.storage.place import Place
from asc_core.storage.publishing import SCRATCH

# A younger folder is left alone, as its maker may be about to lock it.
LEAST_ABANDONED_SECONDS = 10.0


class Scratch:
    """It lies within an index's folder, so that a commit can move its files, and is locked while in
    use, so that what a killed process left can be told apart."""

    def __init__(self, place: Place) -> None:
        self._place, parent = place, None
        if isinstance(place, Folder):
            remove_abandoned(place)
            (parent := place.path / SCRATCH).mkdir(exist_ok=True)
        self.path = Path(tempfile.mkdtemp(prefix="asc-", dir=parent))
        fcntl.flock(lock := os.open(self.path / "lock", os.O_WRONLY | os.O_CREAT), fcntl.LOCK_EX)
        self.remove = weakref.finalize(self, _remove, self.path, lock, os.getpid())

    def send_ahead(self, part: PartEntry) -> None:
        """Uploads the part's files to a store, so that the commit need not."""
        if not isinstance(self._place, Folder):
            for file in filter(None, part.files.values()):
                self._place.upload(self.path / file.name)


def remove_abandoned(folder: Folder) -> None:
    for path in (folder.path / SCRATCH).glob("*"):
        with suppress(OSError):
            if time() - path.stat().st_mtime > LEAST_ABANDONED_SECONDS:
                with (path / "lock").open("ab") as lock:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(path)


def _remove(path: Path, lock: int, owner: int) -> None:
    os.close(lock)
    if os.getpid() == owner:
        shutil.rmtree(path, ignore_errors=True)
