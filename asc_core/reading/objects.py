"""Records from Python's tables and matrices, recognised without importing their libraries."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from asc_contract.errors import InputError
from asc_contract.values import is_narrow
from asc_core.reading.document_objects import is_document
from asc_core.reading.formats.arrow import ROWS_AT_ONCE, checked_column, rows_of, table_rows
from asc_core.reading.records import RecordParser
from asc_core.reading.values import widened

CONTAINERS = frozenset((dict, list, np.ndarray))


def items_of(corpus: Any, parser: RecordParser) -> Iterable[Any]:
    if hasattr(corpus, "tocsr"):
        matrix = corpus.tocsr(copy=not getattr(corpus, "has_canonical_format", False))
        matrix.sum_duplicates()
        return matrix_rows(matrix.indptr, matrix.indices, matrix.data)
    if hasattr(corpus, "to_frame"):
        corpus = corpus.to_frame()
    if hasattr(corpus, "itertuples"):
        return _frame_rows(corpus, parser)
    if hasattr(corpus, "__arrow_c_stream__"):
        return table_rows(corpus, parser)
    if (
        isinstance(corpus, Mapping | bytes)
        or is_document(corpus)
        or not isinstance(corpus, Iterable)
    ):
        raise InputError(
            "a corpus is a file, a table, a matrix or an iterable of records, not one "
            f"{type(corpus).__name__}"
        )
    if hasattr(corpus, "features"):
        return _dataset_rows(corpus, parser)
    return corpus


def matrix_rows(
    offsets: NDArray[Any], indices: NDArray[Any], values: NDArray[Any]
) -> Iterator[dict[str, Any]]:
    """A record for each row of a compressed sparse matrix. Its id is the row's number."""
    for row in range(len(offsets) - 1):
        start, end = offsets[row : row + 2]
        yield {"id": row, "indices": indices[start:end], "values": values[start:end]}


def _frame_rows(frame: Any, parser: RecordParser) -> Iterator[dict[str, Any]]:
    if all(frame.index.names) and not set(frame.index.names) & set(frame.columns):
        frame = frame.reset_index()
    if not frame.columns.is_unique:
        raise InputError("two columns of the table share a name")
    weights = parser.weight_fields(frame.columns)
    for start in range(0, len(frame), ROWS_AT_ONCE):
        columns = frame.iloc[start : start + ROWS_AT_ONCE].items()
        yield from rows_of({name: _series_values(each, name in weights) for name, each in columns})


def _series_values(series: Any, are_weights: bool) -> list[Any]:
    if hasattr(series.dtype, "pyarrow_dtype"):
        return checked_column("the table", series.name, series.array.__arrow_array__(), are_weights)
    present = series[is_present := series.notna().to_numpy()]
    # With its gaps left out, a nullable or categorical column gives NumPy its own type.
    if is_narrow((array := np.asarray(present)).dtype):
        values = iter(widened(array).tolist())
    else:
        values = map(_without_padding, present.astype(object))
    return [next(values) if each else None for each in is_present.tolist()]


def _dataset_rows(dataset: Any, parser: RecordParser) -> Iterator[dict[str, Any]]:
    """A Hugging Face dataset's rows, as it decodes them. Its features tell which were float32."""
    import pyarrow

    from asc_core.reading.formats.columns import column_values, has_narrow_floats

    fields = getattr(dataset.features, "arrow_schema", ())
    weights = parser.weight_fields([field.name for field in fields])
    narrow = [f for f in fields if f.name not in weights and has_narrow_floats(f.type)]
    remaining = iter(dataset)
    while rows := [dict(row) for row in islice(remaining, ROWS_AT_ONCE)]:
        for field in narrow:
            # A transform may have removed the column, or given it another type.
            with suppress(KeyError, pyarrow.ArrowException):
                array = pyarrow.array([row[field.name] for row in rows], field.type)
                for row, value in zip(rows, column_values(array), strict=True):
                    row[field.name] = value
        yield from ({name: _without_padding(value) for name, value in row.items()} for row in rows)


def _without_padding(value: Any) -> Any:
    """An object that came out of Arrow has every key of its column, with None for the gaps."""
    if type(value) is dict:
        return {
            key: _without_padding(each) if type(each) in CONTAINERS else each
            for key, each in value.items()
            if each is not None
        }
    is_list = type(value) is list or (type(value) is np.ndarray and value.dtype.kind == "O")
    if is_list and not CONTAINERS.isdisjoint(map(type, value)):
        return list(map(_without_padding, value))
    return value
