"""Learned sparse vectors from text, through Sentence Transformers. No daemon loads a model."""

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from math import isclose
from pathlib import Path
from threading import Lock
from typing import Any, Literal

from asc_contract.errors import EncoderError
from asc_contract.schema import Model
from asc_core.model_threads import run_torch
from asc_core.reading.records import Record
from asc_core.reading.weights import pack_vector
from asc_core.windows import count_tokens, windows

Task = Literal["query", "document"]
Vector = dict[str, float]

# A model's fingerprint is the sum of its weights for this text.
PROBE = "Seven quiet harbours exported copper, wheat and violins to Lisbon during 1923."
PROBE_TOLERANCE = 0.01  # wide enough for another CPU, or half precision
RECORDS_AT_ONCE = 64
ACCELERATOR_BATCH = 32
# Before version 6, Sentence Transformers runs any code that is in a model's folder.
NEEDS_PACKAGE = "an encoder needs a package: pip install 'sentence-transformers>=6'"


class Encoder:
    """One model, loaded for either queries or documents. Threads may share it."""

    def __init__(self, name: str | os.PathLike[str], task: Task) -> None:
        self._task, self._lock = task, Lock()
        self._name = str(Path(name).resolve()) if Path(name).is_dir() else str(name)
        self._network = network = run_torch(task, lambda: _load(self._name))
        # An inference-free model has a route for each task, each with a window of its own.
        if hasattr(reader := network[0], "sub_modules"):
            reader = reader.sub_modules[reader._resolve_route(task=task, modality="text")][0]
        self._tokenizer = reader.tokenizer
        prompts = [network.prompts.get(key) or "" for key in (task, "passage", "corpus")]
        longest_prompt = max(count_tokens(self._tokenizer, prompt) for prompt in prompts)
        window = getattr(reader, f"{task}_length", None) or reader.max_seq_length
        self._room = max(1, window - self._tokenizer.num_special_tokens_to_add() - longest_prompt)
        self.model = Model(self._name, round(sum(self.encode([PROBE])[0].values()), 3))

    @staticmethod
    def recorded(model: Model, task: Task) -> "Encoder":
        encoder = Encoder(model.name, task)
        if not isclose(encoder.model.fingerprint, model.fingerprint, rel_tol=PROBE_TOLERANCE):
            raise EncoderError(f"the model {model.name!r} has changed since the index was built")
        return encoder

    def encode(self, texts: Sequence[str]) -> list[Vector]:
        """A term's weight is its largest in any of the text's windows."""
        return run_torch(self._task, lambda: self._encode(texts))

    def _encode(self, texts: Sequence[str]) -> list[Vector]:
        network, vectors = self._network, [Vector() for _ in texts]
        # Padding a batch changes the weights' last bits, and a CPU gains little from batches.
        is_batched = self._task == "document" and network.device.type != "cpu"
        with self._lock:
            pieces = [
                (vector, window)
                for vector, text in zip(vectors, texts, strict=True)
                for window in windows(self._tokenizer, text, self._room)
            ]
            for start in range(0, len(pieces), RECORDS_AT_ONCE):
                these = pieces[start : start + RECORDS_AT_ONCE]
                encoded = getattr(network, f"encode_{self._task}")(
                    [window for _, window in these],
                    batch_size=ACCELERATOR_BATCH if is_batched else 1,
                    show_progress_bar=False,
                )
                for (vector, _), pairs in zip(these, network.decode(encoded), strict=True):
                    vector |= {term: w for term, w in pairs if w > vector.get(term, 0)}
        return vectors

    def fill(self, records: Iterable[Record]) -> Iterator[Record]:
        """Gives a vector to each record that has none, or an empty one."""
        records = iter(records)
        while batch := list(islice(records, RECORDS_AT_ONCE)):
            bare = [record for record in batch if not record.terms]
            vectors = self.encode([record.full_text for record in bare])
            for record, vector in zip(bare, vectors, strict=True):
                record.terms, record.weights = pack_vector(vector)
            yield from batch


def _load(name: str) -> Any:
    try:
        import sentence_transformers
        from transformers import dynamic_module_utils
    except ModuleNotFoundError as error:
        raise EncoderError(NEEDS_PACKAGE) from error
    if int(sentence_transformers.__version__.partition(".")[0]) < 6:
        raise EncoderError(NEEDS_PACKAGE)
    # Some modules ignore trust_remote_code=False and would prompt the user. A timeout of 0 refuses.
    patience, dynamic_module_utils.TIME_OUT_REMOTE_CODE = (
        dynamic_module_utils.TIME_OUT_REMOTE_CODE,
        0,
    )
    try:
        network = sentence_transformers.SparseEncoder(name, trust_remote_code=False)
    except Exception as error:  # the libraries raise many kinds
        raise EncoderError(
            f"cannot load the model {name!r}: {' '.join(str(error).split())}"
        ) from error
    finally:
        dynamic_module_utils.TIME_OUT_REMOTE_CODE = patience
    # Given a dense model, the library adds an untrained layer, whose vectors are noise.
    if type(network[-1]).__name__ == "SparseAutoEncoder":
        raise EncoderError(f"{name!r} is not a model whose dimensions are terms, such as SPLADE")
    return network
