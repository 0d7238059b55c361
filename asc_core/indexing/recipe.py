"""A build's options."""

import os
from dataclasses import dataclass

from asc_contract.errors import InputError
from asc_contract.limits import MAX_SHARDS
from asc_contract.schema import Analysis, Model
from asc_core.analysis.settings import StopWords, analysis_of
from asc_core.bm25 import Bm25
from asc_core.clustering.shape import Clustering, Layout, Segmentation, checked_integer
from asc_core.reading.options import ReadOptions
from asc_core.schema import Kind, Schema
from asc_core.static_pruning import StaticPruning

_BM25, _LAYOUT = Bm25(), Layout()


@dataclass(frozen=True, kw_only=True)
class Recipe(ReadOptions):
    """docs/indexing.md explains them."""

    shards: int = 1
    k1: float = _BM25.k1
    b: float = _BM25.b
    tokeniser: str | None = None
    stemmer: str | None = None
    stop_words: StopWords | None = None
    encoder: str | os.PathLike[str] | None = None
    query_encoder: str | os.PathLike[str] | None = None
    cluster_size: int = _LAYOUT.cluster_size
    segments: int | None = None
    clustering: Clustering = _LAYOUT.clustering
    segmentation: Segmentation = _LAYOUT.segmentation
    seed: int = _LAYOUT.seed
    min_weight: float | None = None
    top_terms: int | None = None
    mass: float | None = None
    store_fields: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        checked_integer("shards", self.shards, 1, MAX_SHARDS)
        has_model = bool(self.encoder or self.query_encoder)
        if has_model and (self.states_analysis or self.ciff == "frequencies"):
            raise InputError("an encoder makes its own terms, so it goes with no other analysis")
        is_stated = self.tokeniser and (self.stemmer or self.tokeniser.lower() == "spaces")
        if self.ciff and not (is_stated or has_model):
            raise InputError(
                "a CIFF file does not say how its terms were made, so state it: Anserini's "
                "default is --tokeniser lucene --stemmer porter. For terms that queries will bring "
                "as they are, pass --tokeniser spaces; for a learned model's, --encoder"
            )

    @property
    def states_analysis(self) -> bool:
        return (self.tokeniser, self.stemmer, self.stop_words) != (None, None, None)

    def schemas(
        self, document_model: Model | None, query_model: Model | None
    ) -> dict[Kind, Schema]:
        """For each kind that the records may turn out to be. Raises InputError for a bad option."""
        bm25 = Bm25(float(self.k1), float(self.b))
        analysis = analysis_of(self.tokeniser, self.stemmer, self.stop_words)
        layout = Layout.of(
            self.cluster_size, self.segments, self.clustering, self.segmentation, self.seed
        )
        pruning = StaticPruning.of(self.min_weight, self.top_terms, self.mass)

        def schema(bm25: Bm25 | None, analysis: Analysis | None) -> Schema:
            return Schema(
                bm25=bm25,
                analysis=analysis,
                document_model=document_model,
                query_model=query_model,
                pruning=pruning,
                layout=layout,
                store_fields=bool(self.store_fields),
                field_names=self.field_names(),
            )

        return {
            "text": schema(bm25, analysis),
            "vector": schema(None, analysis if self.states_analysis else None),
        }

    def check_suits(self, kind: Kind) -> None:
        if kind == "vector" and (self.k1, self.b) != (_BM25.k1, _BM25.b):
            raise InputError("k1 and b apply to text, but the records hold vectors")
        if kind == "text" and self.query_encoder:
            raise InputError("the records hold text, so a query encoder needs an --encoder too")
