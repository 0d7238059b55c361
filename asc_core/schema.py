"""What is settled when an index is built, and holds for every document that it will ever have."""

import msgspec

from asc_contract.limits import MAX_SEARCH_FIELDS
from asc_contract.schema import Analysis, Model, SearchField
from asc_core.analysis.settings import checked_analysis
from asc_core.bm25 import Bm25
from asc_core.clustering import Layout
from asc_core.metadata_paths import is_covered
from asc_core.reading.options import FieldNames
from asc_core.static_pruning import StaticPruning

# By kind, the one field of an index that names none.
SOLE_FIELDS = {
    "text": SearchField("text", "text", "title and text"),
    "vector": SearchField("vector", "vector", "vector"),
}
# A field of the metadata can be of either kind, and has none until a build finds its first value.
KINDS_BY_SOURCE = dict.fromkeys(("id", "title", "text"), "text") | {
    "vector": "vector",
    "metadata": "",
}


class Schema(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    bm25: Bm25 | None  # None if no field holds text
    analysis: Analysis | None  # an index of vectors may have one, which it applies only to queries
    document_model: Model | None
    query_model: Model | None
    pruning: StaticPruning | None
    layout: Layout
    store_fields: bool
    field_names: FieldNames
    search_fields: tuple[SearchField, ...] = ()  # as the build named them; see `fields`
    positions: bool = False  # whether the text fields keep them
    unindexed_fields: tuple[str, ...] = ()  # paths of metadata that is stored, but has no columns
    compress: bool = False  # whether a postings file is compressed, if that pays

    def __post_init__(self) -> None:
        if self.analysis:
            checked_analysis(self.analysis)
        elif self.bm25:
            raise ValueError("an index of text needs an analysis")
        if len(self.fields) > MAX_SEARCH_FIELDS or (self.text_fields and not self.bm25):
            raise ValueError("its search fields do not fit its other settings")
        for field in self.search_fields:
            kinds = SOLE_FIELDS if field.source == "metadata" else ()
            if field.kind not in (KINDS_BY_SOURCE.get(field.source), *kinds):
                raise ValueError(f"the search field {field.name!r} has a wrong source or kind")

    @property
    def fields(self) -> tuple[SearchField, ...]:
        """The search fields. A field's number is its position here."""
        return self.search_fields or (SOLE_FIELDS["text" if self.bm25 else "vector"],)

    @property
    def text_fields(self) -> list[int]:
        return [number for number, field in enumerate(self.fields) if field.kind == "text"]

    @property
    def kind(self) -> str:
        kinds = {field.kind for field in self.fields}
        return "hybrid" if len(kinds) > 1 else kinds.pop()

    def can_filter_on(self, path: str) -> bool:
        return self.store_fields and not is_covered(path, self.unindexed_fields)

    def differences(self, other: "Schema") -> list[str]:
        names = (
            name for name in self.__struct_fields__ if getattr(self, name) != getattr(other, name)
        )
        return [name.replace("_", " ") for name in names]
