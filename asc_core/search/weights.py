"""From a query to the weights of its terms."""

from collections import Counter
from collections.abc import Mapping

from asc_contract.limits import MAX_QUERY_CHARACTERS
from asc_core.analysis import Analyser
from asc_core.deadlines import check_deadline
from asc_core.reading.weights import pack_vector, unpack_vector
from asc_core.schema import Schema

Query = str | Mapping[str, float]

ENCODE_FIRST = (
    "this index holds vectors, and a shard loads no model: send the query's terms and weights, or "
    "let the SDK encode it"
)
NO_ENCODER = (
    "this index holds vectors and has no encoder, so it cannot take text. Send the query's terms "
    "and weights, or name the model that encoded the documents with --encoder (encoder= in "
    "Python). For a file of repeated tokens, pass --query-format tokens"
)


class Weigher:
    def __init__(self, schema: Schema) -> None:
        self._analyser = schema.analysis and Analyser(schema.analysis)
        self._is_text = bool(schema.bm25)
        self._refusal = ENCODE_FIRST if schema.query_model else NO_ENCODER

    def weights(self, query: Query, deadline: float) -> dict[str, float]:
        """Raises ValueError and TimeoutError."""
        if not isinstance(query, str):
            if self._analyser and self._is_text:
                return _weighted_texts(self._analyser, query, deadline)
            return query if type(query) is dict else dict(query)
        if self._analyser:
            if len(query) > MAX_QUERY_CHARACTERS:
                raise _too_long(len(query))
            weights = dict.fromkeys(terms := self._analyser.terms(query), 1.0)
            return weights if len(weights) == len(terms) else dict(Counter(terms))
        if query.strip():
            raise ValueError(self._refusal)
        return {}


def _weighted_texts(
    analyser: Analyser, query: Mapping[str, float], deadline: float
) -> dict[str, float]:
    """Each key is text whose tokens count as often as its weight says."""
    if (size := sum(len(str(text)) for text in query)) > MAX_QUERY_CHARACTERS:
        raise _too_long(size)
    weights: dict[str, float] = {}
    for text, weight in sorted(unpack_vector(*pack_vector(dict(query))).items()):
        check_deadline(deadline)
        for term in analyser.terms(text):
            weights[term] = weights.get(term, 0.0) + weight
    return weights


def _too_long(size: int) -> ValueError:
    return ValueError(f"a query has {size} characters; the limit is {MAX_QUERY_CHARACTERS}")
