"""Parquet files, and Arrow's tables."""

from collections.abc import Generator, Iterable, Iterator
from functools import partial
from operator import attrgetter
from typing import Any

from asc_contract.errors import InputError
from asc_core.batching import batched
from asc_core.reading.blocks import parse_blocks
from asc_core.reading.records import Record, RecordParser
from asc_core.reading.source import Source
from asc_core.reading.streams import seekable
from asc_core.workers import TASK_BYTES

ROWS_AT_ONCE = 256


def read_parquet(source: Source) -> Iterator[Record]:
    import pyarrow.parquet

    with seekable(source.stream, source.path) as file:
        try:
            # Spark's INT96 times are read as nanoseconds by default, which wrap around after 2262.
            parquet = pyarrow.parquet.ParquetFile(file, coerce_int96_timestamp_unit="us")
            ranges = _range_indexes(parquet.schema_arrow.pandas_metadata or {})
            names = parquet.schema_arrow.names + [name for name, _, _ in ranges]
            weights = source.parser.weight_fields(names)
            read = partial(_parquet_rows, source.name, ranges, weights)
            blocks = _numbered_blocks(parquet.iter_batches(ROWS_AT_ONCE))
            yield from parse_blocks(blocks, read, source.parser, source.workers)
        except InputError:
            raise
        except (pyarrow.ArrowException, KeyError, OverflowError, ValueError) as error:
            raise InputError(f"{source.name} is not sound Parquet: {error}") from error


def _numbered_blocks(batches: Iterable[Any]) -> Iterator[tuple[int, list[Any]]]:
    """Yields some batches at a time, with the number of rows before them."""
    rows = 0
    for block in batched(map(_without_dictionaries, batches), attrgetter("nbytes"), TASK_BYTES):
        yield rows, block
        rows += sum(map(len, block))


def _without_dictionaries(batch: Any) -> Any:
    """Each batch of a categorical column holds all its categories, and would send them again."""
    import pyarrow as pa

    columns = [
        c.dictionary_decode() if pa.types.is_dictionary(c.type) else c for c in batch.columns
    ]
    return pa.RecordBatch.from_arrays(columns, batch.schema.names)


def _parquet_rows(
    origin: str,
    ranges: list[tuple[str, int, int]],
    weights: list[str],
    _: RecordParser,
    block: tuple[int, list[Any]],
) -> Generator[tuple[str, object], None, None]:
    rows_before, batches = block
    for number, row in enumerate(_batch_rows(origin, batches, weights), rows_before):
        for name, start, step in ranges:
            row[name] = start + number * step
        yield f"{origin}: row {number + 1}", row


def _range_indexes(pandas_metadata: dict[str, Any]) -> list[tuple[str, int, int]]:
    """The name, start and step of each named RangeIndex, which pandas stores as metadata only."""
    indexes = (each for each in pandas_metadata.get("index_columns", ()) if isinstance(each, dict))
    return [(each["name"], each["start"], each["step"]) for each in indexes if each["name"]]


def table_rows(table: Any, parser: RecordParser) -> Iterator[dict[str, Any]]:
    import pyarrow

    batches = pyarrow.RecordBatchReader.from_stream(table)
    return _batch_rows("the table", batches, parser.weight_fields(batches.schema.names))


def checked_column(origin: str, name: str, array: Any, are_weights: bool) -> list[Any]:
    from asc_core.reading.formats.columns import column_values

    try:
        return column_values(array, are_weights)
    except (OverflowError, TypeError, ValueError) as error:
        raise InputError(f"{origin}: cannot read the column {name!r}: {error}") from error


def rows_of(columns: dict[Any, list[Any]]) -> Iterator[dict[Any, Any]]:
    return (dict(zip(columns, row, strict=False)) for row in zip(*columns.values(), strict=True))


def _batch_rows(
    origin: str, batches: Iterable[Any], weights: list[str]
) -> Iterator[dict[str, Any]]:
    for batch in batches:
        names = batch.schema.names
        if len(set(names)) < len(names):
            raise InputError(f"two columns of {origin} share a name")
        for start in range(0, len(batch), ROWS_AT_ONCE):
            arrays = zip(names, batch.slice(start, ROWS_AT_ONCE).columns, strict=True)
            yield from rows_of({n: checked_column(origin, n, a, n in weights) for n, a in arrays})
