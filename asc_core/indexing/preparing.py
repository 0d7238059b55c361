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
        self._has_records = self._has_terms = self._has_tokens = False

    @property
    def pruned_postings(self) -> int:
        return self._static_pruner.dropped if self._static_pruner else 0

    def prepare(self, records: Iterator[Record]) -> Iterator[Record]:
        yield from self.prepare_some(records)
        self.check_all()

    def prepare_some(self, records: Iterator[Record]) -> Iterator[Record]:
        """For records that come in batches. Call `check_all` after the last."""
        schema = self._schema
        records = self._encoder.fill(records) if self._encoder else records
        records = _require_text(records) if schema.positions or schema.search_fields else records
        records = require_paths(records, self._required_paths) if self._required_paths else records
        records = self.fields.fill(self._noted(records))
        if self._static_pruner:
            return self._static_pruner.prune(records, allows_text=bool(schema.search_fields))
        return records

    def check_all(self) -> None:
        """Raises InputError for a mistake that no single record shows."""
        if self._schema.query_model and self._has_terms and not self._has_tokens:
            raise InputError(
                "an encoder names terms by their tokens, but these vectors have numbers"
            )
        if self._has_records and isinstance(self.fields, NamedFields):
            self.fields.check_added()
        if self._static_pruner:
            self._static_pruner.check_some_are_left()

    def _noted(self, records: Iterable[Record]) -> Iterator[Record]:
        seeks_tokens = self._schema.query_model is not None
        for record in records:
            self._has_records = True
            if seeks_tokens and record.terms and not self._has_tokens:
                self._has_terms = True
                self._has_tokens = not b"".join(split_terms(record.terms)).isdigit()
            yield record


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
