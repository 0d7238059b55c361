"""Reads new documents as the index's earlier ones were read, whether the index is here or not."""

from collections.abc import Generator, Iterable, Iterator
from dataclasses import replace
from typing import Any

import msgspec

from asc_contract.errors import InputError
from asc_contract.writes import Contents, UsualDocument
from asc_core.reading.corpus import Corpus, read_corpus
from asc_core.reading.options import Conventions, FieldNames, ReadOptions, listed
from asc_core.reading.records import Record
from asc_core.reading.roots import RootEntry
from asc_core.reading.weights import unpack_vector

_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


class KnownConventions(msgspec.Struct):
    """What `Contents.conventions` holds, as JSON."""

    names: FieldNames
    search_fields: list[str]
    roots: list[RootEntry]


class Intake:
    """One reading of a source, with the options of `build`."""

    def __init__(
        self, index: Contents, options: dict[str, Any], column_types: dict[str, str] | None = None
    ) -> None:
        known = msgspec.json.decode(index.conventions(), type=KnownConventions)
        reading = ReadOptions.of(options)
        if listed(reading.search_fields) not in ([], known.search_fields):
            raise InputError("an index's search fields are fixed when it is built")
        self._reading = replace(reading, search_fields=known.search_fields)
        self._file_ids = self._reading.with_defaults(known.names).file_ids(known.roots, index)
        self._earlier_roots, self.column_types = known.roots, dict(column_types or {})
        self._conventions = Conventions(known.names, self.column_types, self._file_ids, index)

    def records(self, source: Corpus, progress: bool) -> Generator[Record, None, None]:
        return read_corpus(source, self._reading, progress, self._conventions)

    @property
    def new_roots(self) -> list[RootEntry] | None:
        """All the index's roots, if the text files that have been read change them."""
        roots = self._file_ids.roots
        return None if roots == self._earlier_roots else roots

    def encoded_roots(self) -> str:
        return msgspec.json.encode(roots).decode() if (roots := self.new_roots) else ""


def usual_documents(records: Iterable[Record]) -> Iterator[tuple[str, UsualDocument]]:
    """The records as they are sent to a writer on another host, each after its origin."""
    for record in records:
        if record.length is not None:
            raise record.error("CIFF's term frequencies can be added only to a folder or a store")
        vector = None if record.terms is None else unpack_vector(record.terms, record.weights)
        metadata = _members(record.metadata)
        yield record.origin, UsualDocument(record.id, record.title, record.text, metadata, vector)
