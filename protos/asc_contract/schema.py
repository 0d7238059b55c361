"""How an index describes itself to its callers."""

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


class Description(msgspec.Struct, frozen=True):
    """What one daemon serves."""

    shard: int
    shards: int
    generations: list[Topology]  # those that it holds, with the latest last
