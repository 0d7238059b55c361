"""What a search or a `get` returns."""

from array import array
from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate, repeat
from typing import Any, overload

import msgspec
from msgspec.structs import asdict

from asc_contract.facets import Facet

_NONES = repeat(None)
_read_json = msgspec.json.decode


class Snippet(msgspec.Struct, frozen=True):
    """The passage of a hit that best shows why it matched. It is plain text, with no markup."""

    text: str  # a piece of the field, exactly as it is stored
    matches: list[tuple[int, int]]  # `text[start:end]` matches the query; in order, and disjoint
    field: str  # "text", "title", or the name of a search field that is kept in the metadata
    cut_before: bool  # whether the field has more before the passage
    cut_after: bool
    title_matches: list[tuple[int, int]]  # within the hit's title, if `fields=` asked for that


class Hit(msgspec.Struct, frozen=True, repr_omit_defaults=True):
    """One document of a result. A stored field is None unless `fields=` named it."""

    id: str
    score: float
    title: str | None = None
    text: str | None = None
    metadata: dict[str, Any] | None = None
    snippet: Snippet | None = None  # only with `highlight`


class Document(msgspec.Struct, frozen=True):
    """What `get` and `scan` return."""

    id: str
    title: str
    text: str
    metadata: dict[str, Any]


class VectorDocument(Document, frozen=True):
    """What `scan(vectors=True)` gives. A vector that came from the metadata is back in there."""

    vector: dict[str, float] | None  # None unless a search field holds the documents' own vectors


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
    count: int | None = None  # of all the documents that match, before any are collapsed
    facets: dict[str, Facet] = {}  # by field: how many of those documents have each value
    snippets: list[Snippet] | None = None  # one for each hit
    groups: list[bytes] | None = None  # with `collapse`, opaque; empty for a hit that stands alone

    @property
    def exact(self) -> bool:
        """Whether this is proved to be the exhaustive scan's list, as it always is by default."""
        return self.missed_bound == 0

    def __len__(self) -> int:
        return len(self.ids)

    def __iter__(self) -> Iterator[Hit]:
        if not ((stored := self.stored) or self.snippets):
            return map(Hit, self.ids, self.scores)
        titles, texts = stored.get("title", _NONES), stored.get("text", _NONES)
        metadata = map(_read_json, stored["metadata"]) if "metadata" in stored else _NONES
        return map(Hit, self.ids, self.scores, titles, texts, metadata, self.snippets or _NONES)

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
        snippet = self.snippets[index] if self.snippets else None
        return Hit(self.ids[index], self.scores[index], **stored, snippet=snippet)

    def to_dict(self) -> dict[str, Any]:
        """The result in JSON's types. What was not asked for has no key."""
        hits = [
            {name: value for name, value in asdict(hit).items() if value is not None}
            for hit in self
        ]
        for hit, snippet in zip(hits, self.snippets or (), strict=False):
            pairs = {name: getattr(snippet, name) for name in ("matches", "title_matches")}
            hit["snippet"] = asdict(snippet) | {
                n: list(map(list, each)) for n, each in pairs.items()
            }
        answer: dict[str, Any] = {"hits": hits}
        if self.count is not None:
            answer["count"] = self.count
        if self.facets:  # as lists, because JSON's keys could not tell 7 from "7"
            answer["facets"] = {
                field: [{"value": value, "count": count} for value, count in facet.items()]
                for field, facet in self.facets.items()
            }
        answer |= {
            "generation": self.generation,
            "exact": self.exact,
            "missed_bound": None if self.missing_shards else self.missed_bound,  # JSON has no inf
            "missing_shards": list(self.missing_shards),
            "stats": asdict(self.stats),
        }
        if explanation := self.explanation:
            all_shares = zip(hits, explanation.shares, explanation.field_shares, strict=True)
            for hit, shares, field_shares in all_shares:
                hit |= {"shares": shares, "field_shares": field_shares}
            answer |= {"terms": explanation.terms, "unmatched": explanation.unmatched}
        return answer

    def __repr__(self) -> str:
        hits = ", ".join(f"{hit.id!r}: {hit.score:.4g}" for hit in self[:10])
        more = f", and {len(self) - 10} more" if len(self) > 10 else ""
        kind = "exact" if self.exact else "approximate"
        if self.missing_shards:
            kind = f"without shards {list(self.missing_shards)}"
        count = "" if self.count is None else f" of {self.count:,} matches"
        return f"<Result{count}, {kind}: {{{hits}{more}}}>"


def untied(scores: list[float]) -> list[float]:
    """Lowers each tied score by one float32 step, as evaluators would otherwise reorder ties."""
    steps = accumulate(array("i", array("f", scores).tobytes()), lambda a, b: max(0, min(a - 1, b)))
    return array("f", array("i", steps).tobytes()).tolist()
