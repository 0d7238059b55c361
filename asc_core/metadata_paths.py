"""Dotted paths into a document's metadata, as filters and `unindexed_fields` write them."""

from collections.abc import Collection, Iterator
from typing import Any

from asc_contract.limits import MAX_FIELD_BYTES

EVERY_FIELD = "*"


def is_covered(path: str, names: Collection[str]) -> bool:
    """Whether one of the names is this path, a path that it lies under, or EVERY_FIELD."""
    return bool(names) and (EVERY_FIELD in names or any(each in names for each in ancestry(path)))


def ancestry(path: str) -> Iterator[str]:
    """For "a.b.c", yields that, "a.b" and "a". A name with a dot in it is like a nested one."""
    dot = "."
    while dot:
        yield path
        path, dot, _ = path.rpartition(".")


def paths_in(metadata: dict[str, Any], parent: str = "") -> Iterator[str]:
    """Yields the paths that are short enough for a user to name."""
    for name, value in metadata.items():
        if len(path := parent + name) > MAX_FIELD_BYTES:
            continue
        yield path
        for item in value if isinstance(value, list) else (value,):
            if isinstance(item, dict):
                yield from paths_in(item, f"{path}.")


def values_at(metadata: dict[str, Any], path: str) -> Iterator[Any]:
    """Yields a field's values, and in place of a list its items."""
    for name, value in metadata.items():
        if name == path or path.startswith(f"{name}."):
            for item in value if isinstance(value, list) else (value,):
                if name == path:
                    yield item
                elif isinstance(item, dict):
                    yield from values_at(item, path[len(name) + 1 :])
