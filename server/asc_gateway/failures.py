"""Why a request failed, in HTTP's terms."""

import traceback
from enum import Enum
from pathlib import Path

import msgspec

from asc_contract import errors


class Code(Enum):
    """What a program can act on. Each has one status."""

    INVALID_REQUEST = "invalid_request"
    INVALID_QUERY = "invalid_query"
    INVALID_WRITE = "invalid_write"
    UNAUTHENTICATED = "unauthenticated"
    FORBIDDEN = "forbidden"
    READ_ONLY = "read_only"
    NO_SUCH_ROUTE = "no_such_route"
    DOCUMENT_NOT_FOUND = "document_not_found"
    WRONG_METHOD = "wrong_method"
    TOO_SLOW = "too_slow"
    KEY_REUSED = "key_reused"
    GENERATION_NOT_FOUND = "generation_not_found"
    TOO_LARGE = "too_large"
    WRONG_CONTENT_TYPE = "wrong_content_type"
    WRONG_HOST = "wrong_host"
    OVERLOADED = "overloaded"
    HEAD_TOO_LARGE = "head_too_large"
    INTERNAL = "internal"
    STORAGE = "storage"
    ENCODER = "encoder"
    GATEWAY_REFUSED = "gateway_refused"
    UNAVAILABLE = "unavailable"
    WRITER_UNAVAILABLE = "writer_unavailable"
    DEADLINE_EXCEEDED = "deadline_exceeded"


CODES_BY_STATUS = {
    400: (Code.INVALID_REQUEST, Code.INVALID_QUERY, Code.INVALID_WRITE, Code.ENCODER),
    401: (Code.UNAUTHENTICATED,),
    403: (Code.FORBIDDEN, Code.READ_ONLY, Code.WRONG_HOST),
    404: (Code.NO_SUCH_ROUTE, Code.DOCUMENT_NOT_FOUND),
    405: (Code.WRONG_METHOD,),
    408: (Code.TOO_SLOW,),
    409: (Code.KEY_REUSED,),
    410: (Code.GENERATION_NOT_FOUND,),
    413: (Code.TOO_LARGE,),
    415: (Code.WRONG_CONTENT_TYPE,),
    429: (Code.OVERLOADED,),
    431: (Code.HEAD_TOO_LARGE,),
    500: (Code.INTERNAL, Code.STORAGE),
    502: (Code.GATEWAY_REFUSED,),
    503: (Code.UNAVAILABLE, Code.WRITER_UNAVAILABLE),
    504: (Code.DEADLINE_EXCEEDED,),
}
STATUSES = {code: status for status, codes in CODES_BY_STATUS.items() for code in codes}
SDK_CODES: dict[type[Exception], Code] = {
    errors.InvalidQueryError: Code.INVALID_QUERY,
    errors.InputError: Code.INVALID_WRITE,
    errors.EncoderError: Code.ENCODER,
    errors.ReadOnlyError: Code.READ_ONLY,
    errors.DocumentNotFoundError: Code.DOCUMENT_NOT_FOUND,
    errors.KeyReusedError: Code.KEY_REUSED,
    errors.GenerationNotFoundError: Code.GENERATION_NOT_FOUND,
    errors.OverloadedError: Code.OVERLOADED,
    errors.StorageError: Code.STORAGE,
    # It is the gateway's own credential that was refused, so 401 would mislead the caller.
    errors.AuthenticationError: Code.GATEWAY_REFUSED,
    errors.WriterUnavailableError: Code.WRITER_UNAVAILABLE,
    errors.LockedError: Code.WRITER_UNAVAILABLE,
    errors.OvertakenError: Code.WRITER_UNAVAILABLE,
    errors.DeadlineExceededError: Code.DEADLINE_EXCEEDED,
    errors.AscError: Code.UNAVAILABLE,  # a shard is down or has changed, or the client has closed
}
HEADERS_BY_STATUS = {
    401: {"www-authenticate": "Bearer"},
    408: {"connection": "close"},
    429: {"retry-after": "1"},
    503: {"retry-after": "1"},
}


class Problem(msgspec.Struct):
    """`where` is a path in the body such as `$.filter`, `line 7`, `?timeout`, or a header."""

    code: Code
    message: str
    where: str | None


class Failure(msgspec.Struct):
    """The body of every error."""

    error: Problem


class HttpError(Exception):
    """The message can quote the query, so it goes to the caller. Only `logged` goes to the log."""

    def __init__(
        self, code: Code, message: str, where: str | None = None, **logged: object
    ) -> None:
        super().__init__(message)
        self.code, self.message, self.where, self.logged = code, message, where, logged
        self.status = STATUSES[code]
        self.headers = dict(HEADERS_BY_STATUS.get(self.status, ()))

    def as_json(self) -> bytes:
        message = self.message.encode(errors="replace").decode()
        return msgspec.json.encode(Failure(Problem(self.code, message, self.where)))


def failure_of(error: Exception, where: str | None = None) -> HttpError:
    if isinstance(error, HttpError):
        return error
    for kind in type(error).__mro__:
        if code := SDK_CODES.get(kind):
            return HttpError(code, str(error), where)
    message = f"the gateway hit a {type(error).__name__}"
    frames = traceback.extract_tb(error.__traceback__)
    at = [f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames]
    return HttpError(Code.INTERNAL, message, error=message, at=at)
