"""Turns text queries into vectors, for an index that a model built."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from threading import Lock
from typing import Any

from msgspec.structs import replace

from asc_client import forks
from asc_client.connection import import_embedded
from asc_contract.errors import EncoderError
from asc_contract.options import Options
from asc_contract.query import Query
from asc_contract.schema import Model, Topology

# A model's name or folder; or whether to load the one that the index names.
EncoderChoice = str | os.PathLike[str] | bool
Encode = Callable[[Sequence[str]], list[dict[str, float]]]

_IMPORTED_IN = os.getpid()  # the core may be imported only later, in a forked child


def is_encoding_needed(queries: list[Query], options: Options, topology: Topology) -> bool:
    """It is not if boosts of 0 leave out all of a hybrid index's vectors."""
    if topology.kind == "hybrid":
        left_out = {name for name, boost in options.boosts if not boost}
        if all(each.name in left_out for each in topology.search_fields if each.kind == "vector"):
            return False
    return any(query.vector is None for query in queries)


class QueryEncoder:
    """Loads its model when it is first given a text."""

    def __init__(self, choice: EncoderChoice) -> None:
        self.name = None if isinstance(choice, bool | None) else os.fspath(choice)
        if self.name and Path(self.name).is_dir():
            self.name = str(Path(self.name).absolute())
        self._has_consent, self._lock = choice is True, Lock()
        self._loaded: tuple[Model | str, Encode] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return QueryEncoder, (self.name or self._has_consent,)

    def encode(self, queries: list[Query], topology: Topology) -> list[Query]:
        """The queries, each with its text's vector. An index of vectors alone takes no text."""
        model, texts = self._choose(topology), [q.text for q in queries if q.vector is None]
        with forks.postponed("loading or running a model", EncoderError):
            embedded = import_embedded("encoding a text query", EncoderError)

            def run() -> list[dict[str, float]]:
                with self._lock:
                    if not self._loaded or self._loaded[0] != model:
                        self._loaded = model, embedded.load_encoder(model)
                    encode = self._loaded[1]
                return encode(texts)

            vectors = iter(embedded.run_torch("query", run, _IMPORTED_IN))
        keeps_text = topology.kind == "hybrid"
        return [
            replace(q, text=q.text * keeps_text, vector=next(vectors)) if q.vector is None else q
            for q in queries
        ]

    def _choose(self, topology: Topology) -> Model | str:
        model = self.name or topology.query_model
        assert model
        if topology.kind == "text":
            raise EncoderError("this index holds text, so its queries need no encoder")
        if isinstance(model, Model) and not self._has_consent:
            raise EncoderError(
                f"text queries need the model {model.name!r}, says the index. To load it, pass "
                "encoder=True (--trust-encoder), or name your own copy with encoder= (--encoder)"
            )
        return model
