"""Options for reading users' files: what the files cannot say about themselves."""

import io
import os
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from difflib import get_close_matches
from typing import Any, Self

import msgspec

from asc_contract.errors import InputError
from asc_contract.writes import Contents
from asc_core.reading.file_ids import FileIds
from asc_core.reading.roots import RootEntry

CIFF_CONTENTS = ("frequencies", "impacts")


class FieldNames(msgspec.Struct, frozen=True):
    """The field options that an index was built with. They are the defaults for later adds."""

    id_field: str | None = None
    title_field: str | None = None
    text_field: tuple[str, ...] | None = None
    vector_field: str | None = None


@dataclass(frozen=True)
class Conventions:
    """The field names, column types and file ids in use, which new documents must follow."""

    names: FieldNames
    # "strings", "numbers", "booleans" or "ISO dates", for the columns that have been read.
    column_types: dict[str, str]
    file_ids: FileIds
    index: Contents | None

    @staticmethod
    def of(reading: "ReadOptions") -> "Conventions":
        """The conventions of a new build, which has no earlier documents to follow."""
        return Conventions(FieldNames(), {}, reading.file_ids([], None), None)

    def known_spellings(self, columns: list[str]) -> list[str]:
        """Headers are case-insensitive, so a known column keeps the spelling that it first had."""
        known = {name.casefold(): name for name in self.column_types}
        spellings = []
        for name in (known.get(column.casefold(), column) for column in columns):
            spelling, type_ = self.index.column(name) if self.index else (name, None)
            if type_:
                self.column_types.setdefault(spelling, type_)
            spellings.append(spelling)
        return spellings


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The reading options of `build` and `Writer.add`. docs/formats.md explains each."""

    format: str | None = None
    encoding: str = "utf-8"
    id_field: str | None = None
    id_root: str | os.PathLike[str] | None = None
    title_field: str | None = None
    text_field: str | Sequence[str] | None = None
    vector_field: str | None = None  # "" ignores vectors and indexes the text
    search_fields: str | Sequence[str] | None = None  # a record with one of these needs no text
    columns: str | Sequence[str] | None = None
    quoting: bool | None = None
    keep_strings: bool = False
    ciff: str | None = None

    def __post_init__(self) -> None:
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding)
        except LookupError:
            raise InputError(f"{self.encoding!r} is not the name of an encoding") from None
        if self.ciff not in (None, *CIFF_CONTENTS):
            raise InputError(f"ciff must be {' or '.join(CIFF_CONTENTS)}, not {self.ciff!r}")

    @classmethod
    def of(cls, options: dict[str, Any]) -> Self:
        known = [each.name for each in fields(cls)]
        for name in options.keys() - known:
            close = get_close_matches(name, known, 1)
            advice = f"did you mean {close[0]!r}?" if close else f"there are {', '.join(known)}"
            raise TypeError(f"there is no option {name!r}; {advice}")
        return cls(**options)

    def field_names(self) -> FieldNames:
        texts = tuple(listed(self.text_field)) or None
        return FieldNames(self.id_field, self.title_field, texts, self.vector_field)

    def for_reading(self) -> "ReadOptions":
        """These options alone, if they are among a build's."""
        return ReadOptions(**{each.name: getattr(self, each.name) for each in fields(ReadOptions)})

    def file_ids(self, roots: list[RootEntry], indexed: Contents | None) -> FileIds:
        return FileIds(roots, indexed, self.id_field == "path", self.id_root)

    def with_defaults(self, names: FieldNames) -> "ReadOptions":
        defaults = msgspec.structs.asdict(names).items()
        return replace(self, **{key: name for key, name in defaults if getattr(self, key) is None})


def listed(names: str | Sequence[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())
