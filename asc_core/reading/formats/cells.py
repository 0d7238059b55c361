"""Infers one type for each metadata column of a CSV or TSV, so that filters can compare values."""

import marshal
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator
from reprlib import repr as brief
from typing import Any, NamedTuple

from asc_contract.errors import InputError
from asc_core.reading.source import log

Row = tuple[str, dict[str, Any]]  # its origin, and its cells by name


STRINGS, NUMBERS, DATES = "strings", "numbers", "ISO dates"


class _Type(NamedTuple):
    name: str
    pattern: re.Pattern[str]
    convert: Callable[[re.Match[str]], object]


def _type(name: str, pattern: str, convert: Callable[[re.Match[str]], object]) -> _Type:
    return _Type(name, re.compile(pattern, re.ASCII | re.IGNORECASE), convert)


def _iso(found: re.Match[str]) -> str:
    month = found["month"].lower()
    day = f"{found['year']}-{MONTHS.get(month, month):0>2}-{found['day']:0>2}"
    if not found["hour"]:
        return day
    hour, half = int(found["hour"]), (found["half"] or "").lower()
    if half and hour <= 12:
        hour = hour % 12 + 12 * (half == "pm")
    return f"{day}T{hour:02}{found['rest']}"


# A leading zero or plus, or more digits than a float holds, marks an identifier, not a number.
WHOLE, EXPONENT = r"-?(?:0|[1-9]\d{0,14})", r"(?:e[+-]\d{1,2})?"
NAMES = "january february march april may june july august september october november december"
MONTHS = {name[:end]: n for n, name in enumerate(NAMES.split(), 1) for end in (3, None)}
MONTHS["sept"] = 9
YEAR, DAY = r"(?P<year>\d{4})", r"(?P<day>0?[1-9]|[12]\d|3[01])"
MONTH, MONTH_NAME = r"(?P<month>0?[1-9]|1[0-2])", rf"(?P<month>{'|'.join(MONTHS)})\.?"
NTH_DAY = rf"{DAY}(?:st|nd|rd|th)?"
TIME = r"(?:,? (?P<hour>\d\d?)(?P<rest>(?::\d\d){1,2})(?:[ \u202f]?(?P<half>[ap]m))?)?"

DAY_FIRST = _type(DATES, rf"{DAY}[/.-]{MONTH}[/.-]{YEAR}{TIME}", _iso)
MONTH_FIRST = _type(DATES, rf"{MONTH}[/-]{DAY}[/-]{YEAR}{TIME}", _iso)
NO_CENTURY = _type(
    DATES, rf"(?:\d\d\.\d\d\.|\d\d?[/ -](?:\d\d?|{MONTH_NAME})[/ -])\d\d{TIME}", _iso
)
# Why a column stays strings when its cells fit exactly these types.
AMBIGUITIES: dict[tuple[_Type, ...], str] = {
    (DAY_FIRST, MONTH_FIRST): "its dates could have the day or the month first",
    (NO_CENTURY,): "its dates have years of two digits",
}
TYPES = (
    _type(DATES, r"\d{4}-\d\d-\d\d(?:[T ]\d\d:[\d:.,Z+-]+)?", lambda found: found[0]),
    _type("booleans", "true|false", lambda found: found[0].lower() == "true"),
    _type(NUMBERS, WHOLE, lambda found: int(found[0])),
    _type(DATES, rf"{YEAR}[/-]{MONTH}[/-]{DAY}{TIME}", _iso),
    _type(DATES, rf"{NTH_DAY}[ -]{MONTH_NAME},?[ -]{YEAR}{TIME}", _iso),
    _type(DATES, rf"{MONTH_NAME} {NTH_DAY},? {YEAR}{TIME}", _iso),
    DAY_FIRST,
    MONTH_FIRST,
    NO_CENTURY,
)
# Rejects ambiguous numbers: 1,234 could be 1234 or 1.234. In a semicolon file, so could 1.234.
NOT_AMBIGUOUS = r"(?!-?[1-9]\d{0,2}[.,]\d{3}$)"


def _decimal(mark: str, other_mark: str, guard: str = "") -> _Type:
    """Allows thousands separators only with a fraction, or 192.168.100.200 would be a number."""
    between = rf"[{other_mark} '\xa0\u202f]"
    grouped = rf"-?[1-9]\d{{0,2}}(?:{between}\d{{3}}){{1,4}}[{mark}]\d+"
    return _type(
        NUMBERS,
        rf"{guard}(?:{WHOLE}(?:[{mark}]\d+)?{EXPONENT}|{grouped})",
        lambda found: float(re.sub(between, "", found[0]).replace(mark, ".")),
    )


DECIMAL_POINT = _decimal(".", ",")
STRICT_POINT, DECIMAL_COMMA = _decimal(".", ",", NOT_AMBIGUOUS), _decimal(",", ".", NOT_AMBIGUOUS)
# In a typed column, these count as empty cells.
NO_VALUE = re.compile(r"n/?a|nan|null|none|-|#n/a|#(?:div/0|value|ref|num)!", re.IGNORECASE)


def with_types(
    rows: Iterable[Row],
    columns: list[str],
    separator: str,
    known: dict[str, str],
    untyped_cells: dict[str, tuple[str, str]],
) -> Iterator[Row]:
    """Converts cells to their column's type, and drops empty ones. Spools the rows to disk first.

    A column in `known` must keep its type, or filters would miss some of its documents; new columns
    are added there. If a column's first cell fits no type, `untyped_cells` keeps that cell and its
    origin, for a warning once a later cell, in any file, does fit one.
    """
    if not columns:
        yield from rows
        return
    choices = [*TYPES, STRICT_POINT if separator == ";" else DECIMAL_POINT, DECIMAL_COMMA]
    possible = {n: [t for t in choices if t.name == known[n]] for n in columns if n in known}
    fits_a_type = _any_of(choices).fullmatch
    count, origin = 0, ""
    with tempfile.TemporaryFile() as spool:
        for origin, row in rows:
            for name in columns:
                if cell := row.pop(name).strip():
                    row[name] = cell
                types = possible.get(name, choices)
                if types and cell and not NO_VALUE.fullmatch(cell):
                    possible[name] = [each for each in types if each.pattern.fullmatch(cell)]
                    if not possible[name] and types is choices:
                        known[name], untyped_cells[name] = STRINGS, (origin, cell)
                    elif not possible[name]:
                        _fall_back(origin, name, _mismatch(cell, types[0]), known)
                elif name in untyped_cells and fits_a_type(cell):
                    where, untyped = untyped_cells.pop(name)
                    lost = next(each for each in choices if each.pattern.fullmatch(cell))
                    _warn(where, name, _mismatch(untyped, lost))
            marshal.dump((origin, row), spool)
            count += 1
        spool.seek(0)
        for name, types in list(possible.items()):
            if cause := AMBIGUITIES.get(tuple(types)):
                _fall_back(origin, name, f"{cause}; write them as 2024-12-31", known)
                del possible[name]
        chosen = {name: types[0] for name, types in possible.items() if types}
        known |= {name: each.name for name, each in chosen.items()}
        for _ in range(count):
            origin, row = marshal.load(spool)
            for name, each in chosen.items():
                if found := each.pattern.fullmatch(row.pop(name, "")):
                    row[name] = each.convert(found)
            yield origin, row


def _any_of(types: list[_Type]) -> re.Pattern[str]:
    """Joins the patterns, which matches several times faster. Drops clashing group names."""
    either = "|".join(each.pattern.pattern for each in types)
    return re.compile(re.sub(r"\?P<\w+>", "?:", either), types[0].pattern.flags)


def _mismatch(cell: str, lost: _Type) -> str:
    return f"{brief(cell)} is not clearly one of its {lost.name}"


def _fall_back(origin: str, column: str, reason: str, known: dict[str, str]) -> None:
    """Makes the column one of strings, or raises if earlier documents gave it another type."""
    if column in known:
        raise InputError(
            f"{origin}: earlier documents have {known[column]} in the column {column!r}, but "
            f"{reason}. Only a build with --keep-strings can hold both"
        )
    known[column] = STRINGS
    _warn(origin, column, reason)


def _warn(origin: str, column: str, reason: str) -> None:
    log.warning("%r: the column %r holds strings, as %s.", origin, column, reason)
