"""What an index's latest writes did, by their keys, so that a write that is sent again is known.

Receipts are committed with the changes that they stand for, and so outlast a writer's crash.
"""

from pathlib import Path

import msgspec

from asc_contract.commit import Commit
from asc_contract.limits import KEYS_KEPT
from asc_core.storage.container import FileEntry, unpack, verifying, write_packed
from asc_core.storage.manifest import MANIFEST, Count, ReceiptsEntry
from asc_core.storage.place import Place

# The manifest holds this many. Files are merged as they grow, and the oldest is dropped whole.
MOST_IN_MANIFEST = 48
MOST_IN_FILE = 8192
MOST_UNKNOWN_IDS = 20
MAX_FILE_BYTES = 1 << 30


class Receipt(msgspec.Struct, array_like=True, gc=False):
    content: bytes  # a digest of what the write asked for
    outcome: tuple[Count, Count, Count, Count, Count, list[str], Count]  # a Commit's fields

    @staticmethod
    def of(content: bytes, commit: Commit) -> "Receipt":
        brief = msgspec.structs.replace(commit, unknown_ids=commit.unknown_ids[:MOST_UNKNOWN_IDS])
        return Receipt(content, msgspec.structs.astuple(brief))


UNCOMMITTED = ReceiptsEntry(latest=b"?")  # equal to no manifest's

Run = dict[bytes, Receipt]  # by a digest of the key

_decode_run = msgspec.msgpack.Decoder(Run).decode


class Receipts:
    def __init__(self, place: Place, entry: ReceiptsEntry | None) -> None:
        self.entry = entry
        self._files: list[tuple[FileEntry, Run]] = []
        for file in entry.files if entry else ():
            with verifying(f"{place.name}/{file.name}"):
                content = unpack(place.load(file)["packed"], MAX_FILE_BYTES)
                self._files.append((file, _decode_run(content)))
        with verifying(f"{place.name}/{MANIFEST}"):
            self._latest = _decode_run(entry.latest) if entry and entry.latest else {}

    def find(self, key: bytes) -> Receipt | None:
        runs = (self._latest, *(run for _, run in self._files))
        return next((run[key] for run in runs if key in run), None)

    def write(self, folder: Path, new: Run) -> ReceiptsEntry:
        self.entry = UNCOMMITTED  # in case this fails
        self._latest |= new
        if len(self._latest) > MOST_IN_MANIFEST:
            run, self._latest = self._latest, {}
            while self._files and len(self._files[-1][1]) <= min(
                2 * len(run), MOST_IN_FILE - len(run)
            ):
                run = self._files.pop()[1] | run
            file = write_packed(folder, "index", "receipts", msgspec.msgpack.encode(run))
            self._files.append((file, run))
            while sum(len(run) for _, run in self._files[1:]) >= KEYS_KEPT:
                del self._files[0]
        files = tuple(file for file, _ in self._files)
        self.entry = ReceiptsEntry(files, msgspec.msgpack.encode(self._latest))
        return self.entry
