"""What a worker reports of one search, so that the driver can check that engines do equal work."""

from typing import NamedTuple


class Answer(NamedTuple):
    ids: list[str] | None = None  # None if the call ranks nothing
    count: int | None = None
    facet: dict[str, int] | None = None  # of the first field, with its values as strings
    snippets: list[tuple[int, int]] | None = None  # each one's characters and marked matches
