"""Opens a path or URL as a Folder or a Store."""

import os
from pathlib import Path

from asc_core.storage.folder import Folder
from asc_core.storage.place import Place


def local_folder(name: str | os.PathLike[str]) -> Path | None:
    path = os.fspath(name).removeprefix("file://")
    return None if "://" in path else Path(path)


def place_at(name: str | os.PathLike[str], private: bool = False) -> Place:
    """A `private` folder's files are copied into memory, as a store's always are."""
    if folder := local_folder(name):
        return Folder(folder, private)
    from asc_core.storage.store import Store

    return Store(os.fspath(name))
