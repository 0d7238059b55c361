"""Finds a record's value for each search field, and checks that it is of the field's kind."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from asc_contract.errors import InputError
from asc_contract.query import weights_by_term
from asc_contract.schema import SearchField
from asc_core.analysis.metadata_texts import key_for, texts_in
from asc_core.reading.names import shown
from asc_core.reading.records import Content, Record
from asc_core.reading.source import log
from asc_core.reading.weights import pack_vector
from asc_core.schema import SOLE_FIELDS

_top_level = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode

# By the one kind that an index holds, what to do with records of the other kind.
OTHER_KIND_ADVICE = {
    "text": "; --vector-field '' ignores its vector. For an index of vectors, create one with "
    "--search-field vector (search_fields=), and add --search-field text to search both",
    "vector": ". For an index of text, create one with no option about vectors; to make vectors "
    "from text, create one with --encoder",
}


def content_of(record: Record, field: SearchField) -> Content:
    if field.name in record.contents or field.source == "metadata":
        return record.contents.get(field.name) or Content()
    if field.source == "vector" or record.length is not None:
        return Content([], record.terms, record.weights, record.length or 0)
    if field.source == "title and text":
        return Content([f"{record.title} {record.text}"])
    return Content([getattr(record, field.source)])


class SoleField:
    """The one field of an index that names none. A build's first record decides its kind."""

    def __init__(self, kind: str | None) -> None:
        self._kind, self._first = kind, ""

    def fill(self, records: Iterable[Record]) -> Iterator[Record]:
        for record in records:
            if self._kind is None:
                self._kind, self._first = record.kind, record.origin
            if record.kind != self._kind:
                raise record.error(f"a {record.kind} record, but {self._conflict()}")
            yield record

    def found(self) -> tuple[SearchField, ...]:
        assert self._kind
        return (SOLE_FIELDS[self._kind],)

    def _conflict(self) -> str:
        if self._first:
            return (
                f"the corpus began with a {self._kind} record ({self._first}); an index holds one "
                "kind, unless --search-field names both text and vector"
            )
        return f"the index holds {self._kind}s{OTHER_KIND_ADVICE[self._kind or 'text']}"


class NamedFields:
    """In a build, a field of the metadata has no kind until some record has a value for it."""

    def __init__(self, fields: Sequence[SearchField], is_new: bool) -> None:
        self._is_new = is_new
        self._fields = {field.name: field for field in fields}
        self._unseen = dict(self._fields)
        self._kinds = {field.kind for field in fields}
        self._in_metadata = [field.name for field in fields if field.source == "metadata"]
        self._takes_vector = any(field.source == "vector" for field in fields)
        self._metadata = "{}"  # the last record's, to show which names there are
        self._other_kind: InputError | None = None

    def fill(self, records: Iterable[Record]) -> Iterator[Record]:
        for record in records:
            if not (self._other_kind or self._is_new):
                self._other_kind = self._other_kind_error(record)
            if not self._takes_vector:
                record.terms, record.weights = None, b""
            if self._in_metadata:
                self._take_from_metadata(record)
            for name, field in list(self._unseen.items()):
                content = content_of(record, field)
                if any(content.texts) or content.terms is not None:
                    del self._unseen[name]
            self._metadata = record.metadata
            yield record

    def check_added(self) -> None:
        """A document may lack any field, so only having nothing to search is a mistake."""
        if not self._is_new and len(self._unseen) == len(self._fields):
            if self._other_kind:
                raise self._other_kind
            log.warning(
                "No added record has a value for the search fields %s, so no search will find any.",
                shown(list(self._fields)),
            )

    def found(self) -> tuple[SearchField, ...]:
        """Raises InputError for a field that no record has, which is most likely misspelt."""
        if self._unseen:
            raise InputError(
                f"no record has a value for the search field {next(iter(self._unseen))!r}. One can "
                "be id, title, text, vector, or a field of the metadata, where the last record has "
                f"{shown(list(_top_level(self._metadata)))}"
            )
        return tuple(self._fields.values())

    def _other_kind_error(self, record: Record) -> InputError | None:
        """The error for a record that has content of a kind that no search field has."""
        if not (record.terms or record.full_text) or record.kind in self._kinds:
            return None
        (held,) = self._kinds
        return record.error(
            f"a {record.kind} record, but the index holds {held}s, and no record has a value for "
            f"its search fields {shown(list(self._fields))}{OTHER_KIND_ADVICE[held]}"
        )

    def _take_from_metadata(self, record: Record) -> None:
        metadata = _top_level(record.metadata)
        for name in self._in_metadata:
            key, inner = key_for(name, tuple(metadata))
            if key is None:
                continue
            try:
                content = _content(msgspec.json.decode(metadata[key]), inner)
            except ValueError as error:
                raise record.error(f"the search field {name!r}: {error}") from error
            if content.texts or content.terms is not None:
                self._check_kind(record, name, "text" if content.texts else "vector")
                record.contents[name] = content
            if content.terms is not None:  # or each of its terms would become a field to filter on
                del metadata[key]
                record.metadata = msgspec.json.encode(metadata).decode()

    def _check_kind(self, record: Record, name: str, kind: str) -> None:
        if not (field := self._fields[name]).kind:
            self._fields[name] = replace(field, kind=kind)
        elif field.kind != kind:
            advice = (
                f"; for {kind}s, create the index with --field-kind {name}={kind} (field_kinds=)"
            )
            raise record.error(
                f"the search field {name!r} holds {field.kind}s, but this is a {kind}"
                + ("" if self._is_new else advice)
            )


def _content(value: Any, path: str) -> Content:
    if isinstance(value, dict) and not path:
        return Content([], *pack_vector(weights_by_term(value))) if value else Content()
    return Content(list(texts_in(value, path)))
