"""Turns text queries into vectors, for an index that a model built."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from threading import Lock
from typing import Any

from asc_client import forks
from asc_client.job import Job
from asc_client.topology import Model, Topology
from asc_contract.errors import EncoderError

# A model's name or folder; or whether to load the one that the index names.
EncoderChoice = str | os.PathLike[str] | bool

MAX_CHARACTERS = 250_000  # as a shard allows a text
_IMPORTED_IN = os.getpid()  # the core may be imported only later, in a forked child


class QueryEncoder:
    """It loads its model for the first text that it is given."""

    def __init__(self, choice: EncoderChoice) -> None:
        self._name = None if isinstance(choice, bool | None) else os.fspath(choice)
        if self._name and Path(self._name).is_dir():
            self._name = str(Path(self._name).absolute())
        self._has_consent = choice is True
        self._loaded: tuple[Model | str, Callable[[Sequence[str]], list[dict[str, float]]]] | None
        self._loaded, self._lock = None, Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return QueryEncoder, (self._name or self._has_consent,)

    def has_work(self, job: Job) -> bool:
        if not (self._name or job.topology.query_model):
            return False
        return any(isinstance(query, str) for query in job.queries)

    def encode(self, job: Job) -> None:
        queries = list(job.queries)
        texts = {place: query for place, query in enumerate(queries) if isinstance(query, str)}
        for place, text in texts.items():
            if len(text) > MAX_CHARACTERS:
                cause = f"a query has {len(text)} characters; the limit is {MAX_CHARACTERS}"
                raise job.invalid(place, cause)
        with job.paused(), forks.postponed("loading or running a model", EncoderError):
            from asc_client.embedded import run_torch

            vectors = run_torch(
                "query", lambda: self._model(job.topology)([*texts.values()]), _IMPORTED_IN
            )
        for place, vector in zip(texts, vectors, strict=True):
            queries[place] = vector
        job.queries = queries

    def _model(self, topology: Topology) -> Callable[[Sequence[str]], list[dict[str, float]]]:
        from asc_client.embedded import load_encoder

        model = self._name or topology.query_model
        assert model
        if topology.kind == "text":
            raise EncoderError("this index holds text, so its queries need no encoder")
        if isinstance(model, Model) and not self._has_consent:
            raise EncoderError(
                f"text queries need the model {model.name!r}, says the index. To load it, pass "
                "encoder=True (--trust-encoder), or name your own copy with encoder= (--encoder)"
            )
        with self._lock:
            if not self._loaded or self._loaded[0] != model:
                self._loaded = model, load_encoder(model)
            return self._loaded[1]
