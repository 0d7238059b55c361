"""Parses a file's blocks into records on all the cores, for the formats that can be cut up."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import msgspec

from asc_core.reading.records import Record, RecordParser
from asc_core.workers import Workers

Block = TypeVar("Block")
# Yields the origin and the fields of each row. If it gives up, it returns the rest of its block.
ReadBlock = Callable[[RecordParser, Block], Generator[tuple[str, object], None, Block | None]]

_decode_records = msgspec.msgpack.Decoder(list[Record]).decode


def parse_blocks(
    blocks: Iterable[Block], read: ReadBlock[Block], parser: RecordParser, workers: Workers
) -> Generator[Record, None, list[Block]]:
    """If `read` gives up, returns all that has been taken from `blocks` from that point on."""
    unanswered: deque[Block] = deque()

    def remembered() -> Iterator[Block]:
        for block in blocks:
            unanswered.append(block)
            yield block

    with closing(workers.map(partial(_Parse, read, parser), remembered())) as answers:
        for records, has_seen_title, rest in answers:
            unanswered.popleft()
            parser.has_seen_title |= has_seen_title
            yield from _decode_records(records)
            if rest is not None:
                return [rest, *unanswered]
    return []


@dataclass(frozen=True)
class _Parse:
    read: ReadBlock[Any]
    parser: RecordParser

    def __call__(self, block: Any) -> tuple[bytes, bool, Any]:
        """The records go back as MessagePack, which is much quicker than a pickle."""
        rows, records = self.read(self.parser, block), []
        try:
            while True:
                records.append(self.parser.parse(*next(rows)))
        except StopIteration as end:
            return msgspec.msgpack.encode(records), self.parser.has_seen_title, end.value
