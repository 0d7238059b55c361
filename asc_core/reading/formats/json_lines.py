"""JSON Lines in UTF-8, read a block of lines at a time."""

import io
from codecs import BOM_UTF8
from collections.abc import Generator, Iterator
from functools import cache, partial
from typing import Any

import msgspec

from asc_contract.limits import MAX_RECORD_SIZE
from asc_core.reading.blocks import parse_blocks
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


def read_lines(source: Source) -> Generator[Record, None, Unread | None]:
    """Stops at a line that is not one whole object, and returns what it has read from there on."""
    unfinished: list[Unread] = []

    def read_block() -> bytes:
        return source.stream.read(TASK_BYTES) + source.stream.readline(MAX_RECORD_SIZE)

    def blocks(block: Unread) -> Iterator[Unread]:
        while block.content:
            # Workers are sent several blocks ahead, which must not all be pieces of one huge line.
            if len(block.content) >= MAX_RECORD_SIZE and not block.content.endswith(b"\n"):
                unfinished.append(block)
                return
            yield block
            block = block.followed_by(read_block())

    first = Unread(read_block())
    if first.content.startswith(BOM_UTF8):
        first = first.after(len(BOM_UTF8))
    if first.content.lstrip().startswith(b"["):  # one line may then be the whole file
        return first
    read = partial(_objects, source.name)
    rest = yield from parse_blocks(blocks(first), read, source.parser, source.workers)
    rest += unfinished
    return rest[0]._replace(content=b"".join(each.content for each in rest)) if rest else None


def _objects(
    name: str, parser: RecordParser, block: Unread
) -> Generator[tuple[str, object], None, Unread | None]:
    pack, vector_field = JsonVectorPacker().pack, cache(parser.vector_field)

    def with_packed_vector(line: bytes) -> dict[str, Any] | None:
        fields: dict[str, Any] = _decode_top_level(line)
        vector = vector_field(tuple(fields))
        if vector not in fields or not (packed := pack(fields[vector])):
            return None
        for key, value in fields.items():
            fields[key] = PackedVector(*packed) if key == vector else _decode_value(value)
        return fields

    misses = size = 0
    for number, line in enumerate(io.BytesIO(block.content), block.lines + 1):
        if not line.isspace():
            try:
                fields = with_packed_vector(line) if misses < MOST_MISSES else None
                misses = 0 if fields else misses + 1
                fields = fields or _decode(line)
            except (msgspec.DecodeError, UnicodeError, RecursionError):
                return block.after(size)
            yield f"{name}:{number}", fields
        size += len(line)
    return None
