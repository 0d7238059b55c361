"""Writes, their answers and their errors, to and from protobuf."""

from typing import Any

import msgspec
from google.protobuf.unknown_fields import UnknownFieldSet

from asc_contract import errors
from asc_contract.commit import Commit
from asc_contract.wire import read_filter, write_filter
from asc_contract.writes import (
    UsualDocument,
    Write,
    checked_key,
    checked_update,
    filter_to_delete,
    ids_to_delete,
)
from asc_protos.v1 import write_pb2 as pb

# The errors that the SDK raises as the writer did, with their gRPC status. A subclass comes first.
STATUS_BY_ERROR: dict[type[errors.AscError], str] = {
    errors.EncoderError: "INVALID_ARGUMENT",
    errors.InputError: "INVALID_ARGUMENT",
    errors.InvalidQueryError: "INVALID_ARGUMENT",
    errors.DocumentNotFoundError: "NOT_FOUND",
    errors.KeyReusedError: "ALREADY_EXISTS",
    errors.TopologyError: "FAILED_PRECONDITION",
    errors.StorageError: "INTERNAL",
}
ERROR_BY_NAME = {error.__name__: error for error in STATUS_BY_ERROR}
LATER_FIELDS = frozenset(("documents", "roots", "is_last"))

_decode_any, _decode_usual = msgspec.json.decode, msgspec.json.Decoder(UsualDocument).decode


def write_request(write: Write) -> pb.WriteRequest:
    message = pb.WriteRequest(
        idempotency_key=write.key,
        key_is_temporary=write.key_is_temporary,
        delete_ids=write.delete_ids,
    )
    if write.delete_where is not None:
        write_filter(message.delete_where, write.delete_where)
    if write.update:
        message.update.id, message.update.metadata = write.update.id, write.update.patch
    return message


def read_write(message: pb.WriteRequest) -> Write:
    """Reads a call's first message. Raises InputError or InvalidQueryError."""
    _refuse_unknown_fields(message)
    update = filter_ = None
    if message.HasField("update"):
        patch = _decoded(_decode_any, message.update.metadata, "the update's metadata")
        update = checked_update(message.update.id, patch)
    if message.HasField("delete_where"):
        filter_ = filter_to_delete(read_filter(message.delete_where))
    key = message.idempotency_key and checked_key(message.idempotency_key)
    ids = ids_to_delete(message.delete_ids[:])
    # The writer reads the document before it deletes any, and so would bring this one back.
    if update and (update.id in ids or filter_ is not None):
        raise errors.InputError("a write cannot have an update and a deletion that may include it")
    return Write(
        delete_ids=ids,
        delete_where=filter_,
        update=update,
        key=key,
        key_is_temporary=message.key_is_temporary,
    )


def check_later_message(message: pb.WriteRequest) -> None:
    _refuse_unknown_fields(message)
    for field, _ in message.ListFields():
        if field.name not in LATER_FIELDS:
            raise errors.InputError(f"only a stream's first message may have {field.name}")


def read_document(message: pb.NewDocument, number: int) -> tuple[str, object]:
    """Returns its origin too. `number` counts the call's documents from 1."""
    origin = message.origin or f"record {number}"
    decode = _decode_usual if message.has_usual_names else _decode_any
    return origin, _decoded(decode, message.json, origin)


def write_commit(commit: Commit) -> pb.Commit:
    return pb.Commit(**commit.to_dict())


def read_commit(message: pb.Commit) -> Commit:
    fields: dict[str, Any] = {name: getattr(message, name) for name in Commit.__struct_fields__}
    fields["unknown_ids"] = message.unknown_ids[:]
    return Commit(**fields)


def _decoded(decode: Any, text: str, origin: str) -> Any:
    try:
        return decode(text)
    except (msgspec.DecodeError, RecursionError) as error:
        raise errors.InputError(f"{origin}: {error}") from None


def _refuse_unknown_fields(message: pb.WriteRequest) -> None:
    if UnknownFieldSet(message):
        raise errors.InputError("this writer does not know a field of the request; upgrade it")
