"""Copies an index, or one shard of it, between a folder and a store. The manifest goes last."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from asc_contract.errors import CorruptIndexError, StorageError
from asc_core.progress import progress_bar
from asc_core.storage.container import FileEntry
from asc_core.storage.folder import Folder
from asc_core.storage.locate import local_folder, place_at
from asc_core.storage.manifest import Manifest
from asc_core.storage.place import GRACE_SECONDS, Place, retired_name
from asc_core.storage.publishing import staging, write_durably
from asc_core.storage.store import Store


def pull(
    source: str,
    folder: Path,
    shard: int | None = None,
    overwrite: bool = False,
    grace: float = GRACE_SECONDS,
) -> Manifest:
    """Copies the current generation unchanged, skipping files that the folder has intact."""
    place = place_at(source)
    return _copy(place, place.current, folder, shard, overwrite, grace, as_successor=False)


def push(
    folder: Path,
    target: str,
    overwrite: bool = False,
    grace: float = GRACE_SECONDS,
    manifest: Manifest | None = None,
) -> Manifest:
    """Makes the folder's index the target's next generation, and returns that.

    `manifest` is for a folder that has an index's files and no manifest of its own.
    """
    source = Folder(folder)
    current = (lambda: manifest) if manifest else source.current
    if target_folder := local_folder(target):
        return _copy(source, current, target_folder, None, overwrite, grace, as_successor=True)
    return _upload(source, current, Store(target), overwrite, grace)


def _upload(
    source: Folder, current: Callable[[], Manifest], store: Store, overwrite: bool, grace: float
) -> Manifest:
    base = store.manifest_version()
    earlier = store.replaceable() if overwrite else store.manifest()
    sent: set[FileEntry] = set()
    # Pushing the same index again repairs a store, so in that case every file is sent again.
    if earlier and not earlier.has_content_of(current()):
        if not overwrite:
            raise StorageError(
                f"{store.name} already holds another index; replace it with --overwrite"
            )
        present = store.modified()
        sent = {file for file in earlier.files if file.name in present}

    def send(manifest: Manifest) -> None:
        missing = [file for file in manifest.files if file not in sent]
        with _transferring("pushing", missing) as advance:
            for file in missing:
                source.load(file)  # raises if the file is damaged
                store.put(file.name, source.path / file.name)
                sent.add(file)
                advance(file.size)

    pushed = _successor(_with_current(current, send), earlier, store)
    if pushed != earlier:
        if earlier:
            store.put(retired_name(earlier.generation_id), earlier.encode())
        store.swap_manifest(pushed.encode(), base)
    elif store.manifest_version() != base:
        raise StorageError(f"{store.name} was changed while this push was under way; push again")
    with store.cleaning_up():
        store.sweep(pushed, grace)
    return pushed


def _copy(
    source: Place,
    current: Callable[[], Manifest],
    folder: Path,
    shard: int | None,
    overwrite: bool,
    grace: float,
    as_successor: bool,
) -> Manifest:
    latest, earlier = current(), Folder(folder).replaceable()
    may_replace = overwrite or bool(earlier and earlier.has_content_of(latest))
    with staging(folder, may_replace) as stage, stage.explaining_failures():
        staged, intact = Folder(stage.path), set[FileEntry]()

        def fetch(manifest: Manifest) -> None:
            wanted = manifest.files if shard is None else manifest.files_of(shard)
            intact.update([f for f in wanted if f not in intact and _is_intact(stage.folder, f)])
            missing = [file for file in wanted if file not in intact]
            with _transferring("copying", missing) as advance:
                for file in missing:
                    write_durably(stage.path / file.name, _counted(source.chunks(file), advance))
                    if not _is_intact(staged, file):
                        raise CorruptIndexError(f"{source.name}/{file.name} is damaged")
                    intact.add(file)

        copied = _with_current(current, fetch)
        if as_successor:
            copied = _successor(copied, stage.base, stage.folder)
        stage.publish(copied, grace)
    return copied


def _with_current(current: Callable[[], Manifest], copy: Callable[[Manifest], None]) -> Manifest:
    """Runs `copy` on the current generation, and retries if a commit removes it meanwhile."""
    while True:
        manifest = current()
        try:
            copy(manifest)
            return manifest
        except CorruptIndexError:
            if current() == manifest:
                raise


def _successor(manifest: Manifest, earlier: Manifest | None, place: Place) -> Manifest:
    if earlier and earlier.has_content_of(manifest):
        roots = manifest.origin.roots or earlier.origin.roots
        return earlier.with_origin(replace(earlier.origin, roots=roots))
    return manifest.after(earlier, place.identity())


@contextmanager
def _transferring(label: str, files: Iterable[FileEntry]) -> Iterator[Callable[[int], object]]:
    total = sum(file.size for file in files)
    with progress_bar(label, True, total=total, unit="B", delay=1) as bar:
        yield bar.update


def _counted(chunks: Iterable[bytes], advance: Callable[[int], object]) -> Iterator[bytes]:
    for chunk in chunks:
        advance(len(chunk))
        yield chunk


def _is_intact(folder: Folder, file: FileEntry) -> bool:
    try:
        folder.load(file)
    except CorruptIndexError:
        return False
    return True
