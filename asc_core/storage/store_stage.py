"""Moves an index in an object store from one generation to the next.

A store has no lock. The manifest is swapped by a conditional put, which fails for a writer that has
been overtaken.
"""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from asc_contract.errors import OvertakenError
from asc_core.storage.manifest import Manifest
from asc_core.storage.place import retired_name
from asc_core.storage.publishing import files_in, reporting_full_disk
from asc_core.storage.scratch import Scratch
from asc_core.storage.store import REQUESTS_AT_ONCE, Store


class StoreStage:
    """As a folder's `Stage`, in a temporary folder."""

    def __init__(self, store: Store, path: Path) -> None:
        self._store, self.path = store, path
        # In this order, a commit between the two reads makes the version stale, which is safe.
        self._version = store.manifest_version()
        self.base = store.current()

    def check_base(self) -> None:
        if self._store.manifest_version() != self._version:
            raise OvertakenError(
                f"{self._store.name} was changed by another writer after this one began; nothing "
                "more was committed"
            )

    def swap(self, manifest: Manifest, grace: float, others: Sequence[Path] = ()) -> None:
        store, staged = self._store, files_in([self.path], manifest)
        # These were sent ahead, but a sweep may have taken an expired file of the same content.
        staged += [path for path in files_in(others, manifest) if not store.has(path.name)]
        if grace:
            staged.append(self.path / retired_name(self.base.generation_id))
            staged[-1].write_bytes(self.base.encode())
        with ThreadPoolExecutor(REQUESTS_AT_ONCE) as uploads:
            list(uploads.map(store.upload, staged))
        self._version = store.swap_manifest(manifest.encode(), self._version)
        self.base = manifest
        for path in self.path.iterdir():
            path.unlink()

    @contextmanager
    def explaining_failures(self) -> Iterator[None]:
        with reporting_full_disk(self.path):
            yield


@contextmanager
def staging_for_store(store: Store) -> Iterator[StoreStage]:
    scratch = Scratch(store)
    try:
        (path := scratch.path / "stage").mkdir()
        yield StoreStage(store, path)
    finally:
        scratch.remove()
