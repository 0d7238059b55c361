"""The checked `Record` that every format is read into, and the parser that makes it."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from reprlib import repr as brief
from typing import Any, Literal

import msgspec
import numpy as np

from asc_contract.errors import InputError
from asc_contract.limits import MAX_METADATA_DEPTH, MAX_RECORD_SIZE
from asc_contract.query import weights_by_term
from asc_contract.values import checked_id, for_json, from_library
from asc_core.reading.document_objects import fields_of, is_document
from asc_core.reading.names import DOCUMENT_NAMES, QUERY_NAMES, DefaultNames, Roles, shown
from asc_core.reading.options import Conventions, FieldNames, ReadOptions
from asc_core.reading.values import from_numpy
from asc_core.reading.weights import pack_vector


class Content(msgspec.Struct, array_like=True, gc=False):
    """A document's value in one search field: texts, or else terms and weights."""

    texts: list[str] = []
    terms: bytes | None = None  # as pack_vector gives them
    weights: bytes = b""
    # For text that is analysed already, whose weights are term frequencies.
    length: int = 0
    occurrences: bytes = b""  # as Rows holds them


class Record(msgspec.Struct, array_like=True, gc=False):
    origin: str
    id: str
    title: str = ""
    text: str = ""
    metadata: str = "{}"  # a JSON object
    terms: bytes | None = None  # as pack_vector gives them; None unless there is a vector
    weights: bytes = b""
    length: int | None = None  # the text's length, if the vector holds its term frequencies
    contents: dict[str, Content] = {}  # by search field, in place of what its source holds

    @property
    def kind(self) -> Literal["text", "vector"]:
        return "text" if self.terms is None or self.length is not None else "vector"

    @property
    def full_text(self) -> str:
        return f"{self.title} {self.text}".strip()

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.origin}: id {self.id!r}: {problem}")

    def encode(self) -> bytes:
        """For a spool or a worker process. `decode_record` reads it."""
        return _encode_msgpack(self)


_encode_msgpack = msgspec.msgpack.Encoder().encode
decode_record = msgspec.msgpack.Decoder(Record).decode


class _Origin(msgspec.Struct, array_like=True, gc=False):
    encoded: msgspec.Raw  # a record's first field; the decoder skips the others


_decode_origin = msgspec.msgpack.Decoder(_Origin).decode


def content_size(encoded: bytes) -> int:
    """An encoded record's size, less its origin, which depends on how its file was named."""
    return len(encoded) - len(_decode_origin(encoded).encoded)


class PackedVector(msgspec.Struct, gc=False):
    """A field's value that a reader has already checked and packed, as pack_vector would."""

    terms: bytes
    weights: bytes


class RecordParser:
    def __init__(
        self, usual: DefaultNames, reading: ReadOptions, conventions: Conventions | None = None
    ) -> None:
        self.usual, self.are_queries, self._reading = usual, usual == QUERY_NAMES, reading
        self.conventions = conventions or Conventions.of(reading)
        self.roles = lru_cache(1024)(self._roles)  # most files have one set of fields, or a few
        self.has_seen_title = False
        self.partition: dict[str, Any] = {}  # the current file's Hive partition values
        self.untyped_cells: dict[str, tuple[str, str]] = {}  # `with_types` keeps it across files

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker process gets what `parse` needs, and nothing that only readers of files use."""
        arguments = self.usual, self._reading.for_reading(), self.conventions.names
        return _parser_of_fields, arguments, {"partition": self.partition}

    def _roles(self, names: tuple[Any, ...]) -> Roles:
        """Tries the index's field names as defaults first, and then the options alone."""
        with suppress(ValueError):
            return Roles.among(
                names, self.usual, self._reading.with_defaults(self.conventions.names)
            )
        return Roles.among(names, self.usual, self._reading)

    def _roles_in_file(self, names: Iterable[Any]) -> Roles:
        return self.roles(tuple({**self.partition, **dict.fromkeys(names)}))

    def weight_fields(self, names: Iterable[Any]) -> list[Any]:
        """The fields that hold a vector's weights, or [] if these names make no valid record."""
        with suppress(ValueError):
            roles = self._roles_in_file(names)
            return roles.vectors + roles.values
        return []

    def vector_field(self, names: Iterable[Any]) -> Any:
        """The one field that holds a whole vector, or None."""
        with suppress(ValueError):
            (name,) = self._roles_in_file(names).vectors
            return name
        return None

    def parse(self, origin: str, item: object) -> Record:
        try:
            fields, roles = self._fields_and_roles(item)
            record = Record(origin, checked_id(_sole(fields, roles.ids, "--id-field")))
        except ValueError as error:
            raise InputError(f"{origin}: {error}") from error
        try:
            self._fill(record, fields, roles)
        except (TypeError, ValueError, OverflowError, RecursionError) as error:
            raise record.error(str(error)) from error
        return record

    def _fields_and_roles(self, item: object) -> tuple[Mapping[Any, Any], Roles]:
        if type(item) is dict or isinstance(item, Mapping):
            fields = {**self.partition, **item} if self.partition else item
            return fields, self.roles(tuple(fields))
        if not is_document(item):
            raise ValueError(f"expected an object with an id, not {brief(item)}")
        fields = fields_of(item, self._reading, self.conventions.names)
        return fields, _usual_roles(tuple(fields))

    def _fill(self, record: Record, fields: Mapping[Any, Any], roles: Roles) -> None:
        if roles.titles:
            self.has_seen_title = True
            record.title = _text("the title", _sole(fields, roles.titles, "--title-field"))
        if roles.joins_texts:
            record.text = " ".join(filter(None, [_text(n, fields[n]) for n in roles.texts]))
        elif roles.texts:
            record.text = _text("the text", _sole(fields, roles.texts, "--text-field"))
        vector = _sole(fields, roles.vectors, "--vector-field")
        if roles.indices:
            vector = {"indices": fields[roles.indices[0]], "values": fields[roles.values[0]]}
        if type(vector) is PackedVector:
            record.terms, record.weights = vector.terms, vector.weights
        elif vector is not None:
            record.terms, record.weights = pack_vector(weights_by_term(_object("vector", vector)))
        elif not (roles.texts or self._reading.search_fields):
            raise ValueError("its vector is missing")
        if roles.others or roles.metadata:
            # Anserini's layout, like any table's, has metadata at the top level.
            metadata = {name: fields[name] for name in roles.others}
            for name in roles.metadata:
                metadata |= _object("metadata", fields[name])
            record.metadata = text = _encode_json(metadata).decode()
            if "E+" in text or "NaN" in text or "Infinity" in text:
                msgspec.json.decode(text)  # a Decimal can be beyond JSON's numbers
        size = len(record.title) + len(record.text) + len(record.metadata)
        if size + len(record.terms or b"") > MAX_RECORD_SIZE:
            raise ValueError(f"it is longer than {MAX_RECORD_SIZE:,} characters")
        if record.metadata.count("{") + record.metadata.count("[") > MAX_METADATA_DEPTH:
            _check_depth(msgspec.json.decode(record.metadata))


def _parser_of_fields(usual: DefaultNames, reading: ReadOptions, names: FieldNames) -> RecordParser:
    return RecordParser(usual, reading, replace(Conventions.of(reading), names=names))


@lru_cache
def _usual_roles(names: tuple[str, ...]) -> Roles:
    """Document objects have fixed field names, so the index's field options do not apply."""
    return Roles.among(names, DOCUMENT_NAMES, ReadOptions())


def _sole(fields: Mapping[Any, Any], names: list[Any], option: str) -> Any:
    """The one value that these fields have between them, or None."""
    found = None
    for name in names:
        if (value := fields[name]) is None or (isinstance(value, str) and not value):
            continue
        if found is not None and str(value) != str(found):
            raise ValueError(f"the fields {shown(names)} differ; choose one with {option}")
        found = value
    return found


def _text(name: str, value: object) -> str:
    """Also takes a number, as a title like 1984 may be typed, and a list of tokens."""
    if type(value) is str:
        value.encode()  # which rejects lone surrogates
        return value
    value = from_library(value)
    if isinstance(value, list) and all(isinstance(token, str) for token in value):
        value = " ".join(value)
    elif value is None or type(value) in (int, float):
        value = "" if value is None or value != value else str(value)  # pandas has NaN for None
    if not isinstance(value, str):
        raise ValueError(f"{name} must be a string, not {brief(value)}")
    return value.encode().decode()


def _object(name: str, value: object) -> dict[Any, Any]:
    """Returns the value as a dict. A string is parsed as JSON, as table cells hold it."""
    if value is None or (isinstance(value, str) and not value):
        return {}
    if isinstance(value, str):
        try:
            value = msgspec.json.decode(value)
        except msgspec.DecodeError as error:
            raise ValueError(f"{name} must be a JSON object, not {brief(value)}") from error
    if isinstance(value, list) and all(type(pair) is tuple for pair in value):
        return dict(value)  # pandas loads an Arrow map as a list of pairs
    if not isinstance(value, Mapping):
        raise ValueError(f"{name} must be an object, not {brief(value)}")
    return value if type(value) is dict else dict(value)


def _check_depth(metadata: object) -> None:
    """Caps nesting: a decoder's limit varies with its caller's stack, and every hit must decode."""
    level: list[Any] = [metadata]
    for _ in range(MAX_METADATA_DEPTH):
        inner = (each.values() if type(each) is dict else each for each in level)
        if not (level := [v for values in inner for v in values if type(v) in (dict, list)]):
            return
    raise ValueError(f"its metadata nests deeper than {MAX_METADATA_DEPTH} levels")


def _for_json(value: Any) -> object:
    return from_numpy(value) if isinstance(value, np.ndarray) else for_json(value)


_encode_json = msgspec.json.Encoder(enc_hook=_for_json, decimal_format="number").encode
