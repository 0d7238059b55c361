"""What the reader of a format is given."""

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
from asc_core.reading.options import Reading
from asc_core.reading.records import RecordParser
from asc_core.reading.streams import name_of, text_of

log = logging.getLogger("asc_core")


@dataclass(frozen=True)
class Source:
    path: Path
    stream: io.BufferedReader
    reading: Reading
    parser: RecordParser
    folder: Path | None  # in which the file was found, if it was not named itself

    @property
    def name(self) -> str:
        return name_of(self.path)

    def text(self) -> AbstractContextManager[TextIO]:
        return text_of(self.stream, self.path, self.reading.encoding)

    def whole_text(self) -> str:
        with self.text() as text:
            return within_limit(self.name, text.read(MAX_RECORD_SIZE + 1))

    def lines(self, text: TextIO) -> Iterator[str]:
        for number, line in enumerate(iter(partial(text.readline, MAX_RECORD_SIZE + 1), ""), 1):
            yield (
                line
                if len(line) <= MAX_RECORD_SIZE
                else within_limit(f"{self.name}:{number}", line)
            )


def within_limit(origin: str, text: str) -> str:
    if len(text) > MAX_RECORD_SIZE:
        raise InputError(f"{origin}: a record is longer than {MAX_RECORD_SIZE:,} characters")
    return text
