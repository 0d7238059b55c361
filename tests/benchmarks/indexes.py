"""Build each engine's indexes once, and keep them with the figures of their builds."""

import json
import logging
import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corpus import Corpus
from engines import OURS
from engines.base import Options, describe
from processes import CouldNotRunError, Launcher

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Index:
    engine: str
    options: Options
    folder: Path

    @property
    def data(self) -> Path:
        return self.folder / "data"

    @cached_property
    def figures(self) -> dict[str, Any]:
        return json.loads((self.folder / "figures.json").read_bytes())

    @cached_property
    def order(self) -> NDArray[np.int32]:
        """Maps a peer's document numbers to corpus rows. Stored, as ASC's order may change."""
        return np.load(self.folder / "order.npy")


class Indexes:
    """The indexes of one corpus. Leaving the context drops the copy that the peers built from."""

    def __init__(self, corpus: Corpus, folder: Path, launcher: Launcher) -> None:
        self.corpus, self.folder, self.launcher = corpus, folder, launcher
        self._failed: dict[Path, CouldNotRunError] = {}

    def __enter__(self) -> "Indexes":
        return self

    def __exit__(self, *exception: object) -> None:
        if "_clustered" in vars(self):
            shutil.rmtree(self._clustered.folder)

    def get(self, engine: str, options: Options) -> Index:
        name = describe(options).replace(" ", ",") or "default"
        index = Index(engine, options, self.folder / engine / name)
        if index.folder in self._failed:
            raise self._failed[index.folder]
        if not (index.folder / "figures.json").exists():
            try:
                self._build(index)
            except CouldNotRunError as error:
                self._failed[index.folder] = error
                raise
        return index

    @cached_property
    def order(self) -> NDArray[np.int32]:
        """ASC's document order, as corpus rows. The peers' pruning gains from it as ours does."""
        ids = ids_in_order(self.get(OURS, {}).data)
        return np.array([self.corpus.row_of[id_] for id_ in ids], np.int32)

    @cached_property
    def _clustered(self) -> Corpus:
        rows = map(self.corpus.row, self.order)
        return Corpus.write(self.folder / "clustered", rows, self.corpus.kind, self.corpus.source)

    def _build(self, index: Index) -> None:
        shutil.rmtree(index.folder, ignore_errors=True)
        index.data.mkdir(parents=True)
        corpus = self.corpus
        if index.engine != OURS:
            corpus = self._clustered
            np.save(index.folder / "order.npy", self.order)
        log.info("building %s %s", index.engine, describe(index.options))
        with self.launcher.start(index.engine) as worker:
            figures = worker.call("build", str(corpus.folder), str(index.data), index.options)
        figures["index_bytes"] = folder_bytes(index.data)
        (index.folder / "figures.json").write_text(json.dumps(figures))


def ids_in_order(index: Path) -> list[str]:
    """The ids in an ASC index of one part, in the order that its clustering gave them."""
    from asc_core.storage.locate import place_at
    from asc_core.storage.part import StoredPart

    manifest = (place := place_at(index)).current()
    part = StoredPart(place, manifest.parts[0], manifest.schema)
    return [part.ids[rank].decode() for rank in part.arrays["ranks"][part.shape.document_slots()]]


def folder_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
