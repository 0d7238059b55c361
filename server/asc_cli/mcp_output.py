"""Keeps what a tool returns small enough for a model's context. Sizes are characters of JSON."""

from collections.abc import Iterable
from typing import Any, TypeVar

import msgspec

from asc_client import Document, Hit

T = TypeVar("T")

TITLE_CHARACTERS = 300
NAME_CHARACTERS = 100


def encoded(value: object) -> str:
    return msgspec.json.encode(value).decode()


def clipped(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def fitting(items: Iterable[T], room: int) -> list[T]:
    """The first items that fit in `room` together, and at least one, so that paging advances."""
    kept: list[T] = []
    for item in items:
        room -= len(encoded(item)) + len(",")
        if room < 0 and kept:
            break
        kept.append(item)
    return kept


def title_and_metadata(document: Document | Hit, room: int) -> dict[str, Any]:
    """A field of the metadata comes whole or is named as omitted, as a piece could mislead."""
    kept, omitted, left = {}, [], room
    for name, value in (document.metadata or {}).items():
        if (size := len(encoded({name: value}))) <= left:
            kept[name], left = value, left - size
        else:
            omitted.append(clipped(name, NAME_CHARACTERS))
    named = fitting(omitted, 2 * NAME_CHARACTERS)
    if unnamed := len(omitted) - len(named):
        named.append(f"and {unnamed:,} more")
    title = clipped(document.title or "", TITLE_CHARACTERS)
    shown = {"title": title, "metadata": kept, "omitted_metadata": named}
    return {name: value for name, value in shown.items() if value}
