"""One caller's write, read and checked in the caller's own thread, to be committed with others."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import lru_cache
from itertools import starmap
from threading import Lock
from typing import Self

import msgspec
import xxhash

from asc_contract.writes import Write
from asc_core.encoder import Encoder
from asc_core.indexing.partition import Spool, deal
from asc_core.indexing.preparing import Preparer
from asc_core.reading.names import DOCUMENT_NAMES
from asc_core.reading.options import Conventions, ReadOptions
from asc_core.reading.records import Record, RecordParser, decode_record
from asc_core.reading.roots import RootEntry
from asc_core.reading.weights import unpack_vector
from asc_core.schema import Schema
from asc_core.storage.manifest import Manifest
from asc_core.storage.part import StoredPart
from asc_core.storage.place import Place
from asc_core.storage.publishing import reporting_full_disk
from asc_core.storage.scratch import Scratch
from asc_core.updating.merging import build_part

# A change with more than this builds parts of its own, so that it holds up no other's commit.
MOST_SHARED_BYTES = 256 << 10

# Receipts store a digest of this text, so it must not change between releases.
_canonical = msgspec.json.Encoder(order="sorted").encode


class Change:
    """Call `add` any number of times, and then `finish`.

    Leaving its `with` block frees its files, unless it has been submitted: the commit then does.
    """

    def __init__(
        self, write: Write, place: Place, base: Manifest, encoder: Encoder | None, encoding: Lock
    ) -> None:
        """`base` may be any recent generation. `encoding` guards the encoder."""
        self.write, self.base, self._place = write, base, place
        self.ids: dict[str, None] = {}  # of the documents
        self.records: list[Record] = []  # unless it has parts
        self.parts: dict[int, StoredPart] = {}  # by shard
        self.scratch: Scratch | None = None  # where they are
        self.roots: list[RootEntry] | None = None  # if its text files change them
        self._preparer = Preparer(base.schema, encoder)
        self._encoding: AbstractContextManager[object] = encoding if encoder else nullcontext()
        self.has_encoder, self.is_submitted = encoder is not None, False
        self._spools: list[Spool] = []
        self._size = 0
        self._digest = xxhash.xxh3_64()
        self._is_digested = bool(write.key) and not write.key_is_temporary
        if self._is_digested:
            filter_ = write.delete_where and write.delete_where.root
            update = write.update and (write.update.id, msgspec.json.decode(write.update.patch))
            self._digest.update(_canonical((sorted(write.delete_ids), filter_, update)))

    @property
    def key(self) -> bytes:
        return xxhash.xxh3_128_digest(self.write.key.encode())

    @property
    def content(self) -> bytes:
        """A digest of all that it asks for, if the key is the caller's own."""
        return self._digest.digest()

    @property
    def pruned_postings(self) -> int:
        return self._preparer.pruned_postings

    def add_objects(self, items: Iterable[tuple[str, object]]) -> None:
        """Takes mappings or document objects, each with its origin. It never opens a file."""
        self.add(starmap(_parser(self.base.schema).parse, items))

    def add(self, records: Iterator[Record]) -> None:
        with self._encoding, reporting_full_disk(self._place.name):
            for record in self._preparer.prepare_some(self._digested(records)):
                if record.id in self.ids:
                    raise record.error("an earlier record has the same id")
                self.ids[record.id] = None
                self.records.append(record)
                if self._size > MOST_SHARED_BYTES:
                    self._spool()

    @property
    def needs_parts(self) -> bool:
        """A filter is checked against the fields of the change's own documents, too."""
        return bool(self._spools or (self.records and self.write.delete_where))

    def finish(self) -> None:
        """It takes long only if the change `needs_parts`."""
        self._preparer.check_all()
        if not self.needs_parts:
            return
        with reporting_full_disk(self._place.name):
            scratch = self._spool()
            for shard, spool in enumerate(self._spools):
                if spool.count:
                    spool.flush()
                    records = map(decode_record, spool.read())
                    part = build_part(self.base.schema, scratch.path, shard, records, spool.count)
                    self.parts[shard] = part
                    spool.path.unlink()
                    scratch.send_ahead(part.entry)

    def close(self) -> None:
        if self.scratch:
            self.scratch.remove()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if not self.is_submitted:
            self.close()

    def _digested(self, records: Iterator[Record]) -> Iterator[Record]:
        for record in records:
            self._size += len(record.encode())
            if self._is_digested:
                vector = record.terms and unpack_vector(record.terms, record.weights)
                metadata = msgspec.json.decode(record.metadata)
                self._digest.update(
                    _canonical((record.id, record.title, record.text, metadata, vector))
                )
            yield record

    def _spool(self) -> Scratch:
        if not self.scratch:
            self.scratch = Scratch(self._place)
            self._spools = [Spool.of(self.scratch.path, n) for n in range(len(self.base.shards))]
        for _ in deal(self.records, self._spools):
            pass
        self.records.clear()
        return self.scratch


@lru_cache(8)
def _parser(schema: Schema) -> RecordParser:
    """Changes share it, as working out a record's fields costs more than all the rest."""
    reading = ReadOptions(search_fields=[field.name for field in schema.search_fields])
    conventions = Conventions(schema.field_names, {}, reading.file_ids([], None), None)
    return RecordParser(DOCUMENT_NAMES, reading, conventions)
