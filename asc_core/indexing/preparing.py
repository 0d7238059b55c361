"""Encodes and statically prunes records as the schema asks, for builds and commits alike."""

from collections.abc import Iterable, Iterator

from asc_contract.errors import InputError
from asc_core.encoder import Encoder
from asc_core.reading.records import Record
from asc_core.reading.weights import split_terms
from asc_core.schema import Schema
from asc_core.static_pruning import StaticPruner


class Preparer:
    def __init__(self, schema: Schema, encoder: Encoder | None) -> None:
        self._encoder, self._has_query_model = encoder, bool(schema.query_model)
        self._static_pruner = schema.pruning and StaticPruner(schema.pruning)

    @property
    def pruned_postings(self) -> int:
        return self._static_pruner.dropped if self._static_pruner else 0

    def prepare(self, records: Iterator[Record]) -> Iterator[Record]:
        records = self._encoder.fill(records) if self._encoder else records
        records = _require_token_terms(records) if self._has_query_model else records
        return self._static_pruner.prune(records) if self._static_pruner else records


def _require_token_terms(records: Iterable[Record]) -> Iterator[Record]:
    """Refuses a corpus whose terms are all numbers, which a model's tokens would never match."""
    has_tokens = has_terms = False
    for record in records:
        if record.terms and not has_tokens:
            has_terms, has_tokens = True, not b"".join(split_terms(record.terms)).isdigit()
        yield record
    if has_terms and not has_tokens:
        raise InputError("an encoder names terms by their tokens, but these vectors have numbers")
