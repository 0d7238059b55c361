"""Turns metadata into keys: bytes that sort as the values do, so a comparison is a range of keys.

A key is a field's path, SEPARATOR, a letter for the kind of value, and then the value.
"""

import re
import struct
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from hashlib import blake2b
from typing import Any

from asc_contract.limits import MAX_FIELD_BYTES, MAX_FILTER_DEPTH, MAX_ORDERED_BYTES

SEPARATOR = b"\xff"  # no UTF-8 has this byte
BOOLEAN, EMBEDDING, LIST, NUMBER, OBJECT, STRING, TIME, NULL = (bytes([c]) for c in b"belnostz")
KIND_NAMES = {
    BOOLEAN: "booleans",
    EMBEDDING: "embeddings",
    LIST: "lists",
    NUMBER: "numbers",
    OBJECT: "objects",
    STRING: "strings",
    TIME: "ISO dates",
    NULL: "nulls",
}

# A longer list with floats in it counts as an embedding, as a key per item would dwarf the index.
LONGEST_FRACTIONS = 64

ISO_TIME = re.compile(
    r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?(?:Z|[+-]\d\d(?::?\d\d)?)?)?", re.ASCII
)
EPOCH, MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)
SIGN = 1 << 63


def keys_of(metadata: dict[str, Any], prefix: bytes = b"", depth: int = 0) -> Iterator[bytes]:
    """Yields a document's keys. As in MongoDB, each item of a list is a value of the field too."""
    for name, whole in metadata.items():
        if len(path := prefix + name.encode()) > MAX_FIELD_BYTES:
            continue
        yield path + SEPARATOR + (key := value_key(whole))
        for value in whole if key.startswith(LIST) else (whole,):
            if value is not whole:
                yield path + SEPARATOR + value_key(value)
            if isinstance(value, dict) and depth < MAX_FILTER_DEPTH:
                yield from keys_of(value, path + b".", depth + 1)


def value_key(value: object, depth: int = 0) -> bytes:
    if isinstance(value, str):
        moment = microseconds(value)
        return STRING + _shortened(value.encode()) if moment is None else time_key(moment)
    if isinstance(value, bool):
        return BOOLEAN + bytes([value])
    if isinstance(value, int | float):
        return NUMBER + _ordered(value)
    if isinstance(value, list) and depth < MAX_FILTER_DEPTH:
        if len(value) > LONGEST_FRACTIONS and any(type(each) is float for each in value):
            return EMBEDDING
        keys = [value_key(each, depth + 1) for each in value]
        return LIST + _digest(b"".join(bytes([len(key)]) + key for key in keys))
    return NULL if value is None else OBJECT


def microseconds(text: str) -> int | None:
    """Microseconds since 1970 of an ISO date or time, or None. A time with no zone is in UTC."""
    if not ISO_TIME.fullmatch(text):
        return None
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return None
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - EPOCH) // MICROSECOND


def time_key(moment: int) -> bytes:
    return TIME + (moment + SIGN).to_bytes(8)


def _ordered(number: int | float) -> bytes:
    """Sortable bytes: the nearest float64, then the remainder, which keeps large integers exact."""
    nearest = float(max(-1e308, min(number, 1e308)) if isinstance(number, int) else number) + 0.0
    bits = int.from_bytes(struct.pack(">d", nearest))
    rest = max(-SIGN, min(number - int(nearest), SIGN - 1)) if isinstance(number, int) else 0
    return (bits ^ (2 * SIGN - 1 if bits & SIGN else SIGN)).to_bytes(8) + (rest + SIGN).to_bytes(8)


def _shortened(text: bytes) -> bytes:
    """Cuts a long string to a prefix, which orders it against short strings, and a hash."""
    return text if len(text) <= MAX_ORDERED_BYTES else text[:MAX_ORDERED_BYTES] + _digest(text)


def _digest(content: bytes) -> bytes:
    return blake2b(content, digest_size=20).digest()
