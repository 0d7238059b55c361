"""What the benchmark asks of an engine."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

import usage
from corpus import BenchmarkQuery, Corpus, Kind
from timing import time_each

Options = dict[str, Any]
Call = Callable[[], Any]
Hits = Iterable[int | str]


@dataclass(frozen=True)
class Setting:
    """One way to run an engine."""

    index: Options = field(default_factory=dict)  # for `build` and the constructor
    search: Options = field(default_factory=dict)  # for `bind` and `bind_batch`
    safe: bool = True  # gives the true top k of the engine's own, perhaps rounded, scores
    batch: bool = False
    environment: dict[str, str] = field(default_factory=dict)


class Engine(ABC):
    """An open index. A peer knows documents by row number and terms by column number."""

    @staticmethod
    @abstractmethod
    def settings(kind: Kind, k: int) -> Iterator[Setting]:
        """The settings to sweep. The first one's index is the only one that `--lean` builds."""

    @staticmethod
    @abstractmethod
    def build(corpus: Corpus, folder: Path, **index: Any) -> None:
        """Index the corpus, leaving in `folder` only what a search needs."""

    @staticmethod
    def version(package: str | None) -> str:
        try:
            return metadata.version(package)
        except metadata.PackageNotFoundError:  # importable without having been installed
            return "(checkout)"

    @abstractmethod
    def __init__(self, folder: Path, kind: Kind, **index: Any) -> None: ...

    @abstractmethod
    def bind(self, query: BenchmarkQuery, k: int, **search: Any) -> Call:
        """Prepare a query. Only the call that this returns is timed."""

    @abstractmethod
    def hits(self, answer: Any) -> Hits:
        """The documents in what a bound call returned."""

    def time(self, calls: list[Call]) -> list[int]:
        """The nanoseconds that each bound call takes."""
        return time_each(calls)

    def peak_bytes(self) -> int:
        """The largest resident set of the process that searches."""
        return usage.peak_bytes(os.getpid())

    def bind_batch(self, queries: list[BenchmarkQuery], k: int, **search: Any) -> Call:
        raise NotImplementedError

    def batch_hits(self, answer: Any, queries: int) -> Iterable[Hits]:
        raise NotImplementedError

    def segments_scored(self, query: BenchmarkQuery, k: int, **search: Any) -> int | None:
        """The work done for a query, where the engine reports it."""
        return None


def describe(options: Options) -> str:
    return " ".join(f"{name}={value}" for name, value in options.items())


def impacts(corpus: Corpus, scale: float) -> Iterator[dict[str, int]]:
    """Each document for an engine that takes only integer weights. No posting rounds to zero."""
    names = np.arange(corpus.width).astype(str).astype(object)
    for terms, weights in corpus:
        rounded = np.rint(weights * scale).clip(min=1).astype(int)
        yield dict(zip(names[terms].tolist(), rounded.tolist(), strict=True))
