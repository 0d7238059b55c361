"""Sends writes to the index's writer, and again if the reply is lost."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from contextlib import closing, suppress
from functools import partial
from itertools import count
from time import monotonic
from typing import Any, TypeVar

import msgspec
from grpc import StatusCode
from msgspec.structs import replace

from asc_client.connection import import_embedded
from asc_client.remote.link import RpcError, closing_as_failure, failure, trailer
from asc_client.remote.pool import Pool
from asc_client.remote.replicas import Replica
from asc_client.remote.upload import Encode, Upload, plain_document, read_document
from asc_client.remote.waiting import run_on_loop
from asc_client.sources import Source
from asc_client.transport import Call, run_blocking
from asc_contract import write_wire
from asc_contract.commit import Commit
from asc_contract.errors import (
    AscError,
    AuthenticationError,
    DeadlineExceededError,
    InputError,
    OverloadedError,
    ReadOnlyError,
    WriterUnavailableError,
)
from asc_contract.writes import AskedContents, Write, with_temporary_key
from asc_protos import ERROR_KEY
from asc_protos.event_loop import doorbell
from asc_protos.v1 import write_pb2 as pb

Outcome = TypeVar("Outcome")

FIRST_PAUSE, LONGEST_PAUSE = 0.01, 0.25
# Any longer, and a busy index could forget the key of a write whose reply was lost.
MOST_RETRY_SECONDS = 60.0
ASKING_SECONDS = 1.0
PASSING = {
    StatusCode.UNAVAILABLE,
    StatusCode.CANCELLED,
    StatusCode.UNKNOWN,
    StatusCode.INTERNAL,  # unless it is the writer's own error, the connection has failed
    StatusCode.RESOURCE_EXHAUSTED,
    StatusCode.UNIMPLEMENTED,  # a daemon has the address now
}
IN_DOUBT = "The write may have been made; an idempotency_key makes it safe to send again"


class RemoteWriter:
    def __init__(self, pool: Pool) -> None:
        self._pool = pool

    async def write(self, call: Call, write: Write, source: Source | None) -> Commit:
        first = write_wire.write_request(write if write.key else with_temporary_key(write))
        if self._pool.shards:
            first.index_id, first.lineage = (
                self._pool.topology.index_id,
                self._pool.topology.lineage,
            )
        encode: Encode = plain_document
        roots: Callable[[], str] = str
        if source and not await source.is_plain(call):
            core = import_embedded("adding files, tables or other objects", InputError)
            contents = AskedContents(partial(self._ask, replace(call, is_async=False)))
            intake = await call.offload(core.Intake, contents, source.reading)
            source.replace(
                core.usual_documents(source.checked(intake.records(source.documents, True)))
            )
            encode, roots = read_document, intake.encoded_roots
        with closing(
            Upload(first, source.batches(call) if source else None, encode, roots)
        ) as upload:
            message = await self._retrying(call, partial(_send, call, upload), upload.messages_read)
        return write_wire.read_commit(message)

    async def is_before(self, call: Call, generation: int) -> bool:
        """Whether the writer says that the index has not reached this generation."""
        briefly = replace(call, deadline=monotonic() + min(call.time_left(), ASKING_SECONDS))
        with suppress(AscError):
            return (await self._inspect(briefly, pb.InspectRequest())).generation < generation
        return False

    def _ask(self, call: Call, question: str, arguments: Sequence[str]) -> Any:
        """Answers a reader of files, in whichever thread that runs."""
        request = pb.InspectRequest(question=question, arguments=arguments)
        return msgspec.json.decode(run_blocking(self._inspect(call, request)).answer)

    async def _inspect(self, call: Call, request: pb.InspectRequest) -> pb.InspectResponse:
        async def ask(writer: Replica) -> bytes:
            return await _step(call, writer.link.ask_writer("Inspect", request.SerializeToString()))

        return pb.InspectResponse.FromString(await self._retrying(call, ask))

    async def _retrying(
        self,
        call: Call,
        attempt: Callable[[Replica], Awaitable[Outcome]],
        progress: Callable[[], int] = int,
    ) -> Outcome:
        """The time for retries starts anew whenever an attempt has got further than any before."""
        pause, give_up_at, furthest = FIRST_PAUSE, 0.0, -1
        last: tuple[Replica, RpcError] | None = None
        is_in_doubt = False
        while True:
            writers, unresolved = self._pool.possible_writers()
            if not (writers or unresolved or last):
                raise ReadOnlyError(
                    "none of the client's addresses is a writer's; start one with `asc serve "
                    "--writable` or `asc writer`, and connect to its address too"
                )
            for writer in writers:
                try:
                    return await attempt(writer)
                except RpcError as error:
                    if refusal := _refusal(writer, error):
                        raise refusal from None
                    last, is_in_doubt = (writer, error), is_in_doubt or _may_have_arrived(error)
            if progress() > furthest:
                furthest, pause = progress(), FIRST_PAUSE
                give_up_at = monotonic() + min(call.time_left(), MOST_RETRY_SECONDS)
            outcome = IN_DOUBT if is_in_doubt else "Nothing was written"
            if self._pool.is_closed:
                raise AscError(f"the client is closed. {outcome}")
            if monotonic() + pause > give_up_at:
                if not last:
                    raise WriterUnavailableError(f"{unresolved[0]} has no address. {outcome}")
                writer, cause = last
                is_full = cause.code() is StatusCode.RESOURCE_EXHAUSTED and not is_in_doubt
                raise (OverloadedError if is_full else WriterUnavailableError)(
                    f"no writer took the write: {writer.endpoint} failed with "
                    f"{cause.code().name}: {cause.details()}. {outcome}"
                )
            await run_on_loop(call, asyncio.sleep(pause))
            pause = min(2 * pause, LONGEST_PAUSE)


def _may_have_arrived(error: RpcError) -> bool:
    is_refused = error.code() in (StatusCode.RESOURCE_EXHAUSTED, StatusCode.UNIMPLEMENTED)
    return not (is_refused or "Connection refused" in (error.details() or ""))


async def _send(call: Call, upload: Upload, writer: Replica) -> pb.Commit:
    content, is_last = await upload.message(0)
    if is_last:
        return pb.Commit.FromString(await _step(call, writer.link.ask_writer("Write", content)))
    stream = await _step(call, writer.link.open_write_stream())
    try:
        await _step(call, _exchange(stream, None))
        for number in count():
            content, is_last = await upload.message(number)
            # The last answer waits for all the documents to be indexed.
            progress = await _step(call, _exchange(stream, content), 1 + number * is_last)
            if is_last:
                break
        return progress.commit
    finally:
        doorbell().ring(stream.cancel)


async def _exchange(stream: Any, content: bytes | None) -> pb.WriteProgress:
    with closing_as_failure():
        if content is not None:
            with suppress(asyncio.InvalidStateError):  # it has ended, and `read` says why
                await stream.write(content)
        if not isinstance(reply := await stream.read(), bytes):
            raise failure(StatusCode.UNAVAILABLE, "the stream ended early")
    return pb.WriteProgress.FromString(reply)


async def _step(call: Call, work: Coroutine[Any, Any, Outcome], timeouts: int = 1) -> Outcome:
    """Without a deadline, each message has the client's default timeout."""
    seconds = call.timeout * timeouts if call.deadline is None else call.time_left()

    async def limited() -> Outcome:
        async with asyncio.timeout(seconds):
            return await work

    try:
        return await run_on_loop(call, limited())
    except TimeoutError:
        raise DeadlineExceededError(f"{call.expired('the writer')}. {IN_DOUBT}") from None


def _refusal(writer: Replica, error: RpcError) -> AscError | None:
    """None if trying again may help."""
    code, details = error.code(), error.details() or ""
    if kind := write_wire.ERROR_BY_NAME.get(str(trailer(error, ERROR_KEY))):
        return kind(details)
    if code in (StatusCode.UNAUTHENTICATED, StatusCode.PERMISSION_DENIED):
        return AuthenticationError(
            f"the writer at {writer.endpoint} refused this client: {details}"
        )
    if "larger than max" in details:
        return InputError(f"the write is too large; delete fewer ids at a time: {details}")
    if code in PASSING:
        return None
    return WriterUnavailableError(f"{writer.endpoint} failed with {code.name}: {details}")
