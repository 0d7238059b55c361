"""Hive's partitions: columns that are kept in the names of folders, such as year=2024."""

from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import Any
from urllib.parse import unquote_to_bytes

from asc_contract.errors import InputError
from asc_core.reading.files import BY_SUFFIX, named_reader
from asc_core.reading.formats.cells import NUMBERS, STRINGS, with_types
from asc_core.reading.formats.documents import read_document
from asc_core.reading.options import Conventions, ReadOptions
from asc_core.reading.roots import absolute
from asc_core.reading.streams import STDIN, suffix_of

NULL = "__HIVE_DEFAULT_PARTITION__"


def partition_values(
    folder: Path, files: list[Path], reading: ReadOptions, conventions: Conventions
) -> dict[Path, dict[str, Any]]:
    """Each file's partition values, typed as `pyarrow.dataset` would for the whole folder."""
    reader = named_reader(reading.format) or BY_SUFFIX.get(suffix_of(files[0]))
    if reader is read_document or files == [STDIN]:
        return {}
    # The folder may itself be a partition, nested in further partitions.
    above = list(takewhile(_is_partition, reversed(absolute(folder).parts)))[::-1]
    texts = {
        parent: _raw_values([*above, *parent.relative_to(folder).parts], parent)
        for parent in dict.fromkeys(file.parent for file in files)
    }
    values: dict[Path, dict[str, Any]] = {parent: {} for parent in texts}
    for name in dict.fromkeys(name for each in texts.values() for name in each):
        column = [each.get(name) for each in texts.values()]
        # A column that is already known keeps its type, or filters would miss the new rows.
        (spelling,) = conventions.known_spellings([name])
        known = conventions.column_types.get(spelling, STRINGS if reading.keep_strings else None)
        typed = column if known == STRINGS else _inferred(column)
        is_integers = typed is not column
        if known not in (None, STRINGS) and not (known == NUMBERS and is_integers):
            cells = ((str(path), {name: each.get(name) or ""}) for path, each in texts.items())
            rows = with_types(cells, [name], ",", {name: known}, {})
            typed = [row.get(name) for _, row in rows]
        if any(text is not None for text in column):
            conventions.column_types.setdefault(spelling, NUMBERS if is_integers else STRINGS)
        for each, value in zip(values.values(), typed, strict=True):
            each[spelling] = value
    return {file: values[file.parent] for file in files}


def _is_partition(name: str) -> bool:
    return name.find("=") > 0


def _raw_values(folder_names: list[str], parent: Path) -> dict[str, str | None]:
    texts: dict[str, str | None] = {}
    for part in filter(_is_partition, folder_names):
        try:
            name, text = (unquote_to_bytes(each).decode() for each in part.split("=", 1))
        except UnicodeError as error:
            raise InputError(f"{str(parent)!r}: a partition's name is not UTF-8") from error
        texts.setdefault(name, None if text == NULL else text)
    return texts


def _inferred(column: list[str | None]) -> list[Any]:
    """Casts the values to integers if all fit in 32 bits, or else returns the same list."""
    import pyarrow

    with suppress(pyarrow.ArrowInvalid):
        return list(pyarrow.array(column, pyarrow.string()).cast(pyarrow.int32()).to_pylist())
    return column
