"""Formats numbers and users' text for a terminal."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING
from unicodedata import category, east_asian_width

import click

if TYPE_CHECKING:
    from asc_core import Manifest


def printable(text: str) -> str:
    """Escapes control characters, so that a terminal does not act on users' text."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def total_size(sizes: Iterable[int]) -> str:
    total = sum(sizes)
    return f"{total / 1e6:,.1f} MB" if total >= 1e6 else f"{total / 1e3:.1f} kB"


def search_fields_summary(manifest: "Manifest") -> str:
    fields = manifest.schema.fields
    return printable(", ".join(f"{field.name} ({field.kind})" for field in fields))


def static_pruning_summary(manifest: "Manifest") -> str:
    if not manifest.schema.pruning:
        return "none"
    before = manifest.postings + manifest.pruned_postings
    return f"kept {manifest.schema.pruning}: {manifest.postings:,} of {before:,} postings"


def width(text: str) -> int:
    """The number of terminal columns that the text takes."""
    if (text := click.unstyle(text)).isascii():
        return len(text)
    return sum(1 + (east_asian_width(c) in "WF") for c in text if category(c) not in ("Mn", "Me"))


def columns(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(width, column)) for column in zip(*rows, strict=True)]
    padded = (
        [cell + " " * (room - width(cell)) for cell, room in zip(row, widths, strict=True)]
        for row in rows
    )
    return "\n".join("  ".join(row).rstrip() for row in padded)
