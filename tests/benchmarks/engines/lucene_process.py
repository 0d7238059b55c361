"""Run `Lucene.java`, in an environment with the variables from `java_peers.lucene_environment`."""

import subprocess
from collections.abc import Iterable, Mapping
from pathlib import Path
from subprocess import PIPE
from time import perf_counter

import jit
from corpus import K1, B

Environment = Mapping[str, str]

JVM_OPTIONS = (
    "--add-modules=jdk.incubator.vector",  # for Lucene's SIMD code
    "--enable-native-access=ALL-UNNAMED",  # for madvise
    "-XX:+UseParallelGC",  # its write barrier is cheaper than that of the default collector
    "-Xmn256m",  # or garbage would grow to gigabytes, and count as its memory
)
WARM_UP_TURN_SECONDS = 0.5  # at least, so that a turn of quick queries is not too brief to judge


def version(environment: Environment) -> str:
    with _start(environment, "version") as jvm:
        return jvm.stdout.read().strip()


def build(environment: Environment, folder: Path, form: str, documents: Iterable[str]) -> None:
    """Index documents of one line each. Lucene numbers them in this order."""
    with _start(environment, "build", folder, K1, B, form) as jvm:
        jvm.stdin.writelines(document + "\n" for document in documents)
    if jvm.returncode:
        raise RuntimeError(f"the JVM ended with status {jvm.returncode}")


class Searcher:
    """A JVM that answers queries of one form. A query holds no tab or line break."""

    def __init__(self, environment: Environment, folder: Path, form: str) -> None:
        self.jvm = _start(environment, "search", folder, K1, B, form)  # it ends with its input

    def hits(self, query: str, k: int) -> list[int]:
        return self._ask("hits", k, query)

    def time(self, queries: list[str], k: int) -> list[int]:
        """Each search's nanoseconds, as the JVM measured them."""
        return self._ask("time", k, *queries)

    def warm_up(self, queries: list[str], k: int) -> None:
        def turn() -> float:
            passes, end = [], perf_counter() + WARM_UP_TURN_SECONDS
            while perf_counter() < end:
                passes.append(sum(self.time(queries, k)))
            return len(passes) / sum(passes)

        jit.warm_up(self.jvm.pid, turn)

    def _ask(self, *request: object) -> list[int]:
        print(*request, sep="\t", file=self.jvm.stdin, flush=True)
        if not (reply := self.jvm.stdout.readline()):
            raise RuntimeError(f"the JVM ended with status {self.jvm.wait()}")
        return list(map(int, reply.split()))


def _start(environment: Environment, *arguments: object) -> subprocess.Popen[str]:
    if not {"JAVA_HOME", "CLASSPATH"} <= environment.keys():
        raise RuntimeError("Lucene or its JDK is not installed")
    java = Path(environment["JAVA_HOME"], "bin", "java")
    command = [java, *JVM_OPTIONS, "Lucene", *map(str, arguments)]
    return subprocess.Popen(command, env=environment, stdin=PIPE, stdout=PIPE, encoding="utf-8")
