"""What is settled when an index is built, and holds for every document that it will ever have."""

from typing import Literal

import msgspec

from asc_contract.schema import Analysis, Model
from asc_core.analysis.settings import checked_analysis
from asc_core.bm25 import Bm25
from asc_core.clustering import Layout
from asc_core.reading.options import FieldNames
from asc_core.static_pruning import StaticPruning

Kind = Literal["text", "vector"]


class Schema(msgspec.Struct, frozen=True, kw_only=True):
    bm25: Bm25 | None  # None in an index of vectors
    analysis: Analysis | None  # an index of vectors may have one, which it applies only to queries
    document_model: Model | None
    query_model: Model | None
    pruning: StaticPruning | None
    layout: Layout
    store_fields: bool
    field_names: FieldNames

    def __post_init__(self) -> None:
        if self.analysis:
            checked_analysis(self.analysis)
        elif self.bm25:
            raise ValueError("an index of text needs an analysis")

    @property
    def kind(self) -> Kind:
        return "text" if self.bm25 else "vector"

    def differences(self, other: "Schema") -> list[str]:
        names = (
            name for name in self.__struct_fields__ if getattr(self, name) != getattr(other, name)
        )
        return [name.replace("_", " ") for name in names]
