from array import array
from collections.abc import Iterator, Sequence

from asc_core.storage.container import Arrays

MOST_PLAIN_BYTES: int

def most_packed_bytes(documents: int) -> int: ...
def write_records(values: list[bytes], records: bytearray, starts: array[int]) -> None: ...

class Fields:
    def __init__(self, arrays: Arrays, documents: int, path: str) -> None: ...
    def read(self, ranks: Sequence[int]) -> Iterator[tuple[int, tuple[str, str, str]]]: ...

class Columns:
    @property
    def names(self) -> tuple[str, ...]: ...
    @property
    def count(self) -> int: ...
    def as_lists(self, start: int, end: int) -> dict[str, list[str]]: ...

def read_keys(
    fields_by_part: list[Fields | None],
    keys: Sequence[int],
    names: tuple[str, ...],
    deadline: float = ...,
) -> Columns: ...
