"""Why a call failed, in gRPC's terms."""

import traceback

from google.protobuf.message import DecodeError
from grpc import StatusCode

from asc_contract.errors import CorruptIndexError, InvalidQueryError, OptionError
from asc_protos.v1 import search_pb2 as pb


class CallError(Exception):
    """The details can quote the query, so they go to the caller. Only `logged` goes to the log."""

    metadata: tuple[tuple[str, str], ...] = ()  # trailing

    def __init__(
        self, code: StatusCode, details: str, query_index: int | None = None, **logged: object
    ) -> None:
        self.code, self.details, self.query_index, self.logged = code, details, query_index, logged

    def as_reply(self, id_: int) -> bytes:
        """A StreamResponse with this one reply."""
        number, _ = self.code.value
        failure = pb.Failure(code=number, details=self.details, query_index=self.query_index)
        return pb.StreamResponse(replies=[pb.Reply(id=id_, failure=failure)]).SerializeToString()


# These are only ever reported, never raised, so calls can share them.
QUEUE_IS_FULL = CallError(StatusCode.RESOURCE_EXHAUSTED, "the daemon's queue is full")
STOPPING = CallError(StatusCode.UNAVAILABLE, "the daemon is stopping")
CANCELLED = CallError(StatusCode.CANCELLED, "the caller has gone")


def failure_of(error: Exception, query_index: int | None = None) -> CallError:
    """`query_index` is that of the query that was being searched, if one was."""
    if isinstance(error, CallError):
        return error
    if isinstance(error, InvalidQueryError):
        blamed = None if isinstance(error, OptionError) else query_index
        return CallError(StatusCode.INVALID_ARGUMENT, str(error), blamed)
    if isinstance(error, DecodeError):
        return CallError(StatusCode.INVALID_ARGUMENT, f"the request is malformed: {error}")
    if isinstance(error, CorruptIndexError):
        return CallError(StatusCode.DATA_LOSS, "a stored document is damaged", error=str(error))
    if isinstance(error, TimeoutError):
        return CallError(StatusCode.DEADLINE_EXCEEDED, "the call outlasted its deadline")
    details = f"the server hit a {type(error).__name__}"
    frames = [f"{f.filename}:{f.lineno}" for f in traceback.extract_tb(error.__traceback__)]
    return CallError(StatusCode.INTERNAL, details, error=details, at=frames)
