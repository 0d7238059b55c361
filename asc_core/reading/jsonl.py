"""JSON Lines, one value at a time."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import msgspec

from asc_core.errors import InputError
from asc_core.limits import MAX_RECORD_BYTES


def read_jsonl(
    path: Path, advance: Callable[[int], object] = lambda _: None
) -> Iterator[tuple[str, object]]:
    """Yields each value with its place ("file:line"), and tells `advance` the bytes read."""
    try:
        with path.open("rb") as file:
            lines = iter(partial(file.readline, MAX_RECORD_BYTES + 1), b"")
            for number, line in enumerate(lines, 1):
                advance(len(line))
                place = f"{path}:{number}"
                if text := _decode(line, place).rstrip():
                    yield place, _parse(text, place)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error


def _decode(line: bytes, place: str) -> str:
    if len(line) > MAX_RECORD_BYTES:
        raise InputError(f"{place}: the line is longer than {MAX_RECORD_BYTES >> 20} MiB")
    try:
        return line.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(
            f"{place}: byte {error.start + 1} is not UTF-8; is the file compressed, or in "
            "another encoding?"
        ) from error


def _parse(text: str, place: str) -> object:
    try:
        try:
            return msgspec.json.decode(text)
        except msgspec.DecodeError:
            # Python writes NaN and Infinity, which are not JSON. Reading them lets the error
            # about such a weight name its record and term.
            return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{place}: not one JSON object a line: {error.msg} at column {error.colno}"
        ) from error
    except (RecursionError, ValueError) as error:
        raise InputError(f"{place}: {error}") from error
