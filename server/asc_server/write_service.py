"""WriteService's RPCs. Each reads its call into a change, which the committer joins with others."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from time import monotonic
from typing import Any, NoReturn, TypeVar

import grpc
import msgspec
from grpc import StatusCode

from asc_contract import write_wire
from asc_contract.errors import InputError, LockedError, OvertakenError, TopologyError
from asc_contract.limits import MAX_STREAM_IDLE_SECONDS, MAX_STREAMED_WRITES, MAX_WAITING_WRITES
from asc_contract.writes import QUESTIONS
from asc_core.reading.roots import RootEntry
from asc_core.updating.change import Change
from asc_core.updating.committer import Committer
from asc_protos import ERROR_KEY
from asc_protos.v1 import write_pb2 as pb
from asc_server.failures import CallError, failure_of
from asc_server.monitor import CallMonitor
from asc_server.security import Security
from asc_server.stream import Context

Outcome = TypeVar("Outcome")

WRITE_SERVICE = pb.DESCRIPTOR.services_by_name["WriteService"].full_name
WRITE_METHODS = WRITE, WRITE_STREAM, INSPECT = "Write", "WriteStream", "Inspect"
# A smaller message is read on the event loop, in less time than it would take to reach a thread.
LEAST_THREADED_BYTES = 32 << 10
READING_THREADS = 4
# gRPC drops a status of over 8 kB, and the cause with it. It sends a byte beyond ASCII as three.
MOST_DETAIL_BYTES = 2000
MORE = pb.WriteProgress().SerializeToString()


class WriteService:
    def __init__(self, committer: Committer, security: Security, monitor: CallMonitor) -> None:
        self._committer, self._security, self._monitor = committer, security, monitor
        self._threads = ThreadPoolExecutor(READING_THREADS)
        self.calls = dict.fromkeys(WRITE_METHODS, 0)  # under way

    def add_to(self, server: grpc.aio.Server) -> None:
        unary, stream = grpc.unary_unary_rpc_method_handler, grpc.stream_stream_rpc_method_handler
        handlers: dict[str, grpc.RpcMethodHandler[Any, Any]] = {
            WRITE: unary(partial(self._handle, WRITE, self._write)),
            WRITE_STREAM: stream(partial(self._handle, WRITE_STREAM, self._write_stream)),
            INSPECT: unary(partial(self._handle, INSPECT, self._inspect)),
        }
        server.add_registered_method_handlers(WRITE_SERVICE, handlers)

    def is_full(self, method: str) -> bool:
        most = MAX_STREAMED_WRITES if method == WRITE_STREAM else MAX_WAITING_WRITES
        return self.calls[method] >= most

    def drain(self) -> None:
        """The calls under way end by themselves."""

    def is_busy(self) -> bool:
        return any(self.calls.values())

    async def _handle(
        self, method: str, answer: Callable[..., Awaitable[Any]], request: Any, context: Context
    ) -> Any:
        start = monotonic()
        self.calls[method] += 1
        try:
            names = (name.decode(errors="replace") for name in context.peer_identities() or ())
            if not self._security.admits_certificate(names):
                raise CallError(StatusCode.PERMISSION_DENIED, "its certificate is not for writing")
            response = await answer(request, context)
        except Exception as error:
            await self._abort(method, error, context)
        finally:
            self.calls[method] -= 1
        self._monitor.answered(method, monotonic() - start)
        return response

    async def _write(self, content: bytes, _: Context) -> bytes:
        message = pb.WriteRequest.FromString(content)
        with self._changing(message) as change:
            if len(content) < LEAST_THREADED_BYTES and not change.has_encoder:
                _add(change, message)
            else:
                await self._in_thread(_add, change, message)
            return (await self._commit(change)).SerializeToString()

    async def _write_stream(self, _: object, context: Context) -> None:
        """It reads one message while the last is added, and never fails while the client sends:
        grpcio's client would then lose the status."""
        message = await _next_message(context)
        with self._changing(message) as change:
            while not message.is_last:
                adding = self._in_thread(_add, change, message)
                try:
                    message = await _next_message(context)
                finally:
                    await asyncio.wait([adding])
                    fault = adding.exception()
                if fault:
                    raise fault
                write_wire.check_later_message(message)
            await self._in_thread(_add, change, message)
            progress = pb.WriteProgress(commit=await self._commit(change))
        await context.write(progress.SerializeToString())

    async def _inspect(self, content: bytes, _: Context) -> bytes:
        request = pb.InspectRequest.FromString(content)
        question, arguments, answer = request.question, request.arguments[:], None
        if QUESTIONS.get(question) == len(arguments):
            answer = await self._in_thread(self._committer.ask, question, arguments)
        elif question:
            raise InputError("this writer does not know the question; upgrade it")
        text = msgspec.json.encode(answer).decode()
        # Another writer may have committed since, and a client must not take that for a restore.
        generation = (await self._in_thread(self._committer.place.current)).generation
        return pb.InspectResponse(generation=generation, answer=text).SerializeToString()

    @contextmanager
    def _changing(self, first: pb.WriteRequest) -> Iterator[Change]:
        latest = self._committer.latest
        lineages = {first.lineage, latest.origin.lineage} - {""}
        if first.index_id not in ("", latest.index_id) or len(lineages) > 1:
            raise TopologyError("the writer has another index than the daemons have")
        with self._committer.begin(write_wire.read_write(first)) as change:
            yield change

    async def _commit(self, change: Change) -> pb.Commit:
        if change.needs_parts:  # not on a reading thread, which other streams need meanwhile
            await asyncio.to_thread(change.finish)
        else:
            change.finish()
        return write_wire.write_commit(await asyncio.wrap_future(self._committer.submit(change)))

    def _in_thread(
        self, work: Callable[..., Outcome], *arguments: object
    ) -> asyncio.Future[Outcome]:
        return asyncio.wrap_future(self._threads.submit(work, *arguments))

    async def _abort(self, method: str, error: Exception, context: Context) -> NoReturn:
        if isinstance(error, LockedError | OvertakenError):  # another writer; a retry may get in
            error = CallError(StatusCode.UNAVAILABLE, _details(error))
        kind = next((each for each in write_wire.STATUS_BY_ERROR if isinstance(error, each)), None)
        if kind:
            code = StatusCode[write_wire.STATUS_BY_ERROR[kind]]
            logged = {"error": str(error)} if code is StatusCode.INTERNAL else {}
            failure = CallError(code, _details(error), None, **logged)
        else:
            failure = failure_of(error)
        self._monitor.failed(method, failure.code, **failure.logged)
        await context.abort(
            failure.code, failure.details, ((ERROR_KEY, kind.__name__),) if kind else ()
        )


def _details(error: Exception) -> str:
    return str(error).encode(errors="replace")[:MOST_DETAIL_BYTES].decode(errors="ignore")


async def _next_message(context: Context) -> pb.WriteRequest:
    await context.write(MORE)
    try:
        async with asyncio.timeout(MAX_STREAM_IDLE_SECONDS):
            content = await context.read()
    except TimeoutError:  # the SDK starts again once its source goes on
        raise CallError(StatusCode.UNAVAILABLE, "the stream has been idle for too long") from None
    # gRPC reports a client that has died as one that has finished, so only `is_last` can tell.
    if not isinstance(content, bytes):
        raise InputError("the stream ended before a message with is_last, so nothing was written")
    return pb.WriteRequest.FromString(content)


def _add(change: Change, message: pb.WriteRequest) -> None:
    numbered = enumerate(message.documents, len(change.ids) + 1)
    change.add_objects(write_wire.read_document(each, number) for number, each in numbered)
    if message.roots:
        try:
            change.roots = msgspec.json.decode(message.roots, type=list[RootEntry])
        except msgspec.DecodeError as error:
            raise InputError(f"roots: {error}") from None
