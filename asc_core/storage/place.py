"""Where an index is kept: a folder, or a prefix in an object store."""

import logging
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from numbers import Real
from pathlib import Path
from time import time

from asc_contract.errors import CorruptIndexError, IndexVersionError, InputError, StorageError
from asc_core.storage.container import DATA_FILE, Arrays, FileEntry
from asc_core.storage.manifest import MANIFEST, Manifest

# How long a replaced generation's files are kept, for readers that are still opening or using it.
GRACE_SECONDS = 300.0
RETIRED = re.compile(r"generation-\d{1,20}-[0-9a-f]{16}\.json")

# A sweep writes this file, whose modification time tells it the time on the place's own clock.
SWEPT = ".asc-swept"
# A sweep reads every retired manifest. If more than MANY_RETIRED remain, it leaves its time in
# SWEPT, and commits skip sweeping for a tenth of the grace period. That keeps the average cost of
# sweeping per commit constant, however fast commits come.
MANY_RETIRED = 16
SWEEPS_PER_GRACE_PERIOD = 10


def checked_grace(seconds: object) -> float:
    if not (isinstance(seconds, Real) and float(seconds) >= 0):
        raise InputError(f"grace must be a number of seconds, 0 or more, not {seconds!r}")
    return float(seconds)


def retired_name(generation_id: str) -> str:
    return f"generation-{generation_id}.json"


class Place(ABC):
    name: str
    is_local: bool
    # Seconds to keep a file that no manifest names, as it may belong to a write in progress.
    abandoned_after: float

    @abstractmethod
    def read(self, name: str) -> bytes | None:
        """Returns a file's content, or None if there is no such file."""

    @abstractmethod
    def load(self, file: FileEntry) -> Arrays:
        """Returns a data file's arrays. Raises CorruptIndexError if it fails verification."""

    @abstractmethod
    def chunks(self, file: FileEntry) -> Iterator[bytes]:
        """Yields a data file's bytes without verifying their checksum."""

    @abstractmethod
    def modified(self) -> dict[str, float]:
        """Each file's modification time, by name."""

    @abstractmethod
    def put(self, name: str, content: bytes) -> None:
        """Writes a file, with no promise that it survives a crash."""

    @abstractmethod
    def delete(self, name: str) -> None: ...

    @abstractmethod
    def identity(self) -> str:
        """A string that distinguishes this place from a copy of it."""

    def manifest(self, name: str = MANIFEST) -> Manifest | None:
        content = self.read(name)
        return None if content is None else Manifest.decode(content, f"{self.name}/{name}")

    def current(self) -> Manifest:
        if not (manifest := self.manifest()):
            raise StorageError(f"{self.name} is not an index: {self.why_no_index()}")
        return manifest

    def why_no_index(self) -> str:
        return f"it has no {MANIFEST}"

    def replaceable(self, name: str = MANIFEST) -> Manifest | None:
        """As `manifest`, but None if it is corrupt or of another version, so it can be replaced."""
        try:
            return self.manifest(name)
        except (CorruptIndexError, IndexVersionError):
            return None

    def generation(self, generation_id: str) -> Manifest | None:
        """The manifest with this id, if that generation is current or is still kept."""
        if (current := self.current()).generation_id == generation_id:
            return current
        return (
            self.manifest(name) if RETIRED.fullmatch(name := retired_name(generation_id)) else None
        )

    def retired(self) -> list[str]:
        """The names of the earlier generations' manifests, the latest first."""
        times = self.modified()
        return sorted(filter(RETIRED.fullmatch, times), key=times.__getitem__, reverse=True)

    def retired_with(self, number: int) -> list[Manifest]:
        """The earlier generations with this number. After a restore there can be several."""
        start = retired_name(f"{number}-").removesuffix(".json")
        found = (self.replaceable(name) for name in self.retired() if name.startswith(start))
        return list(filter(None, found))

    def upload(self, path: Path) -> None:
        """Copies a file in, under its own name."""
        self.put(path.name, path.read_bytes())

    def delete_all(self, names: list[str]) -> None:
        for name in names:
            self.delete(name)

    def sweep(self, current: Manifest, grace: float) -> dict[str, float] | None:
        """Deletes the generations that were replaced more than `grace` seconds ago.

        Returns the seconds that are left for each file of the others, or None if it did not look.
        """
        if self._was_swept_within(grace / SWEEPS_PER_GRACE_PERIOD):
            return None
        self.put(SWEPT, b"")
        times = self.modified()
        # A store has no lock, so a later push may have published since. Leave the sweep to it.
        is_current = self.replaceable() == current
        left = self._delete_expired(current, grace, times) if is_current else None
        if sum(map(bool, map(RETIRED.fullmatch, left or ()))) > MANY_RETIRED:
            self.put(SWEPT, str(time()).encode())
        else:
            self.delete(SWEPT)
        return left

    @contextmanager
    def cleaning_up(self) -> Iterator[None]:
        """Logs a failure to clean up instead of raising it, as the commit has already succeeded."""
        try:
            yield
        except (OSError, StorageError) as error:
            logging.getLogger("asc_core").warning("Old files could not be removed: %s", error)

    def _was_swept_within(self, seconds: float) -> bool:
        """Uses the hosts' clocks. Skew changes when a sweep runs, but never what it deletes."""
        with suppress(ValueError):
            return 0 <= time() - float(self.read(SWEPT) or "") < seconds
        return False

    def _delete_expired(
        self, current: Manifest, grace: float, times: dict[str, float]
    ) -> dict[str, float]:
        published = times.get(MANIFEST, 0.0)
        now, left, expired = times.get(SWEPT, published), dict[str, float](), set[str]()
        for name in sorted(filter(RETIRED.fullmatch, times), key=times.__getitem__):
            files = self._files_of(name)
            if grace and (seconds := times[name] + grace - now) > 0:
                left |= dict.fromkeys([name, *files], seconds)
            else:
                expired.update(files)
                self.delete(name)
        in_use = {file.name for file in current.files}
        for name in filter(DATA_FILE.fullmatch, times.keys() - left.keys() - in_use):
            # A file newer than the manifest is being reused by a push in progress, so keep it.
            has_expired = name in expired and times[name] <= published
            if has_expired or now - times[name] >= self.abandoned_after:
                self.delete(name)
        return {name: seconds for name, seconds in left.items() if name not in in_use}

    def _files_of(self, retired: str) -> list[str]:
        """Finds the names without decoding the manifest, as there can be tens of thousands."""
        return [
            each[0] for each in DATA_FILE.finditer((self.read(retired) or b"").decode("latin-1"))
        ]
