"""The options that `pages.py` times."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

K = 10
SNIPPET_LENGTH = 200
PLAIN = "plain"
KINDS = (PLAIN, "collapse", "count", "facet", "highlight", "offset", "everything")
OFFSETS = (10, 1000)


class Case(NamedTuple):
    kind: str
    title: str
    options: dict[str, Any]  # of `Client.search`


def chosen_cases(
    kinds: Collection[str], collapse: Sequence[str], facets: Sequence[str]
) -> list[Case]:
    """The plain search is always first, as the others are measured against it."""
    cases = list(_single_options(collapse, facets))
    chosen = [case for case in cases if case.kind in {PLAIN, *kinds}]
    if "everything" in kinds:
        # Alone it combines every kind, and otherwise those that were chosen with it.
        parts = chosen[1:] or cases[1:]
        options = {name: value for case in reversed(parts) for name, value in case.options.items()}
        kinds_combined = dict.fromkeys(case.kind for case in parts)
        chosen.append(Case("everything", " + ".join(kinds_combined), options))
    return chosen


def _single_options(collapse: Sequence[str], facets: Sequence[str]) -> Iterator[Case]:
    yield Case(PLAIN, PLAIN, {})
    for field in collapse:
        yield Case("collapse", f"collapse {field}", {"collapse": field})
    yield Case("count", "count", {"count": True})
    for field in facets:
        yield Case("facet", f"facet {field}", {"facets": [field]})
    yield Case("highlight", "highlight", {"highlight": True, "snippet_length": SNIPPET_LENGTH})
    for offset in OFFSETS:
        yield Case("offset", f"offset {offset:,}", {"offset": offset})
