"""Files and standard input, decompressed and decoded."""

import codecs
import errno
import io
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TextIO

import numpy as np

from asc_contract.errors import InputError

STDIN = Path("-")
# Magic numbers. A zstd file can also start with any of 16 skippable frames, as pzstd's files do.
COMPRESSIONS = {
    "gzip": (b"\x1f\x8b",),
    "zstd": (b"\x28\xb5\x2f\xfd", *((0x184D2A50 + n).to_bytes(4, "little") for n in range(16))),
}
COMPRESSED_SUFFIXES = (".gz", ".gzip", ".zst", ".zstd")
BUFFER_BYTES = 1 << 16
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)  # a full disk, or a quota or size limit


class Unread(NamedTuple):
    """Bytes that were taken from a stream, and how many bytes and lines came before them."""

    content: bytes = b""
    size: int = 0
    lines: int = 0

    def after(self, size: int) -> "Unread":
        return Unread(self.content[:size], self.size, self.lines).followed_by(self.content[size:])

    def followed_by(self, content: bytes) -> "Unread":
        return Unread(content, self.size + len(self.content), self.lines + _lines_in(self.content))


_NOTHING = Unread()


def _lines_in(content: bytes) -> int:
    """Several times faster than `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(content, np.uint8) == ord("\n")))


class _Observed(io.RawIOBase):
    """Calls `watch` on each chunk read. It fills whole buffers, so `peek` works on a pipe."""

    def __init__(self, source: Any, watch: Callable[[bytes], object], first: bytes = b"") -> None:
        self._source, self._watch, self._first = source, watch, io.BytesIO(first)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._watch(data := self._first.read(len(buffer)) or self._source.read(len(buffer)))
        buffer[: len(data)] = data
        return len(data)


def name_of(path: Path) -> str:
    return "standard input" if path == STDIN else str(path)


def suffix_of(path: Path) -> str:
    """The lower-case suffix, ignoring compression: ".csv" for "a.CSV.gz"."""
    suffix = path.suffix.lower()
    return Path(path.stem).suffix.lower() if suffix in COMPRESSED_SUFFIXES else suffix


@contextmanager
def opened(
    path: Path, advance: Callable[[int], object] = lambda _: None
) -> Iterator[io.BufferedReader]:
    """Opens and decompresses a file. `advance` gets the size of each raw chunk, for progress."""
    try:
        with ExitStack() as stack:
            file = sys.stdin.buffer if path == STDIN else stack.enter_context(path.open("rb"))
            stream: io.BufferedReader[Any]
            stream = io.BufferedReader(_Observed(file, lambda b: advance(len(b))), BUFFER_BYTES)
            for codec, magic in COMPRESSIONS.items():
                if stream.peek().startswith(magic):
                    import pyarrow  # unlike zstandard, it notices a file that is cut short

                    content = stack.enter_context(pyarrow.CompressedInputStream(stream, codec))
                    stream = io.BufferedReader(_Observed(content, len), BUFFER_BYTES)
            yield stream
    except OSError as error:
        if error.errno in NO_ROOM:  # readers write nothing but temporary copies
            raise InputError(
                f"no room in {tempfile.gettempdir()} for a temporary copy of {name_of(path)}: "
                f"{error.strerror}; set TMPDIR to another folder"
            ) from error
        raise InputError(f"cannot read {name_of(path)}: {error.strerror or error}") from error


def is_utf8(encoding: str) -> bool:
    return codecs.lookup(encoding).name in ("utf-8", "utf-8-sig")


@contextmanager
def text_of(
    stream: BinaryIO, path: Path, encoding: str, start: Unread = _NOTHING
) -> Iterator[TextIO]:
    """Decodes a stream, with universal newlines. A decoding error names its line and byte."""
    size, lines = start.size, start.lines

    def count(data: bytes) -> None:
        nonlocal size, lines
        size, lines = size + len(data), lines + _lines_in(data)

    counted: Any = _Observed(stream, count, start.content)
    try:
        yield io.TextIOWrapper(counted, "utf-8-sig" if is_utf8(encoding) else encoding)
    except UnicodeError as error:
        rest = error.object[error.start :] if isinstance(error, UnicodeDecodeError) else b""
        line = lines - rest.count(b"\n") + 1
        raise InputError(
            f"{name_of(path)}:{line}: byte {size - len(rest) + 1} of the file is not "
            f"{encoding.upper()}; name its encoding with --encoding, such as cp1252 or utf-16"
        ) from error


@contextmanager
def seekable(stream: io.BufferedReader, path: Path) -> Iterator[BinaryIO]:
    """The file itself or, if it is compressed or a pipe, a copy of its content."""
    with ExitStack() as stack:
        if path != STDIN and path.is_file():
            file = stack.enter_context(path.open("rb"))
            if stream.peek().startswith(file.peek()[:8]):
                yield file
                return
        copy = stack.enter_context(tempfile.TemporaryFile())
        shutil.copyfileobj(stream, copy)
        copy.seek(0)
        yield copy
