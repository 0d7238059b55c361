"""What a write asks for. It is checked alike in the SDK, the writer service and `Writer`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Integral
from reprlib import repr as brief
from secrets import token_hex
from typing import Any, Protocol

import msgspec

from asc_contract.errors import InputError, InvalidQueryError
from asc_contract.filter import Filter
from asc_contract.limits import MAX_KEY_BYTES, MAX_RECORD_SIZE
from asc_contract.values import Id, checked_id, for_json, listed_ids

encode_json = msgspec.json.Encoder(enc_hook=for_json, decimal_format="number").encode


class Update(msgspec.Struct, frozen=True):
    id: str
    patch: str  # a JSON object, which is merged into the document's metadata as RFC 7386 says


class Write(msgspec.Struct, frozen=True, kw_only=True):
    """One call, apart from any documents. It deletes first, then updates, and then adds."""

    delete_ids: list[str] = []
    delete_where: Filter | None = None
    update: Update | None = None
    key: str = ""  # a write with the key of an earlier one is not applied again
    key_is_temporary: bool = False  # as in write.proto


class UsualDocument(msgspec.Struct):
    """A document whose fields have the usual names, whichever the index was built with."""

    id: Any
    title: Any = ""
    text: Any = ""
    metadata: dict[str, msgspec.Raw] = {}
    vector: Any = None


class Contents(Protocol):
    """What a reader of files has to know of the index that they are added to."""

    def conventions(self) -> str:
        """The field names and the roots of text files' ids, in a form that only the core reads."""

    def column(self, name: str) -> tuple[str, str | None]:
        """The index's spelling of a table's column, and any type that its cells must take."""

    def path_of(self, id_: str) -> str | None:
        """The document's `path` metadata: "" if unknown, or None if there is no such document."""

    def sample(self) -> list[str]:
        """The ids of a few hundred documents that may have come from files."""


# The methods of `Contents`, with how many arguments each takes.
QUESTIONS = {"conventions": 0, "column": 1, "path_of": 1, "sample": 0}


class AskedContents:
    """The contents of an index that another thread or process writes to."""

    def __init__(self, ask: Callable[[str, Sequence[str]], Any]) -> None:
        self._ask = ask

    def conventions(self) -> str:
        return str(self._ask("conventions", ()))

    def column(self, name: str) -> tuple[str, str | None]:
        spelling, type_ = self._ask("column", [name])
        return spelling, type_

    def path_of(self, id_: str) -> str | None:
        path: str | None = self._ask("path_of", [id_])
        return path

    def sample(self) -> list[str]:
        return list(self._ask("sample", ()))


def ids_to_delete(ids: Iterable[Id] | Id) -> list[str]:
    try:
        if isinstance(ids, Mapping | bytes):
            raise ValueError(f"expected ids, or filter=, and not a {type(ids).__name__}")
        listed = [ids] if isinstance(ids, Id | Integral) else listed_ids(ids)
        return list(dict.fromkeys(map(checked_id, listed)))
    except ValueError as error:
        raise InputError(f"cannot delete: {error}") from None


def filter_to_delete(given: Mapping[str, Any] | Filter | None) -> Filter | None:
    parsed = given if given is None or isinstance(given, Filter) else Filter(given)
    if parsed is not None and parsed.has_empty_part:
        raise InvalidQueryError("filter: it or a part of it is empty, which every document passes")
    return parsed


def checked_deletion(
    ids: Iterable[Id] | Id, filter_: Mapping[str, Any] | None
) -> tuple[list[str], Filter | None]:
    if (checked := ids_to_delete(ids)) and filter_ is not None:
        raise InputError(
            "cannot delete by ids and a filter at once: that could mean either or both"
        )
    return checked, filter_to_delete(filter_)


def checked_update(id_: Any, metadata: Any) -> Update:
    try:
        if not isinstance(metadata, Mapping):
            raise ValueError(f"metadata must be an object, not {brief(metadata)}")
        update = Update(checked_id(id_), encode_json(metadata).decode())
        if len(update.patch) > MAX_RECORD_SIZE:
            raise ValueError(f"the metadata is longer than {MAX_RECORD_SIZE:,} characters")
        msgspec.json.decode(update.patch)  # a Decimal can be beyond JSON's numbers
    except (TypeError, ValueError, OverflowError, RecursionError) as error:
        raise InputError(f"cannot update: {error}") from None
    return update


def with_temporary_key(write: Write) -> Write:
    return msgspec.structs.replace(write, key=token_hex(16), key_is_temporary=True)


def checked_key(key: Any) -> str:
    if not (isinstance(key, str) and key.isprintable() and 0 < len(key.encode()) <= MAX_KEY_BYTES):
        raise InputError(
            f"an idempotency key must be printable text of 1 to {MAX_KEY_BYTES} bytes, not "
            f"{brief(key)}"
        )
    return key
