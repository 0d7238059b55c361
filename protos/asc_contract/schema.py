"""How an index describes itself to its callers."""

from typing import Any

import msgspec


class Analysis(msgspec.Struct, frozen=True, omit_defaults=True):
    """How text becomes terms. An index records it, to analyse queries as it did documents."""

    tokeniser: str
    stemmer: str
    stop_words: tuple[str, ...]
    # Of the tokeniser's rules. The first is never written, so that an index built by 0.1.0 keeps
    # the fields that its daemons hash.
    revision: int = 1

    def __str__(self) -> str:
        stop_words = len(self.stop_words)
        is_superseded = (self.tokeniser, self.revision) == ("words", 1)
        tokeniser = self.tokeniser + " (revision 1)" * is_superseded
        return f"tokeniser {tokeniser}, stemmer {self.stemmer}, {stop_words} stop words"


class Model(msgspec.Struct, frozen=True):
    """A model that turns text into vectors."""

    name: str  # on the Hugging Face Hub, or a folder
    fingerprint: float  # the sum of its weights for a fixed text, which shows if it was replaced


class SearchField(msgspec.Struct, frozen=True):
    """A part of each document that is scored on its own."""

    name: str
    kind: str  # "text" or "vector"
    source: str  # "id", "title", "text", "title and text", "vector" or "metadata"


class Topology(msgspec.Struct, frozen=True):
    """One generation of an index, over all its shards."""

    index_id: str  # the same in all the index's generations
    generation: int
    generation_id: str
    kind: str  # "text", "vector" or, with fields of both kinds, "hybrid"
    shards: int
    clusters: int
    segments: int
    documents: int
    pruning: str  # what static pruning kept, in words; empty if there was none
    analysis: Analysis | None
    query_model: Model | None
    stores_fields: bool
    lineage: str  # tells apart copies of an index once each has been changed; see search.proto
    search_fields: tuple[SearchField, ...]
    has_positions: bool  # which phrases need


class IndexSchema(msgspec.Struct, frozen=True):
    """The fields of one generation of an index, and how the index was built."""

    generation: int
    search_fields: tuple[SearchField, ...]
    # By ascending path, the types that each field has had since the build, such as "numbers".
    metadata_fields: dict[str, tuple[str, ...]]
    unindexed_fields: tuple[str, ...]  # stored, but not for filters, facets or collapsing
    build_options: dict[str, Any]  # the keywords of `build` that differ from its defaults
    has_synonyms: bool

    def to_dict(self) -> dict[str, Any]:
        """The schema in JSON's types."""
        plain: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(self))
        return plain


class ShardSize(msgspec.Struct, frozen=True):
    """One shard of one generation."""

    documents: int = 0
    deleted: int = 0  # these, and their postings, count until their part is merged
    parts: int = 0
    postings: int = 0
    file_bytes: int = 0


class Lookup(msgspec.Struct, frozen=True):
    """A daemon's answer to a generation's number: that generation's id, or why it has none."""

    generation_id: str
    absence: str


class Description(msgspec.Struct, frozen=True):
    """What one daemon serves."""

    shard: int
    shards: int
    generations: list[Topology]  # those that it holds, with the latest last
    simd_path: str = ""
    size: ShardSize = ShardSize()  # in the latest generation
    lookup: Lookup | None = None  # only if a generation was asked for by its number
