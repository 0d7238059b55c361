import asyncio
import os
from collections.abc import Callable, Coroutine, Generator, Iterable
from contextlib import suppress
from functools import partial
from typing import Any, Self, TypeVar

from asc_client import opening
from asc_client.api import MOST_RESTARTS, MakeCall, Searches
from asc_client.checks import checked_timeout
from asc_client.encoding import EncoderChoice
from asc_client.errors import AscError, TopologyError
from asc_client.job import Job
from asc_client.opening import DEFAULT_CONCURRENCY, DEFAULT_TIMEOUT
from asc_client.results import Document, Result
from asc_client.security import Tls
from asc_client.topology import Topology
from asc_client.transport import Outcome, Transport

# Merging more would hold the loop up for over 10 ms.
MOST_HITS_IN_THE_LOOP = 10_000

Returned = TypeVar("Returned")
Later = Coroutine[Any, Any, Returned]


class AsyncClient(Searches[Later[Result], Later[list[Result]], Later[list[Document | None]]]):
    """`Client` for one event loop. It opens when it is awaited, entered or first searched."""

    def __init__(
        self,
        opener: Callable[[], Transport],
        timeout: float,
        allow_partial: bool = False,
        encoder: EncoderChoice = False,
    ) -> None:
        super().__init__(timeout, allow_partial, encoder)
        self._opener = opener
        self._opening: asyncio.Task[Transport] | None = None
        self._transport: Transport | None = None
        self._closed = False

    @classmethod
    def open(
        cls,
        place: str | os.PathLike[str],
        *,
        timeout: float = DEFAULT_TIMEOUT,
        encoder: EncoderChoice = True,
    ) -> Self:
        """As `Client.open`. Searches run in the loop's threads."""
        return cls(partial(opening.embedded, place), timeout, False, encoder)

    @classmethod
    def connect(
        cls,
        addresses: str | Iterable[str],
        *,
        timeout: float = DEFAULT_TIMEOUT,
        allow_partial: bool = False,
        tls: Tls | bool | None = None,
        token: str | None = None,
        concurrency: int = DEFAULT_CONCURRENCY,
        encoder: EncoderChoice = False,
    ) -> Self:
        """As `Client.connect`. Cancelling a search cancels it on the daemons."""
        timeout = checked_timeout(timeout)
        listed = addresses if isinstance(addresses, str) else list(addresses)
        opener = partial(opening.remote, listed, timeout, allow_partial, tls, token, concurrency)
        return cls(opener, timeout, allow_partial, encoder)

    @property
    def topology(self) -> Topology:
        if self._transport is None:
            raise AscError("the client is not open yet; await it first")
        return self._transport.topology

    async def close(self) -> None:
        self._closed = True
        if self._opening:
            with suppress(AscError):
                await asyncio.to_thread((await self._opening).close)

    def __await__(self) -> Generator[Any, None, Self]:
        return self.__aenter__().__await__()

    async def __aenter__(self) -> Self:
        await self._opened()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _opened(self) -> Transport:
        """All who wait share one attempt, and after a failure the next caller makes another."""
        if self._closed:
            raise AscError("the client is closed")
        if self._transport is None:
            if self._opening is None or (self._opening.done() and self._opening.exception()):
                self._opening = asyncio.create_task(asyncio.to_thread(self._opener))
            self._transport = await asyncio.shield(self._opening)
        return self._transport

    async def _one(self, job: Job, make_call: MakeCall[list[Result]]) -> Result:
        return (await self._perform(job, make_call))[0]

    async def _perform(self, job: Job, make_call: MakeCall[Outcome]) -> Outcome:
        job.restart_clock()  # the coroutine may have been made long before it was awaited
        try:
            async with asyncio.timeout(job.patience()):
                transport = await self._opened()
        except TimeoutError:
            raise job.expired("the index") from None
        queries, restarts = job.queries, MOST_RESTARTS
        while not self._closed:
            try:
                return await self._attempt(transport, job, make_call)
            except Exception as error:
                if self._closed:  # by another task, under this call
                    break
                may_wait = isinstance(error, TopologyError)
                if not (restarts and await _run(may_wait, transport.has_moved_on, job, error)):
                    raise
            job.queries, restarts = queries, restarts - 1
        raise AscError("the client is closed")

    _many = _documents = _perform

    async def _attempt(
        self, transport: Transport, job: Job, make_call: MakeCall[Outcome]
    ) -> Outcome:
        if transport.has_news():
            with job.paused():
                await asyncio.to_thread(transport.catch_up)
        transport.pin(job)
        if self._encoder.has_work(job):
            await asyncio.to_thread(self._encoder.encode, job)
        call, hits = make_call(transport, job), 0
        for requests in call.rounds:
            hits += sum(len(request.positions) * request.k for request in requests)
            replies = await transport.exchange_async(job, requests)
            await _run(hits > MOST_HITS_IN_THE_LOOP, call.add, requests, replies)
        return await _run(hits > MOST_HITS_IN_THE_LOOP, call.results)


async def _run(in_a_thread: bool, work: Callable[..., Returned], *arguments: object) -> Returned:
    return await asyncio.to_thread(work, *arguments) if in_a_thread else work(*arguments)
