import asyncio
import os
from collections.abc import Callable, Coroutine, Generator, Iterable
from contextlib import suppress
from typing import Any, Self, TypeVar

from asc_client import opening
from asc_client.api import MOST_RESTARTS, MakeCall, Searches
from asc_client.checks import checked_timeout
from asc_client.encoding import EncoderChoice
from asc_client.job import Job
from asc_client.link import Opener
from asc_client.opening import DEFAULT_CONCURRENCY, DEFAULT_TIMEOUT
from asc_client.results import Document, Result
from asc_client.security import Tls
from asc_client.topology import Topology
from asc_client.transport import Outcome, Transport
from asc_contract.errors import AscError, TopologyError

# Merging more would hold the loop up for over 10 ms.
MOST_HITS_IN_THE_LOOP = 10_000

Returned = TypeVar("Returned")
Later = Coroutine[Any, Any, Returned]


class AsyncClient(Searches[Later[Result], Later[list[Result]], Later[list[Document | None]]]):
    """`Client` for one event loop. It opens when it is awaited, entered or first searched."""

    def __init__(
        self,
        opener: Opener,
        timeout: float,
        allow_partial: bool = False,
        encoder: EncoderChoice = False,
    ) -> None:
        super().__init__(opener, timeout, allow_partial, encoder)
        self._opening: asyncio.Task[Transport] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_opening": None}

    @classmethod
    def open(
        cls,
        place: str | os.PathLike[str],
        *,
        timeout: float = DEFAULT_TIMEOUT,
        encoder: EncoderChoice = True,
    ) -> Self:
        """As `Client.open`. Searches run in the loop's threads."""
        return cls(opening.Embedded(place), timeout, False, encoder)

    @classmethod
    def connect(
        cls,
        addresses: str | Iterable[str],
        *,
        timeout: float = DEFAULT_TIMEOUT,
        allow_partial: bool = False,
        tls: Tls | bool | None = None,
        token: str | None = None,
        pickle_token: bool = False,
        concurrency: int = DEFAULT_CONCURRENCY,
        encoder: EncoderChoice = False,
    ) -> Self:
        """As `Client.connect`. Cancelling a search cancels it on the daemons."""
        timeout = checked_timeout(timeout)
        opener = opening.Remote(
            addresses, timeout, allow_partial, tls, token, pickle_token, concurrency
        )
        return cls(opener, timeout, allow_partial, encoder)

    @property
    def topology(self) -> Topology:
        if not (transport := self._link.current()):
            raise AscError("the client is not open yet; await it first")
        return transport.topology

    async def close(self) -> None:
        self._link.is_closed = True
        if attempt := self._attempt_to_open():
            with suppress(AscError):
                await attempt
        if self._link.current():
            await asyncio.to_thread(self._link.close)

    def __await__(self) -> Generator[Any, None, Self]:
        return self.__aenter__().__await__()

    async def __aenter__(self) -> Self:
        await self._opened()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _opened(self) -> Transport:
        """All who wait share one attempt, and after a failure the next caller makes another."""
        if self._link.is_closed:
            raise AscError("the client is closed")
        if transport := self._link.current():
            return transport
        if not (attempt := self._attempt_to_open()):
            self._opening = attempt = asyncio.create_task(asyncio.to_thread(self._link.open))
        return await asyncio.shield(attempt)

    def _attempt_to_open(self) -> asyncio.Task[Transport] | None:
        """The one under way. One that a forked child inherits is another loop's, and never ends."""
        task = self._opening
        is_ours = task and not task.done() and task.get_loop() is asyncio.get_running_loop()
        return task if is_ours else None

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
        while not self._link.is_closed:
            try:
                return await self._attempt(transport, job, make_call)
            except Exception as error:
                if self._link.is_closed:  # by another task, under this call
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
