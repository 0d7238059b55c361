"""Prepares records and synonyms as the schema asks, for builds and commits alike."""

from collections.abc import Iterable, Iterator

from asc_contract.errors import InputError
from asc_core.analysis import Analyser
from asc_core.encoder import Encoder
from asc_core.indexing.field_values import NamedFields, SoleField
from asc_core.indexing.unindexed import require_paths
from asc_core.reading.records import Record
from asc_core.reading.synonyms import Rule, SynonymSource, read_synonyms
from asc_core.reading.weights import split_terms
from asc_core.schema import Schema
from asc_core.static_pruning import StaticPruner

NO_WORDS = "synonyms apply to text, but the index holds only vectors"


class Preparer:
    def __init__(self, schema: Schema, encoder: Encoder | None, is_new: bool = False) -> None:
        """If the index `is_new`, its records decide what kinds of field it has."""
        self._schema, self._encoder = schema, encoder
        self._static_pruner = schema.pruning and StaticPruner(schema.pruning)
        named, kind = schema.search_fields, None if is_new else schema.kind
        self.fields = NamedFields(named, is_new) if named else SoleField(kind)
        self._required_paths = schema.unindexed_fields if is_new else ()

    @property
    def pruned_postings(self) -> int:
        return self._static_pruner.dropped if self._static_pruner else 0

    def prepare(self, records: Iterator[Record]) -> Iterator[Record]:
        schema = self._schema
        records = self._encoder.fill(records) if self._encoder else records
        records = _require_token_terms(records) if schema.query_model else records
        records = _require_text(records) if schema.positions or schema.search_fields else records
        records = require_paths(records, self._required_paths) if self._required_paths else records
        records = self.fields.fill(records)
        if self._static_pruner:
            return self._static_pruner.prune(records, allows_text=bool(schema.search_fields))
        return records


def synonyms_for(schema: Schema, source: SynonymSource | None, encoding: str) -> list[Rule]:
    if source is None:
        return []
    if not schema.analysis:
        raise InputError(NO_WORDS)
    words_of = Analyser(schema.analysis).query_words
    return read_synonyms(source, encoding, lambda phrase: len(words_of(phrase)))


def _require_text(records: Iterable[Record]) -> Iterator[Record]:
    for record in records:
        if record.length is not None:
            raise record.error(
                "CIFF has only term frequencies, so it needs an index that was built with "
                "--no-positions and no --search-field"
            )
        yield record


def _require_token_terms(records: Iterable[Record]) -> Iterator[Record]:
    """Refuses a corpus whose terms are all numbers, which a model's tokens would never match."""
    has_tokens = has_terms = False
    for record in records:
        if record.terms and not has_tokens:
            has_terms, has_tokens = True, not b"".join(split_terms(record.terms)).isdigit()
        yield record
    if has_terms and not has_tokens:
        raise InputError("an encoder names terms by their tokens, but these vectors have numbers")
