"""The engines that `clauses.py` times, each with an index that it keeps between runs."""

import json
import logging
import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from contextlib import ExitStack
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

from engines import lucene_process
from indexes import ids_in_order
from processes import HERE, Worker
from records import read_records

log = logging.getLogger(__name__)


class Prepared(NamedTuple):
    """A contender that is warm for some queries."""

    answers: list[list[str]]  # each query's ids
    time: Callable[[], list[int]]  # runs one pass, and returns each query's nanoseconds


class Contender(ABC):
    def __init__(self, folder: Path, corpus: Path, forms: Collection[str]) -> None:
        self.name, self.folder, self.corpus, self.forms = folder.name, folder, corpus, forms

    @cached_property
    def index(self) -> Path:
        """The folder of its index, which is built unless a whole one is there."""
        index, whole = self.folder / "index", self.folder / "whole"
        if not whole.exists():
            shutil.rmtree(self.folder, ignore_errors=True)
            self.folder.mkdir(parents=True)
            log.info("building %s", index)
            self.build(index)
            whole.touch()
        return index

    @abstractmethod
    def describe(self) -> str: ...

    @abstractmethod
    def build(self, index: Path) -> None: ...

    @abstractmethod
    def prepare(self, form: str, texts: list[str], k: int, processes: ExitStack) -> Prepared: ...


class Asc(Contender):
    """A release of ASC, embedded in a process of its own interpreter."""

    def __init__(
        self,
        folder: Path,
        corpus: Path,
        forms: Collection[str],
        python: Path,
        environment: dict[str, str],
        **options: Any,
    ) -> None:
        super().__init__(folder, corpus, forms)
        logs = folder.with_suffix(".log")
        self._start = partial(Worker, [python, HERE / "asc_worker.py"], environment, logs)
        self.options = options

    def describe(self) -> str:
        with self._start() as worker:
            fields = " and ".join(self.options.get("search_fields", ["one field"]))
            return f"{worker.call('describe')}, {fields}"

    def build(self, index: Path) -> None:
        with self._start() as worker:
            worker.call("build", str(self.corpus), str(index), self.options)

    def prepare(self, form: str, texts: list[str], k: int, processes: ExitStack) -> Prepared:
        worker = processes.enter_context(self._start())
        worker.call("open", str(self.index))
        answers = worker.call("answer", form, texts, k)
        return Prepared(answers, partial(worker.call, "time", form, texts, k))


class Lucene(Contender):
    """Title and text as one field with positions, in the document order that `ours` had."""

    def __init__(self, folder: Path, ours: Asc, environment: dict[str, str]) -> None:
        super().__init__(folder, ours.corpus, ours.forms)
        self.ours, self.environment = ours, environment

    def describe(self) -> str:
        return f"Lucene {lucene_process.version(self.environment)}, one field"

    def build(self, index: Path) -> None:
        ids, texts = ids_in_order(self.ours.index), dict(read_records(self.corpus))
        (self.folder / "ids.json").write_text(json.dumps(ids))
        lines = (" ".join(texts[id_].split()) for id_ in ids)
        lucene_process.build(self.environment, index, "text", lines)

    def prepare(self, form: str, texts: list[str], k: int, processes: ExitStack) -> Prepared:
        # Each form has its own JVM, so that the JIT can specialise the code for that form alone.
        searcher = lucene_process.Searcher(self.environment, self.index, form)
        processes.enter_context(searcher.jvm)
        ids = json.loads((self.folder / "ids.json").read_bytes())
        answers = [[ids[number] for number in searcher.hits(text, k)] for text in texts]
        searcher.warm_up(texts, k)
        return Prepared(answers, partial(searcher.time, texts, k))
