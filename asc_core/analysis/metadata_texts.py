"""The texts that a search field takes from a document's metadata."""

from collections.abc import Iterator
from functools import lru_cache
from reprlib import repr as brief
from typing import Any

from asc_core.reading.names import plain


@lru_cache(1024)
def key_for(path: str, keys: tuple[str, ...]) -> tuple[str | None, str]:
    """The key that a dotted path starts with, in any letter case, and the rest of the path."""
    ends = [len(path), *(at for at, character in enumerate(path) if character == ".")]
    for normalised in (str, plain):
        for end in ends:
            for key in keys:
                if normalised(key) == normalised(path[:end]):
                    return key, path[end + 1 :]
    return None, ""


def texts_in(value: Any, path: str) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from texts_in(item, path)
    elif isinstance(value, dict):
        if not path:
            raise ValueError(f"it must be text, a number or a list of those, not {brief(value)}")
        key, inner = key_for(path, tuple(value))
        yield from () if key is None else texts_in(value[key], inner)
    elif not path and value not in (None, ""):
        # A column with a gap or a fraction in it holds 2018 as 2018.0.
        yield str(int(value) if isinstance(value, float) and value.is_integer() else value)
