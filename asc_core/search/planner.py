"""Turns a query and its options into a plan, which is all that the algorithms see of them."""

from collections import Counter
from collections.abc import Mapping

from asc_contract.errors import InvalidQueryError, OptionError
from asc_contract.filter import Filter
from asc_contract.limits import MAX_QUERY_CHARACTERS
from asc_contract.options import Options
from asc_contract.query import Query, QueryLike, as_query, too_long
from asc_core.analysis import Analyser
from asc_core.deadlines import TimedLock, check_deadline
from asc_core.filtering.catalogue import Catalogue
from asc_core.filtering.evaluation import FilterEvaluator
from asc_core.reading.weights import pack_vector, unpack_vector
from asc_core.search.plan import Plan, Selection
from asc_core.search.terms import WeightedTerms
from asc_core.storage.manifest import Manifest
from asc_core.storage.shard import StoredShard

FILTERS_KEPT = 64  # each takes a bit a document

ENCODE_FIRST = (
    "this index holds vectors, and a shard loads no model: send the query's terms and weights, or "
    "let the SDK encode it"
)
NO_ENCODER = (
    "this index holds vectors and has no encoder, so it cannot take text. Send the query's terms "
    "and weights, or name the model that encoded the documents with --encoder (encoder= in "
    "Python). For a file of repeated tokens, pass --query-format tokens"
)


class Planner:
    """Plans for one shard of one generation. Raises InvalidQueryError and TimeoutError."""

    def __init__(self, manifest: Manifest, stored: StoredShard, catalogue: Catalogue) -> None:
        self._manifest, self._stored, self._catalogue = manifest, stored, catalogue
        self._schema = schema = manifest.schema
        self._analyser = schema.analysis and Analyser(schema.analysis)
        live = [None if gone is None else stored.live(n) for n, gone in enumerate(stored.deleted)]
        self.live = Selection(stored.parts, live)
        self._selections: dict[bytes, Selection] = {}  # by filter, the least recently used first
        self._selecting = TimedLock()

    def plan(
        self,
        query: QueryLike | WeightedTerms,
        k: int,
        threshold: float,
        options: Options,
        deadline: float,
    ) -> Plan:
        selection = self.select(options.filter, deadline) if options.filter else self.live
        if not isinstance(query, WeightedTerms):
            query = self._weigh(query if isinstance(query, Query) else as_query(query), deadline)
        return Plan(query, selection, k, threshold, options, deadline)

    def select(self, filter_: Filter | None, deadline: float) -> Selection:
        """The live documents that pass the filter."""
        if filter_ is None:
            return self.live
        self._selecting.acquire(deadline)
        try:
            if (selection := self._selections.pop(filter_.digest, None)) is None:
                selection = self._evaluate(FilterEvaluator(filter_, deadline))
            self._selections[filter_.digest] = selection
            if len(self._selections) > FILTERS_KEPT:
                del self._selections[next(iter(self._selections))]
            return selection
        finally:
            self._selecting.release()

    def _evaluate(self, filter_: FilterEvaluator) -> Selection:
        try:
            if self._manifest.documents:  # in an empty index, every field would be unknown
                self._catalogue.check(filter_)
        except InvalidQueryError as error:
            raise OptionError(str(error)) from None
        parts, live = self._stored.parts, self._stored.live
        return Selection(parts, [filter_.admitted(part, live(n)) for n, part in enumerate(parts)])

    def _weigh(self, query: Query, deadline: float) -> WeightedTerms:
        analyser, vector = self._analyser, query.vector
        try:
            if vector is not None:
                is_text = analyser and self._schema.bm25
                return WeightedTerms(self._analysed(vector, deadline) if is_text else vector)
            if not analyser and query.text.strip():
                raise ValueError(ENCODE_FIRST if self._schema.query_model else NO_ENCODER)
            terms = analyser.terms(query.text) if analyser else []
            counts = dict.fromkeys(terms, 1.0)  # quicker than a Counter, and most often right
            return WeightedTerms(counts if len(counts) == len(terms) else dict(Counter(terms)))
        except ValueError as error:
            raise InvalidQueryError(str(error)) from None

    def _analysed(self, texts: Mapping[str, float], deadline: float) -> dict[str, float]:
        """In an index of text, each key is text whose words count as often as its weight says."""
        assert self._analyser
        if (size := sum(len(str(text)) for text in texts)) > MAX_QUERY_CHARACTERS:
            raise too_long(size)
        weights: dict[str, float] = {}
        for text, weight in sorted(unpack_vector(*pack_vector(dict(texts))).items()):
            check_deadline(deadline)
            for term in self._analyser.terms(text):
                weights[term] = weights.get(term, 0.0) + weight
        return weights
