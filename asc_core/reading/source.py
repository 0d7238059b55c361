"""An open file and its reading options, as each format's reader receives them."""

import io
import logging
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TextIO

from asc_contract.errors import InputError
from asc_contract.limits import MAX_RECORD_SIZE
from asc_core.reading.options import ReadOptions
from asc_core.reading.records import RecordParser
from asc_core.reading.streams import BUFFER_BYTES, name_of, text_of
from asc_core.workers import Workers

log = logging.getLogger("asc_core")


@dataclass(frozen=True)
class Source:
    path: Path
    stream: io.BufferedReader
    reading: ReadOptions
    parser: RecordParser
    folder: Path | None  # the source folder that held the file; None if the user named the file
    workers: Workers

    @property
    def name(self) -> str:
        return name_of(self.path)

    def text(self) -> AbstractContextManager[TextIO]:
        return text_of(self.stream, self.path, self.reading.encoding)

    def whole_text(self) -> str:
        with self.text() as text:
            # A read allocates all that it asks for, which would take longer than a small file does.
            if len(start := text.read(BUFFER_BYTES)) < BUFFER_BYTES:
                return start
            return within_limit(self.name, start + text.read(MAX_RECORD_SIZE + 1 - len(start)))

    def lines(self, text: TextIO) -> Iterator[str]:
        for number, line in enumerate(iter(partial(text.readline, MAX_RECORD_SIZE + 1), ""), 1):
            is_short = len(line) <= MAX_RECORD_SIZE  # formatting every line's origin would be slow
            yield line if is_short else within_limit(f"{self.name}:{number}", line)


def within_limit(origin: str, text: str) -> str:
    if len(text) > MAX_RECORD_SIZE:
        raise InputError(f"{origin}: a record is longer than {MAX_RECORD_SIZE:,} characters")
    return text
