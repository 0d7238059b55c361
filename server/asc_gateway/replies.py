"""What comes back. `Result` and its parts have the shape of the SDK's `Result.to_dict()`."""

from typing import Any

import msgspec
from msgspec import UNSET, UnsetType

from asc_contract.answer import Document, Snippet, Stats


class Hit(msgspec.Struct):
    """One document of a result. What was not asked for has no key."""

    id: str
    score: float
    title: str | UnsetType = UNSET
    text: str | UnsetType = UNSET
    metadata: dict[str, Any] | UnsetType = UNSET
    snippet: Snippet | UnsetType = UNSET
    shares: dict[str, float] | UnsetType = UNSET
    field_shares: dict[str, float] | UnsetType = UNSET


class FacetValue(msgspec.Struct):
    value: bool | float | str
    count: int


class Result(msgspec.Struct):
    """The hits, by descending score and then ascending id."""

    hits: list[Hit]
    generation: int
    exact: bool
    missed_bound: float | None
    missing_shards: list[int]
    stats: Stats
    count: int | UnsetType = UNSET
    facets: dict[str, list[FacetValue]] | UnsetType = UNSET
    terms: list[str] | UnsetType = UNSET
    unmatched: list[str] | UnsetType = UNSET


class Results(msgspec.Struct):
    """One result for each query, in order."""

    results: list[Result]


class Documents(msgspec.Struct):
    """For each id, in order: its document, or null if there is none or it fails the filter."""

    documents: list[Document | None]


class ScanSummary(msgspec.Struct):
    documents: int
    generation: int | None
    missing_shards: tuple[int, ...]


class ScanEnd(msgspec.Struct):
    """The last line of a scan. A scan without it was cut short."""

    end: ScanSummary
