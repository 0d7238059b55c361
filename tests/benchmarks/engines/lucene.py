"""Lucene: block-max MaxScore over one segment, without positions, counting or stored fields.

`Lucene.java` times the searches inside a warm JVM, so the pipe to it costs Lucene nothing. Lucene
rounds document lengths to a byte, so its recall against the scan is under 1.
"""

import os
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from subprocess import PIPE

import numpy as np
from numpy.typing import ArrayLike

import jit
import usage
from corpus import K1, B, BenchmarkQuery, Corpus, Kind
from engines.base import Call, Engine, Hits, Setting

JVM_OPTIONS = (
    "--add-modules=jdk.incubator.vector",  # for Lucene's SIMD code
    "--enable-native-access=ALL-UNNAMED",  # for madvise
    "-XX:+UseParallelGC",  # its write barrier is cheaper than that of the default collector
    "-Xmn256m",  # or garbage would grow to gigabytes, and count as its memory
)
WARM_UP_QUERIES = 1000  # in a turn, so that a turn of a short query set is not too brief to judge


@dataclass(frozen=True)
class Search:
    """A bound query. Unlike a closure, it can be sent to the JVM with the rest of its pass."""

    ask: Callable[..., list[int]]
    k: int
    terms: str

    def __call__(self) -> list[int]:
        return self.ask("hits", self.k, self.terms)


class Adapter(Engine):
    @staticmethod
    def settings(kind: Kind, k: int) -> Iterator[Setting]:
        yield Setting()

    @staticmethod
    def build(corpus: Corpus, folder: Path) -> None:
        with _start("build", folder, K1, B) as jvm:
            jvm.stdin.writelines(_spelt(*row) + "\n" for row in corpus)
        if jvm.returncode:
            raise RuntimeError(f"the JVM ended with status {jvm.returncode}")

    @staticmethod
    def version(package: str | None) -> str:
        with _start("version") as jvm:
            return jvm.stdout.read().strip()

    def __init__(self, folder: Path, kind: Kind) -> None:
        self.jvm = _start("search", folder, K1, B)  # it ends when its input closes
        self.is_warm = False

    def bind(self, query: BenchmarkQuery, k: int) -> Call:
        return Search(self._ask, k, _spelt(query.terms, query.weights))

    def hits(self, answer: list[int]) -> Hits:
        return answer

    def time(self, calls: list[Search]) -> list[int]:
        k, queries = calls[0].k, [call.terms for call in calls]
        if not self.is_warm:
            turn = queries * max(1, WARM_UP_QUERIES // len(queries))
            jit.warm_up(self.jvm.pid, lambda: 1 / sum(self._ask("time", k, *turn)))
            self.is_warm = True
        return self._ask("time", k, *queries)

    def peak_bytes(self) -> int:
        return usage.peak_bytes(self.jvm.pid)

    def _ask(self, *request: object) -> list[int]:
        print(*request, sep=",", file=self.jvm.stdin, flush=True)
        if not (reply := self.jvm.stdout.readline()):
            raise RuntimeError(f"the JVM ended with status {self.jvm.wait()}")
        return list(map(int, reply.split()))


def _start(*arguments: object) -> subprocess.Popen[str]:
    """Run `Lucene.java`, with the variables that `java_peers.lucene_environment` sets."""
    if not {"JAVA_HOME", "CLASSPATH"} <= os.environ.keys():
        raise RuntimeError("Lucene or its JDK is not installed")
    java = Path(os.environ["JAVA_HOME"], "bin", "java")
    command = [java, *JVM_OPTIONS, "Lucene", *map(str, arguments)]
    return subprocess.Popen(command, stdin=PIPE, stdout=PIPE, text=True)


def _spelt(terms: ArrayLike, counts: ArrayLike) -> str:
    return " ".join(map(str, np.repeat(terms, np.array(counts, int)).tolist()))
