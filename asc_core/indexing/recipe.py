"""A build's options."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from reprlib import repr as brief

from msgspec.structs import replace

from asc_contract.errors import InputError
from asc_contract.limits import MAX_FIELD_BYTES, MAX_SEARCH_FIELDS, MAX_SHARDS
from asc_contract.schema import Model, SearchField
from asc_core.analysis.settings import StopWords, analysis_of
from asc_core.bm25 import Bm25
from asc_core.clustering.shape import Clustering, Layout, Segmentation, checked_integer
from asc_core.indexing.unindexed import unindexed_paths
from asc_core.reading.names import DOCUMENT_NAMES, plain
from asc_core.reading.options import ReadOptions, listed
from asc_core.reading.synonyms import SynonymSource
from asc_core.schema import KINDS_BY_SOURCE, Schema
from asc_core.static_pruning import ONLY_VECTORS, StaticPruning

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
    positions: bool = True
    synonyms: SynonymSource | None = None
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
    compress: bool = True
    unindexed_fields: str | Sequence[str] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        checked_integer("shards", self.shards, 1, MAX_SHARDS)
        if unindexed_paths(self.unindexed_fields) and not self.store_fields:
            raise InputError("an unindexed field is stored, so it cannot go with --no-store-fields")
        has_model = bool(self.encoder or self.query_encoder)
        sources = [field.source for field in self.named_fields()]
        has_text = any(source != "vector" for source in sources)
        if has_model and not has_text and (self.states_analysis or self.ciff == "frequencies"):
            raise InputError("an encoder makes its own terms, so it goes with no other analysis")
        if self.encoder and sources and "vector" not in sources:
            raise InputError("an encoder fills the search field vector, so name that one too")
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

    def named_fields(self) -> tuple[SearchField, ...]:
        """A field of the metadata has no kind yet, as its values decide that."""
        names, fields = listed(self.search_fields), dict[str, SearchField]()
        if len(names) > MAX_SEARCH_FIELDS:
            raise InputError(
                f"there are {len(names)} search fields; the limit is {MAX_SEARCH_FIELDS}"
            )
        for name in names:
            is_name = isinstance(name, str) and name.isprintable() and plain(name)
            if not is_name or len(name.encode()) > MAX_FIELD_BYTES:
                raise InputError(f"a search field's name must be text, not {brief(name)}")
            source = self._source_of(name)
            field = SearchField(name, KINDS_BY_SOURCE[source], source)
            same = fields.setdefault(f".{plain(name)}" if source == "metadata" else source, field)
            if same is not field:
                raise InputError(
                    f"the search fields {same.name!r} and {name!r} are one and the same"
                )
        return tuple(fields.values())

    def _source_of(self, name: str) -> str:
        """A field goes by its role, or by the name that it has in the records."""
        texts = listed(self.text_field)
        if len(texts) > 1 and plain(name) in set(map(plain, texts)) - {"text"}:
            raise InputError(
                f"--text-field joins {name!r} to others, so it cannot be a search field of its own"
            )
        given = [(self.id_field, "id"), (self.title_field, "title"), (self.vector_field, "vector")]
        given += [(each, "text") for each in texts]
        usual = [(source, source) for source in ("id", "title", "text", "vector")]
        usual += [] if texts else [(each, "text") for each in DOCUMENT_NAMES.texts]
        for known, source in given + usual:
            if known and plain(known) == plain(name):
                return source
        return "metadata"

    def draft(self, document_model: Model | None, query_model: Model | None) -> Schema:
        """The schema as far as the options decide it. Raises InputError for a bad option."""
        return Schema(
            bm25=Bm25(float(self.k1), float(self.b)),
            analysis=analysis_of(self.tokeniser, self.stemmer, self.stop_words),
            document_model=document_model,
            query_model=query_model,
            pruning=StaticPruning.of(self.min_weight, self.top_terms, self.mass),
            layout=Layout.of(
                self.cluster_size, self.segments, self.clustering, self.segmentation, self.seed
            ),
            store_fields=bool(self.store_fields),
            field_names=self.field_names(),
            search_fields=self.named_fields(),
            positions=bool(self.positions) and self.ciff != "frequencies",
            compress=bool(self.compress),
            unindexed_fields=unindexed_paths(self.unindexed_fields),
        )

    def settled(self, draft: Schema, fields: tuple[SearchField, ...]) -> Schema:
        """The schema, once the kinds of its fields are known."""
        kinds = {field.kind for field in fields}
        if "vector" not in kinds and self.query_encoder:
            raise InputError("the index holds only text, so a query encoder needs an --encoder too")
        if "vector" not in kinds and draft.pruning:
            raise InputError(ONLY_VECTORS)
        schema = replace(draft, search_fields=fields if draft.search_fields else ())
        if "text" in kinds:
            return schema
        if (self.k1, self.b) != (_BM25.k1, _BM25.b):
            raise InputError("k1 and b apply to text, but the index holds only vectors")
        analysis = draft.analysis if self.states_analysis else None
        return replace(schema, bm25=None, analysis=analysis, positions=False)
