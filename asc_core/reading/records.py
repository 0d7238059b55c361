"""What a document must look like, under BEIR's, Anserini's or our own field names."""

from collections.abc import Mapping
from numbers import Integral
from reprlib import repr as brief
from typing import Any

import msgspec

from asc_core.errors import InputError
from asc_core.limits import MAX_ID_BYTES
from asc_core.reading.weights import pack_vector

ID_FIELDS = ("id", "_id")
TEXT_FIELDS = ("text", "contents", "content")


class Record(msgspec.Struct, array_like=True, gc=False):
    place: str
    id: str
    title: str
    text: str
    metadata: str  # a JSON object
    terms: bytes | None = None  # as pack_vector gives them; None unless there is a vector
    weights: bytes = b""

    @property
    def kind(self) -> str:
        return "text" if self.terms is None else "vector"

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.place}: id {self.id!r}: {problem}")


def parse_record(place: str, value: object) -> Record:
    if not isinstance(value, Mapping):
        raise InputError(f"{place}: expected an object with an id, not {brief(value)}")
    fields = dict(value)
    record = Record(place, _take_id(place, fields), "", "", "")
    try:
        title, text = fields.pop("title", None), _take_text(fields)
        vector = fields.pop("vector", None)
        if text is None and vector is None:
            raise ValueError(
                f"no text ({', '.join(TEXT_FIELDS)}) and no vector among {brief(list(value))}"
            )
        record.title = _string("title", title)
        record.text = text or ""
        if vector is not None:
            record.terms, record.weights = pack_vector(_object("vector", vector))
        # Anserini's layout has metadata at the top level.
        metadata = _object("metadata", fields.pop("metadata", None))
        record.metadata = _encode_json(fields | metadata).decode()
    except (TypeError, ValueError, RecursionError) as error:
        raise record.error(str(error)) from error
    return record


def _take_text(fields: dict[Any, Any]) -> str | None:
    texts = {_string(name, fields.pop(name)) for name in TEXT_FIELDS if name in fields}
    if len(texts - {""}) > 1:
        raise ValueError(f"different texts in more than one of {', '.join(TEXT_FIELDS)}")
    return max(texts, default=None)


def _take_id(place: str, fields: dict[Any, Any]) -> str:
    value = next((fields.pop(name) for name in ID_FIELDS if fields.get(name) is not None), None)
    if value is None:
        raise InputError(f"{place}: no id ({', '.join(ID_FIELDS)}) among {brief(list(fields))}")
    try:
        integer = isinstance(value, Integral) and not isinstance(value, bool)
        id_ = _string("the id", str(value) if integer else value)
    except ValueError as error:
        raise InputError(f"{place}: {error}") from error
    if not 0 < len(id_.encode()) <= MAX_ID_BYTES:
        raise InputError(f"{place}: id {brief(id_)} must be 1 to {MAX_ID_BYTES} bytes long")
    return id_


def _string(name: str, value: object) -> str:
    if value is None:
        return ""
    if not isinstance(value, str):
        raise ValueError(f"{name} must be a string, not {brief(value)}")
    return value.encode().decode()  # refuses a lone surrogate, and sheds a subclass


def _object(name: str, value: object) -> dict[Any, Any]:
    if value is None:
        return {}
    if not isinstance(value, Mapping):
        raise ValueError(f"{name} must be an object, not {brief(value)}")
    return value if type(value) is dict else dict(value)


def _from_numpy(value: Any) -> object:
    if not hasattr(value, "tolist"):
        raise TypeError(f"metadata holds {brief(value)}, which JSON cannot")
    return value.tolist()


_encode_json = msgspec.json.Encoder(enc_hook=_from_numpy).encode
