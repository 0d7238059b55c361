"""The format of every data file: a versioned header, named arrays and a checksum."""

import functools
import os
import re
import struct
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
import xxhash
import zstandard
from numpy.typing import NDArray

from asc_contract.errors import CorruptIndexError, IndexVersionError
from asc_core.cores import usable_cores
from asc_core.storage.frames import Frames, write_frames
from asc_core.storage.spill import SpilledBytes

FORMAT_VERSION = 2
OLDEST_VERSION = 1  # format_1.py migrates what has changed since
MAGIC = b"ASCINDEX"
HEADER = struct.Struct("<8sII")  # magic, version, bytes in the table of contents
CHECKSUM_BYTES = 8
ALIGNMENT = 64
DATA_FILE = re.compile(
    r"(shard\d+|index)-[0-9a-f]{16}\."
    r"(postings|positions|fields|attributes|deletions|frequencies|changes|catalogue|synonyms|receipts)"
)

# The arrays of each kind of file, and their dtypes. All other kinds hold PACKED.
CONTENTS = {
    "postings": {
        "term_records": "|u1",
        "term_table": "<u4",
        "ranks": "<u4",
        "lengths": "<u4",
        "id_cells": "<u8",
        "id_overflow": "|u1",
    },
    "positions": {"starts": "<u4", "blocks": "|u1"},
    "fields": {"starts": "|u1", "records": "|u1", "pairs": "<u2", "packed": "|u1"},
    "attributes": {
        "columns": "<u4",
        "names": "|u1",
        "values": "|u1",
        "ends": "<u4",
        "offsets": "<u4",
        "slots": "<u4",
    },
}
PACKED = {"packed": "|u1"}
# A compressed file has these arrays instead. They unpack to the file as it would have been.
COMPRESSED = {"frames": "|u1", "frame_ends": "<i8"}
# By version and kind, the files whose arrays differ from today's.
EARLIER_CONTENTS = {
    (1, "fields"): {"blocks": "|u1", "block_offsets": "<i8", "first_rows": "<u4", "rows": "<u4"},
    (1, "attributes"): {
        "key_cells": "<u8",
        "key_overflow": "|u1",
        "offsets": "<i8",
        "slots": "<u4",
    },
}

Arrays = Mapping[str, NDArray[Any]]
Writable = Mapping[str, NDArray[Any] | SpilledBytes]


class FileEntry(msgspec.Struct, frozen=True):
    """The manifest's record of a data file."""

    name: str
    size: int
    checksum: str

    def __post_init__(self) -> None:
        # A manifest from a store must not be able to name a path outside its folder.
        if not DATA_FILE.fullmatch(self.name) or self.size < HEADER.size + CHECKSUM_BYTES:
            raise ValueError(f"{self.name!r} of {self.size} bytes cannot be a file of an index")

    @property
    def kind(self) -> str:
        return self.name.partition(".")[2]


class _Section(msgspec.Struct, array_like=True):
    name: str
    dtype: str
    count: Annotated[int, msgspec.Meta(ge=0, lt=2**56)]


def write_arrays(
    folder: Path, stem: str, suffix: str, arrays: Writable, compress: bool = False
) -> FileEntry:
    """Writes a file durably. It is named after its checksum, so a name never changes meaning."""
    if compress:
        arrays = write_frames(functools.partial(_pieces, arrays)) or arrays
    digest = xxhash.xxh3_64()
    partial = folder / f"{stem}-{suffix}.partial"
    with partial.open("wb") as file:
        for piece in _pieces(arrays):
            digest.update(piece)
            file.write(piece)
        file.write(digest.digest())
        file.flush()
        os.fsync(file.fileno())
        entry = FileEntry(f"{stem}-{digest.hexdigest()}.{suffix}", file.tell(), digest.hexdigest())
    partial.rename(folder / entry.name)
    return entry


def _pieces(arrays: Writable) -> Iterator[memoryview]:
    """All of a file but its checksum."""
    contents = msgspec.json.encode([_Section(n, a.dtype.str, a.size) for n, a in arrays.items()])
    header = memoryview(HEADER.pack(MAGIC, FORMAT_VERSION, len(contents)) + contents)
    yield from (header, _padding(len(header)))
    for array in arrays.values():
        yield from (
            array.pieces() if isinstance(array, SpilledBytes) else [array.view(np.uint8).data]
        )
        yield _padding(array.size * array.dtype.itemsize)


def _padding(size: int) -> memoryview:
    return memoryview(bytes(-size % ALIGNMENT))


def write_packed(folder: Path, stem: str, suffix: str, content: bytes | memoryview) -> FileEntry:
    """Writes a compressed file. It is meant for data that every generation rewrites."""
    packed = np.frombuffer(zstandard.compress(content, 1), np.uint8)
    return write_arrays(folder, stem, suffix, {"packed": packed})


def unpack(packed: NDArray[np.uint8], most: int) -> bytes:
    """Decompresses at most `most` bytes. Call it inside `verifying`, which wraps its errors."""
    require(0 <= zstandard.frame_content_size(packed.data) <= most, "it unpacks to too many bytes")
    # Streaming allocates only for the real content, whatever size the frame's header claims.
    return zstandard.ZstdDecompressor().decompressobj().decompress(packed.data)


def private_memory(size: int) -> NDArray[np.uint8]:
    """Allocates uninitialised bytes that are aligned like a mapped file's."""
    memory = np.empty(size + ALIGNMENT, np.uint8)
    return memory[-memory.ctypes.data % ALIGNMENT :][:size]


def read_arrays(data: NDArray[np.uint8], entry: FileEntry, path: str) -> Arrays:
    """Verifies a file's checksum, which also pages it in, and returns views of its arrays."""
    magic, version, _ = HEADER.unpack_from(data.data)
    if magic != MAGIC:
        raise CorruptIndexError(f"{path} starts with {magic!r}, not {MAGIC!r}")
    body = data[:-CHECKSUM_BYTES]
    for found in (xxhash.xxh3_64_hexdigest(body.data), data[-CHECKSUM_BYTES:].tobytes().hex()):
        if found != entry.checksum:
            raise CorruptIndexError(f"{path} is damaged: checksum {found}, not {entry.checksum}")
    check_version(path, version)
    expected = EARLIER_CONTENTS.get((version, entry.kind)) or CONTENTS.get(entry.kind, PACKED)
    with verifying(path):
        arrays = _arrays_in(body, expected, COMPRESSED)
    if arrays.keys() != COMPRESSED.keys():
        return arrays
    usable_cores()  # which raises here for a bad setting, so that it is not taken for damage
    with verifying(path):
        frames = Frames(**arrays)
        frames.read_into(body := private_memory(frames.size))
        return _arrays_in(body, expected)


def _arrays_in(body: NDArray[np.uint8], *allowed: dict[str, str]) -> Arrays:
    require(len(body) >= HEADER.size, "it has no header")
    offset, arrays = HEADER.size + HEADER.unpack_from(body.data)[2], {}
    sections = msgspec.json.decode(body[HEADER.size : offset].data, type=list[_Section])
    listed = [(section.name, section.dtype) for section in sections]
    require(listed in [list(each.items()) for each in allowed], "it has the wrong arrays")
    for section in sections:
        offset += -offset % ALIGNMENT
        arrays[section.name] = np.frombuffer(body.data, section.dtype, section.count, offset)
        offset += arrays[section.name].nbytes
    return arrays


@contextmanager
def verifying(path: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, RecursionError, zstandard.ZstdError) as error:
        raise CorruptIndexError(f"{path} has a right checksum, but {error}") from error


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise ValueError(otherwise)


def rises_to(offsets: NDArray[Any], end: int, strictly: bool = False) -> bool:
    """Whether `offsets` ascend from 0 to `end`."""
    steps = np.less if strictly else np.less_equal
    is_spanning = len(offsets) > 0 and offsets[0] == 0 and offsets[-1] == end
    return bool(is_spanning and steps(offsets[:-1], offsets[1:]).all())


def check_version(path: Path | str, version: int, oldest: int = OLDEST_VERSION) -> None:
    if not oldest <= version <= FORMAT_VERSION:
        advice = "upgrade ASC" if version > FORMAT_VERSION else "build the index again"
        known = f"{oldest} to {FORMAT_VERSION}" if oldest < FORMAT_VERSION else FORMAT_VERSION
        raise IndexVersionError(
            f"{path} has format version {version}, and this release reads {known}: {advice}"
        )
