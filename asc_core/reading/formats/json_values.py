"""JSON Lines, arrays of objects, and objects that follow each other over any number of lines."""

import json
import re
from collections.abc import Iterator
from typing import TextIO

from asc_contract.errors import InputError
from asc_core.reading.formats.json_lines import read_lines
from asc_core.reading.records import Record
from asc_core.reading.source import Source, within_limit
from asc_core.reading.streams import Unread, is_utf8, text_of

CHUNK = 1 << 20
NOT_SPACE = re.compile(r"[^\s\ufeff]")  # concatenated files can have byte-order marks inside


def read_json(source: Source) -> Iterator[Record]:
    """Reads JSON Lines, which is several times faster, until a line is not one whole object."""
    encoding = source.reading.encoding
    rest = (yield from read_lines(source)) if is_utf8(encoding) else Unread()
    if rest is not None:
        with text_of(source.stream, source.path, encoding, rest) as text:
            for origin, value in _Scanner(source.name, text, rest.lines + 1).values():
                yield source.parser.parse(origin, value)


class _Scanner:
    """Decodes one value at a time from a sliding window on the text, with the `json` module.

    That module also reads NaN and Infinity, so the error about such a weight can name its term.
    """

    def __init__(self, name: str, text: TextIO, line: int) -> None:
        self._name, self._text, self._window, self._at, self._line = name, text, "", 0, line
        self._decode = json.JSONDecoder().raw_decode

    def values(self) -> Iterator[tuple[str, object]]:
        while self._next():
            if not self._take("["):
                yield self._value()
                continue
            while not self._take("]"):
                yield self._value()
                if not self._take(",") and self._next() != "]":
                    raise InputError(f"{self._origin}: expected a comma, or the array's end")

    @property
    def _origin(self) -> str:
        return f"{self._name}:{self._line}"

    def _next(self) -> str:
        """Moves to the next character that is not white space. Empty at the end."""
        while not (found := NOT_SPACE.search(self._window, self._at)):
            self._move(len(self._window))
            if not self._grow():
                return ""
        self._move(found.start())
        return found[0]

    def _take(self, character: str) -> bool:
        is_next = self._next() == character
        self._at += is_next
        return is_next

    def _value(self) -> tuple[str, object]:
        self._next()
        origin = self._origin
        while True:
            try:
                value, end = self._decode(self._window, self._at)
            except json.JSONDecodeError as error:
                line = self._line + self._window.count("\n", self._at, error.pos)
                # No token spans lines, so a newline after the error rules out a cut-off value.
                if self._window.find("\n", error.pos) >= 0 or not self._grow():
                    where = f"column {error.colno}" if line == self._line else f"line {line}"
                    cause = error.msg.removesuffix(" at")
                    raise InputError(f"{origin}: not valid JSON: {cause} at {where}") from error
            except (RecursionError, ValueError) as error:
                raise InputError(f"{origin}: {error}") from error
            else:
                self._move(end)
                return origin, value

    def _move(self, to: int) -> None:
        self._line += self._window.count("\n", self._at, to)
        self._at = to

    def _grow(self) -> bool:
        kept = within_limit(self._origin, self._window[self._at :])
        more = self._text.read(max(CHUNK, len(kept)))
        self._window, self._at = kept + more, 0
        return bool(more)
