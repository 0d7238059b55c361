"""An index in a folder."""

import mmap
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from io import BufferedReader
from math import inf
from pathlib import Path

import numpy as np

from asc_contract.errors import CorruptIndexError, StorageError
from asc_core.storage.container import Arrays, FileEntry, private_memory, read_arrays
from asc_core.storage.place import Place

# Smaller files are read into memory, because each mmap keeps a file descriptor open.
LEAST_MAPPED_BYTES = 8 << 20
CHUNK_BYTES = 8 << 20


class Folder(Place):
    """With `private`, files are copied instead of mapped, so they cannot change or be evicted."""

    is_local = True
    swaps = 0  # how many manifests this process has published, in any folder
    abandoned_after = -inf  # only the lock's holder sweeps, so no other write can be under way

    def __init__(self, path: Path, private: bool = False) -> None:
        self.path, self.name, self._private = path.absolute(), str(path), private

    def read(self, name: str) -> bytes | None:
        try:
            return (self.path / name).read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            raise StorageError(f"cannot read {self.name}/{name}: {error.strerror}") from error

    def why_no_index(self) -> str:
        if self.path.exists():
            return super().why_no_index() if self.path.is_dir() else "it is a file"
        is_address = re.search(r":\d+$", self.name)
        return (
            "it is a daemon's address, and this needs a folder or a store's URL"
            if is_address
            else "it does not exist"
        )

    def load(self, file: FileEntry) -> Arrays:
        with self._opened(file) as stream:
            if self._private or file.size < LEAST_MAPPED_BYTES:
                stream.readinto((data := private_memory(file.size)).data)
            else:
                mapped = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
                data = np.frombuffer(mapped, np.uint8)
        return read_arrays(data, file, f"{self.name}/{file.name}")

    def chunks(self, file: FileEntry) -> Iterator[bytes]:
        with self._opened(file) as stream:
            yield from iter(partial(stream.read, CHUNK_BYTES), b"")

    def modified(self) -> dict[str, float]:
        times = {}
        for path in self.path.iterdir():
            with suppress(FileNotFoundError):
                times[path.name] = path.stat().st_mtime
        return times

    def put(self, name: str, content: bytes) -> None:
        self.delete(name)  # another user's file can be deleted, but perhaps not overwritten
        (self.path / name).write_bytes(content)

    def identity(self) -> str:
        """The folder's inode: the same on every host and after a rename, but not in a copy."""
        return str(self.path.stat().st_ino)

    def delete(self, name: str) -> None:
        (self.path / name).unlink(missing_ok=True)

    @contextmanager
    def _opened(self, file: FileEntry) -> Iterator[BufferedReader]:
        name = f"{self.name}/{file.name}"
        try:
            with (self.path / file.name).open("rb") as stream:
                if (size := os.fstat(stream.fileno()).st_size) != file.size:
                    raise CorruptIndexError(f"{name} is damaged: {size} bytes, not {file.size}")
                yield stream
        except OSError as error:
            raise CorruptIndexError(f"cannot read {name}: {error.strerror}") from error
