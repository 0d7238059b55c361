import os
from collections.abc import Iterable
from typing import Self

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
from asc_client.transport import Outcome
from asc_contract.errors import AscError


class Client(Searches[Result, list[Result], list[Document | None]]):
    """Searches all the shards of one index. Make one with `open` or `connect`, and share it."""

    def __init__(
        self,
        opener: Opener,
        timeout: float = DEFAULT_TIMEOUT,
        allow_partial: bool = False,
        encoder: EncoderChoice = False,
    ) -> None:
        if not callable(opener):
            raise TypeError("make a client with Client.open(folder) or Client.connect(addresses)")
        super().__init__(opener, timeout, allow_partial, encoder)
        self._link.open()

    @classmethod
    def open(
        cls,
        place: str | os.PathLike[str],
        *,
        timeout: float = DEFAULT_TIMEOUT,
        encoder: EncoderChoice = True,
    ) -> Self:
        """Searches a folder or a store's URL in this process, and follows its commits.

        `timeout` is the default for each call, in seconds. Text queries are encoded with the model
        that the index records, unless `encoder` names one.
        """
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
        """Searches through daemons, each "host:port", in any order, listed or with commas.

        Daemons of one shard are replicas, and a host with many addresses stands for them all.
        `allow_partial` connects though a shard is missing, and is the default for each call.
        Calls beyond `concurrency` wait their turn in the client. Text queries for an index of
        vectors need `encoder`: a model's name or folder, or True to load the one the daemons name.
        A pickle of the client holds `token` only if `pickle_token` is set.
        """
        timeout = checked_timeout(timeout)
        opener = opening.Remote(
            addresses, timeout, allow_partial, tls, token, pickle_token, concurrency
        )
        return cls(opener, timeout, allow_partial, encoder)

    @property
    def topology(self) -> Topology:
        """Of the generation that the next call would search."""
        transport = self._link.current() or self._link.open()
        if transport.has_news():
            transport.catch_up()
        return transport.topology

    def close(self) -> None:
        self._link.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _one(self, job: Job, make_call: MakeCall[list[Result]]) -> Result:
        return self._perform(job, make_call)[0]

    def _perform(
        self, job: Job, make_call: MakeCall[Outcome], restarts: int = MOST_RESTARTS
    ) -> Outcome:
        link, queries = self._link, job.queries
        if not (transport := link.current()):
            with job.paused():
                transport = link.open()
        try:
            if not link.is_closed:
                if transport.has_news():
                    with job.paused():
                        transport.catch_up()
                transport.pin(job)
                if self._encoder.has_work(job):
                    self._encoder.encode(job)
                call = make_call(transport, job)
                for requests in call.rounds:
                    call.add(requests, transport.exchange(job, requests))
                return call.results()
        except Exception as error:
            if not link.is_closed:  # by another thread, under this call
                if not (restarts and transport.has_moved_on(job, error)):
                    raise
                job.queries = queries
                return self._perform(job, make_call, restarts - 1)
        raise AscError("the client is closed")

    _many = _documents = _perform
