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

PREFIX = "asc-scratch-"
# A younger folder is left alone, as its maker may be about to lock it.
LEAST_ABANDONED_SECONDS = 10.0


class Scratch:
    """It lies within the index's folder, if there is one, so that a commit can move its files.
    It is locked while in use, so that what a killed process left can be told apart."""

    def __init__(self, place: Place) -> None:
        self._place = place
        remove_abandoned(place)
        (parent := _parent_for(place)).mkdir(exist_ok=True)
        self.path = Path(tempfile.mkdtemp(prefix=PREFIX, dir=parent))
        fcntl.flock(lock := os.open(self.path / "lock", os.O_WRONLY | os.O_CREAT), fcntl.LOCK_EX)
        self.remove = weakref.finalize(self, _remove, self.path, lock, os.getpid())

    def send_ahead(self, part: PartEntry) -> None:
        """Uploads the part's files to a store, so that the commit need not."""
        if not isinstance(self._place, Folder):
            for file in filter(None, part.files.values()):
                self._place.upload(self.path / file.name)


def _parent_for(place: Place) -> Path:
    return place.path / SCRATCH if isinstance(place, Folder) else Path(tempfile.gettempdir())


def remove_abandoned(place: Place) -> None:
    for path in _parent_for(place).glob(f"{PREFIX}*"):
        with suppress(OSError):
            found = path.lstat()  # other users can put anything in the temporary folder
            if found.st_uid == os.getuid() and time() - found.st_mtime > LEAST_ABANDONED_SECONDS:
                with (path / "lock").open("ab") as lock:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(path)


def _remove(path: Path, lock: int, owner: int) -> None:
    os.close(lock)
    if os.getpid() == owner:
        shutil.rmtree(path, ignore_errors=True)
