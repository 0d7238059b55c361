"""An index under a prefix in an object store."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import timedelta
from itertools import chain
from pathlib import Path
from typing import Any

from obstore.exceptions import AlreadyExistsError, BaseError, PreconditionError
from obstore.store import from_url

from asc_contract.errors import CorruptIndexError, OvertakenError, StorageError
from asc_core.storage.container import Arrays, FileEntry, private_memory, read_arrays
from asc_core.storage.forks import claim_obstore
from asc_core.storage.manifest import MANIFEST
from asc_core.storage.place import Place

# Files move in chunks of this size, so that the timeout and retries apply to each chunk.
CHUNK_BYTES = 8 << 20
REQUESTS_AT_ONCE = 16
RETRIES: Any = {"max_retries": 5, "retry_timeout": timedelta(seconds=60)}
# obstore's other schemes are read-only (http) or not persistent (memory).
SCHEMES = ("s3", "gs", "az")

Version = dict[str, str]  # an object's ETag and version, for a conditional put


class Store(Place):
    is_local = False
    abandoned_after = timedelta(days=1).total_seconds()  # with no lock, a push may be in progress

    def __init__(self, url: str) -> None:
        self.name = url.rstrip("/")
        if url.partition("://")[0] not in SCHEMES:
            raise StorageError(
                f"{url}: a store's URL starts with {'://, '.join(SCHEMES)}://, and a daemon's "
                "address is a bare host:port"
            )
        _check_usable(url)
        with self._request(""):
            self._store: Any = from_url(url, retry_config=RETRIES)

    def read(self, name: str) -> bytes | None:
        with self._request(name):
            try:
                return bytes(self._store.get(name).bytes())
            except FileNotFoundError:
                return None

    def load(self, file: FileEntry) -> Arrays:
        chunks = self.chunks(file)
        first = next(chunks)  # checks the object's real size before we allocate `file.size`
        data = private_memory(file.size)
        for number, chunk in enumerate(chain([first], chunks)):
            data.data[number * CHUNK_BYTES :][: len(chunk)] = chunk
        return read_arrays(data, file, f"{self.name}/{file.name}")

    def chunks(self, file: FileEntry) -> Iterator[bytes]:
        with self._request(file.name, CorruptIndexError):
            if (size := self._store.head(file.name)["size"]) != file.size:
                raise CorruptIndexError(
                    f"{self.name}/{file.name} is damaged: {size} bytes, not {file.size}"
                )
            for start in range(0, size, CHUNK_BYTES):
                end = min(start + CHUNK_BYTES, size)
                yield bytes(self._store.get_range(file.name, start=start, end=end))

    def put(self, name: str, content: Path | bytes) -> None:
        with self._request(name, CorruptIndexError if isinstance(content, Path) else StorageError):
            self._store.put(name, content, chunk_size=CHUNK_BYTES, max_concurrency=2)

    def manifest_version(self) -> Version | None:
        with self._request(MANIFEST), suppress(FileNotFoundError):
            return _version(self._store.head(MANIFEST))
        return None

    def swap_manifest(self, content: bytes, base: Version | None) -> Version | None:
        """Replaces the manifest only if it is still the version `base`, or still absent."""
        # The first check is for providers that ignore the condition on a put.
        if self.manifest_version() == base:
            with self._request(MANIFEST), suppress(AlreadyExistsError, PreconditionError):
                return _version(self._store.put(MANIFEST, content, mode=base or "create"))
        # The put may have succeeded with its response lost, so that only its retry was refused.
        version = self.manifest_version()
        if self.read(MANIFEST) != content:
            raise OvertakenError(
                f"{self.name}/{MANIFEST} was changed by another writer in the meantime. Unless the "
                "store's reply was lost, nothing was published; try again"
            )
        return version

    def upload(self, path: Path) -> None:
        self.put(path.name, path)

    def has(self, name: str) -> bool:
        with self._request(name), suppress(FileNotFoundError):
            return bool(self._store.head(name))
        return False

    def delete_all(self, names: list[str]) -> None:
        with ThreadPoolExecutor(REQUESTS_AT_ONCE) as requests:
            list(requests.map(self.delete, names))

    def identity(self) -> str:
        return self.name

    def modified(self) -> dict[str, float]:
        with self._request(""):
            objects = self._store.list_with_delimiter()["objects"]
        return {each["path"]: each["last_modified"].timestamp() for each in objects}

    def delete(self, name: str) -> None:
        with self._request(name), suppress(FileNotFoundError):  # which GCS and Azure raise
            self._store.delete(name)

    @contextmanager
    def _request(self, name: str, if_missing: type[StorageError] = StorageError) -> Iterator[None]:
        claim_obstore(self.name)
        try:
            yield
        except (BaseError, OSError, ValueError) as error:
            cause = " ".join(str(error).partition("Debug source")[0].split())
            kind = if_missing if isinstance(error, FileNotFoundError) else StorageError
            raise kind(f"{self.name}/{name}: {cause}") from error


def _version(found: Any) -> Version:
    return {key: found[key] for key in ("e_tag", "version") if found[key]}


def _check_usable(url: str) -> None:
    """Refuses URLs that obstore silently truncates, and settings that it fails on cryptically."""
    if "#" in url or "?" in url:
        raise StorageError(f"{url}: a store's URL cannot hold # or ?")
    if url.startswith("s3:"):
        for name, value in os.environ.items():
            if name.startswith("AWS_") and value != value.strip():
                raise StorageError(f"{name} begins or ends with white space, such as a newline")
        endpoint = os.environ.get("AWS_ENDPOINT_URL", "")
        if endpoint.startswith("http:") and os.environ.get("AWS_ALLOW_HTTP", "") in ("", "false"):
            raise StorageError("AWS_ENDPOINT_URL has no TLS; to use it, set AWS_ALLOW_HTTP=true")
