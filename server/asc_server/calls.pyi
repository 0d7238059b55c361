from collections.abc import Sequence

from google.protobuf.message import Message

from asc_server.failures import CallError
from asc_server.responses import Encoded
from asc_server.scheduler import Caller

def read_calls(content: bytes, caller: Caller) -> tuple[list[Call], Sequence[int]]: ...

class Call:
    method: str
    id: int
    caller: Caller
    is_slow: bool
    is_over: bool
    response: Encoded
    failure: CallError | None
    def __init__(
        self, method: str, request: Message, timeout: float | None, caller: Caller
    ) -> None: ...
    def age(self) -> float: ...
    def as_reply(self) -> bytes: ...
    def fail(self, failure: CallError) -> None: ...
