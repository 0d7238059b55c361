"""JSON Lines in UTF-8, parsed a block of lines at a time, on all the cores."""

import io
from codecs import BOM_UTF8
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import closing
from functools import lru_cache, partial
from typing import Any, NamedTuple

import msgspec

from asc_contract.limits import MAX_RECORD_SIZE
from asc_core.reading.json_vectors import JsonVectorPacker
from asc_core.reading.records import PackedVector, Record, RecordParser
from asc_core.reading.source import Source
from asc_core.reading.streams import Unread
from asc_core.workers import TASK_BYTES

# After this many lines in a row without a vector that can be packed, a block stops looking for one.
MOST_MISSES = 8

_decode = msgspec.json.Decoder(dict).decode
_decode_top_level = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_decode_value = msgspec.json.Decoder().decode
_decode_records = msgspec.msgpack.Decoder(list[Record]).decode


class _Parsed(NamedTuple):
    records: bytes  # MessagePack, which is much quicker than a pickle
    has_seen_title: bool
    rest: Unread | None  # from the first line that is not one whole object


def read_lines(source: Source) -> Generator[Record, None, Unread | None]:
    """Stops at a line that is not one whole object, and returns what it has read from there on."""
    unanswered: deque[bytes] = deque()

    def read_block() -> bytes:
        return source.stream.read(TASK_BYTES) + source.stream.readline(MAX_RECORD_SIZE)

    def blocks(block: Unread) -> Iterator[Unread]:
        while block.content:
            unanswered.append(block.content)
            yield block
            block = block.followed_by(read_block())

    first = Unread(read_block())
    if first.content.startswith(BOM_UTF8):
        first = first.after(len(BOM_UTF8))
    if first.content.lstrip().startswith(b"["):  # one line may then be the whole file
        return first
    make_job = partial(_BlockParser, source.name, source.parser)
    with closing(source.workers.map(make_job, blocks(first))) as answers:
        for records, has_seen_title, rest in answers:
            unanswered.popleft()
            source.parser.has_seen_title |= has_seen_title
            yield from _decode_records(records)
            if rest:
                return rest._replace(content=b"".join([rest.content, *unanswered]))
    return None


class _BlockParser:
    def __init__(self, name: str, parser: RecordParser) -> None:
        self._name, self._parser, self._pack = name, parser, JsonVectorPacker().pack
        self._vector_field = lru_cache(1024)(parser.vector_field)

    def __call__(self, block: Unread) -> _Parsed:
        records, rest, misses, size = [], None, 0, 0
        for number, line in enumerate(io.BytesIO(block.content), block.lines + 1):
            if not line.isspace():
                try:
                    fields = self._with_packed_vector(line) if misses < MOST_MISSES else None
                    misses = 0 if fields else misses + 1
                    fields = fields or _decode(line)
                except (msgspec.DecodeError, UnicodeError, RecursionError):
                    rest = block.after(size)
                    break
                records.append(self._parser.parse(f"{self._name}:{number}", fields))
            size += len(line)
        return _Parsed(msgspec.msgpack.encode(records), self._parser.has_seen_title, rest)

    def _with_packed_vector(self, line: bytes) -> dict[str, Any] | None:
        fields: dict[str, Any] = _decode_top_level(line)
        vector = self._vector_field(tuple(fields))
        if vector not in fields or not (packed := self._pack(fields[vector])):
            return None
        for name, value in fields.items():
            fields[name] = PackedVector(*packed) if name == vector else _decode_value(value)
        return fields
