"""What runs in this process: shards, builds and models. No other file imports the core."""

import asyncio
import logging
import sys
import weakref
from collections.abc import Callable, Sequence
from itertools import repeat
from threading import Event, Lock, Thread
from time import monotonic

import msgspec
from msgspec.structs import asdict, astuple, replace

from asc_client import forks
from asc_client.job import QUERIES_AT_ONCE, Job
from asc_client.topology import Analysis, Model, Topology
from asc_client.transport import Answer, PlainAnswer, Request
from asc_contract.errors import EncoderError, IndexOpenError, InvalidQueryError, OptionError
from asc_core import (
    CoreError,
    CorruptIndexError,
    Filter,
    Follower,
    Options,
    Shard,
    build,
    encoder,
)
from asc_core.model_threads import run_torch

__all__ = ["EmbeddedTransport", "build", "load_encoder", "run_torch"]

log = logging.getLogger("asc_client")

STORE_POLL_SECONDS = 1.0


class EmbeddedTransport:
    is_parallel = False
    max_k = sys.maxsize
    _current: tuple[Topology, list[Shard]]  # replaced whole, so that a job gets both of one

    def __init__(self, place: str, parent: Follower | None = None) -> None:
        self._place = place
        try:
            with forks.postponed(forks.IMPORTING):  # the first store imports obstore
                self._follower = Follower(place)
            if parent:
                self._follower.inherit_parts(parent)
            self._take(self._follower.open_current())
        except CoreError as error:
            raise IndexOpenError(str(error)) from error
        self._loading, self._closed, self._is_local = Lock(), Event(), self._follower.place.is_local
        if not self._is_local:
            arguments = weakref.ref(self), self._closed
            Thread(target=_follow, args=arguments, name="asc-client", daemon=True).start()

    @property
    def topology(self) -> Topology:
        return self._current[0]

    def has_news(self) -> bool:
        return self._is_local and self._follower.glance()

    def catch_up(self) -> None:
        with self._loading:
            try:
                if not self._closed.is_set() and self._follower.has_news():
                    self._take(self._follower.open_current())
            except (CoreError, MemoryError) as error:
                log.warning("generation %d stays in use: %s", self.topology.generation, error)

    def pin(self, job: Job) -> None:
        job.topology, shards = self._current
        options = Options(*astuple(job.options))
        if job.options.filter is not None:
            try:
                options = replace(options, filter=Filter(job.options.filter))
            except InvalidQueryError as error:
                raise job.invalid(None, error) from None
        job.prepared = shards, options

    def has_moved_on(self, job: Job, error: Exception) -> bool:
        return False

    def exchange(self, job: Job, requests: Sequence[Request]) -> list[list[Answer]]:
        try:
            return list(map(_look_up if job.is_lookup else _search, repeat(job), requests))
        except CorruptIndexError as error:
            raise IndexOpenError(str(error)) from error

    async def exchange_async(self, job: Job, requests: Sequence[Request]) -> list[list[Answer]]:
        return await asyncio.to_thread(self.exchange, job, requests)

    def for_child(self) -> "EmbeddedTransport":
        return EmbeddedTransport(self._place, self._follower)

    def close(self) -> None:
        self._closed.set()
        self._current = self.topology, []

    def _take(self, shards: list[Shard]) -> None:
        manifest, schema = shards[0].manifest, shards[0].manifest.schema
        topology = Topology(
            manifest.index_id,
            manifest.generation,
            manifest.generation_id,
            schema.kind,
            len(shards),
            sum(shape.clusters for shape in manifest.shapes()),
            sum(shape.segments for shape in manifest.shapes()),
            manifest.documents,
            str(schema.pruning or ""),
            msgspec.convert(schema.analysis, Analysis | None, from_attributes=True),
            msgspec.convert(schema.query_model, Model | None, from_attributes=True),
            schema.store_fields,
        )
        self._current = topology, shards


def _search(job: Job, request: Request) -> list[Answer]:
    shards, options = job.prepared
    shard, k = shards[request.shard], request.k
    answers: list[Answer] = []
    for i, position in enumerate(request.positions):
        if i % QUERIES_AT_ONCE == 0:
            deadline = job.deadline or monotonic() + job.timeout
        query, threshold = job.queries[position], request.thresholds[i]
        try:
            answer = shard.search(query, k, threshold, options, deadline - monotonic())
            if monotonic() > deadline:
                raise TimeoutError
        except InvalidQueryError as error:
            raise job.invalid(None if isinstance(error, OptionError) else position, error) from None
        except TimeoutError:
            raise job.expired(f"shard {request.shard}") from None
        answers.append(answer)
    return answers


def _look_up(job: Job, request: Request) -> list[Answer]:
    shards, options = job.prepared
    shard, wanted = shards[request.shard], job.queries[request.positions[0]]
    try:
        ids, fields = shard.get(wanted, options.fields, options.filter, job.time_left())
    except InvalidQueryError as error:
        raise job.invalid(None, error) from None
    except TimeoutError:
        raise job.expired(f"shard {request.shard}") from None
    return [PlainAnswer(ids, [], fields)]


def _follow(reference: "weakref.ref[EmbeddedTransport]", closed: Event) -> None:
    while not closed.wait(STORE_POLL_SECONDS) and (transport := reference()):
        transport.catch_up()
        del transport


def load_encoder(model: Model | str) -> Callable[[Sequence[str]], list[dict[str, float]]]:
    try:
        if isinstance(model, str):
            return encoder.Encoder(model, "query").encode
        return encoder.Encoder.recorded(encoder.Model(**asdict(model)), "query").encode
    except CoreError as error:
        raise EncoderError(str(error)) from error
