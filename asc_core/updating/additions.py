"""Documents that wait on disk to become a part of their shard."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from asc_core.indexing.partition import Spool, deal
from asc_core.reading.records import Record, decode_record


class Additions:
    def __init__(self, folder: Path, shards: int) -> None:
        self._spools = [Spool.of(folder, shard) for shard in range(shards)]
        self._positions: dict[str, int] = {}  # by id: where its latest record is in its spool

    def spool(self, records: Iterable[Record]) -> dict[str, int]:
        """Writes records, all or none, and returns each id's position for `admit`."""
        positions: dict[str, int] = {}
        marks = [spool.mark() for spool in self._spools]
        try:
            for record, position in deal(records, self._spools):
                if record.id in positions:
                    raise record.error("an earlier record has the same id")
                positions[record.id] = position
        except BaseException:
            for spool, mark in zip(self._spools, marks, strict=True):
                spool.roll_back(mark)
            raise
        return positions

    def __contains__(self, id_: object) -> bool:
        return id_ in self._positions

    def admit(self, positions: dict[str, int]) -> None:
        self._positions |= positions

    def discard(self, id_: str) -> bool:
        return self._positions.pop(id_, None) is not None

    def drain(self) -> Iterator[tuple[int, Iterator[Record], int]]:
        """For each shard with additions, yields its number, current records and spooled count."""
        for shard, spool in enumerate(self._spools):
            if spool.count:
                spool.flush()
                each = enumerate(map(decode_record, spool.read()))
                yield (
                    shard,
                    (r for position, r in each if self._positions.get(r.id) == position),
                    spool.count,
                )
                spool.roll_back((0, 0))
        self._positions.clear()
