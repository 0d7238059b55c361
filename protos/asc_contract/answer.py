"""What a search or a `get` returns."""

from array import array
from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate, repeat
from typing import Any, overload

import msgspec

_NONES = repeat(None)
_read_json = msgspec.json.decode


class Hit(msgspec.Struct, frozen=True, repr_omit_defaults=True):
    """One document of a result. A stored field is None unless `fields=` named it."""

    id: str
    score: float
    title: str | None = None
    text: str | None = None
    metadata: dict[str, Any] | None = None


class Document(msgspec.Struct, frozen=True):
    """What `get` returns."""

    id: str
    title: str
    text: str
    metadata: dict[str, Any]


def documents_of(ids: Iterable[str], columns: Mapping[str, Iterable[str]]) -> list[Document]:
    """Joins a shard's columns of stored fields into documents. Metadata comes as JSON."""
    metadata = map(_read_json, columns["metadata"])
    return list(map(Document, ids, columns["title"], columns["text"], metadata))


class Stats(msgspec.Struct, frozen=True, gc=False):
    """The work that a search did. `Client.topology` has the totals to compare it with."""

    clusters_scored: int
    segments_scored: int
    documents_scored: int


class Explanation(msgspec.Struct):
    """What `explain=True` adds to a result."""

    terms: list[str]  # the query's, as analysed; among several search fields, as "field:term"
    unmatched: list[str]  # the terms that no document has
    shares: list[dict[str, float]]  # for each hit, what each of its terms adds to its score
    fields: list[str]  # the search field of each term

    @property
    def field_shares(self) -> list[dict[str, float]]:
        """For each hit, what each search field that it matches in adds to its score."""
        field_of, by_hit = dict(zip(self.terms, self.fields, strict=True)), []
        for shares in self.shares:
            by_hit.append(by_field := dict[str, float]())
            for term, share in shares.items():
                by_field[field_of[term]] = by_field.get(field_of[term], 0) + share
        return by_hit


class Result(msgspec.Struct, frozen=True):
    """The hits, by descending score and then ascending id. It iterates and indexes as `Hit`s.

    No document outside the list scores above both the last hit and `missed_bound`. One shard's
    answer is a result too, and the SDK merges those into the one that it returns.
    """

    ids: list[str]
    scores: list[float]
    missed_bound: float
    stats: Stats
    generation: int  # the commit of the index that every shard searched
    stored: dict[str, list[str]]  # each stored field that was asked for, with one value per hit
    explanation: Explanation | None = None
    missing_shards: tuple[int, ...] = ()  # only with `allow_partial`

    @property
    def exact(self) -> bool:
        """Whether this is proved to be the exhaustive scan's list, as it always is by default."""
        return self.missed_bound == 0

    def __len__(self) -> int:
        return len(self.ids)

    def __iter__(self) -> Iterator[Hit]:
        if not (stored := self.stored):
            return map(Hit, self.ids, self.scores)
        titles, texts = stored.get("title", _NONES), stored.get("text", _NONES)
        metadata = map(_read_json, stored["metadata"]) if "metadata" in stored else _NONES
        return map(Hit, self.ids, self.scores, titles, texts, metadata)

    @overload
    def __getitem__(self, index: int) -> Hit: ...
    @overload
    def __getitem__(self, index: slice) -> list[Hit]: ...
    def __getitem__(self, index: int | slice) -> Hit | list[Hit]:
        if isinstance(index, slice):
            return [self[i] for i in range(len(self))[index]]
        stored: dict[str, Any] = {name: values[index] for name, values in self.stored.items()}
        if "metadata" in stored:
            stored["metadata"] = _read_json(stored["metadata"])
        return Hit(self.ids[index], self.scores[index], **stored)

    def __repr__(self) -> str:
        hits = ", ".join(f"{hit.id!r}: {hit.score:.4g}" for hit in self[:10])
        more = f", and {len(self) - 10} more" if len(self) > 10 else ""
        kind = "exact" if self.exact else "approximate"
        if self.missing_shards:
            kind = f"without shards {list(self.missing_shards)}"
        return f"<Result, {kind}: {{{hits}{more}}}>"


def untied(scores: list[float]) -> list[float]:
    """Lowers each tied score by one float32 step, as evaluators would otherwise reorder ties."""
    steps = accumulate(array("i", array("f", scores).tobytes()), lambda a, b: max(0, min(a - 1, b)))
    return array("f", array("i", steps).tobytes()).tolist()
