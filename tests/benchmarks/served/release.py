"""A release of ASC, driven through its own interpreter and its command line."""

import hashlib
import logging
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

import msgspec

from records import fingerprint
from served.contender import Contender, running
from served.dataset import Dataset
from served.load import Load, Target, Turn

log = logging.getLogger(__name__)

PROBE = 1000  # documents: enough for several clusters, and indexed in about half a second
WARM_UP_SECONDS = 0.3  # to connect and start threads
ABOUT = """
from importlib.metadata import version
import asc_client, asc_core
print(f"ASC {version('asc-search')} in {asc_client.__path__[0]}, {asc_core.simd_path()} path")
"""


class Release(Contender):
    engine = "asc"

    def __init__(
        self, name: str, python: Path, environment: dict[str, str], servers: ExitStack
    ) -> None:
        self.name, self.python, self.environment, self.servers = name, python, environment, servers
        self._asc = [python, "-P", "-m", "asc_cli"]  # -P, or it would import a checkout at hand
        self._folders: dict[Dataset, Path] = {}
        self._targets: dict[tuple[Path, bool], Target] = {}

    def describe(self) -> str:
        return self._run([self.python, "-P", "-c", ABOUT]).strip()

    def target(self, dataset: Dataset, load: Load) -> Target:
        index = self._index(dataset, load.shards)
        if load.is_embedded:
            return Target(str(index))
        if (index, load.tls) not in self._targets:
            self._targets[index, load.tls] = self._serve(index, load.tls)
        return self._targets[index, load.tls]

    def warm_up(self, target: Target, turn: Callable[[float], Turn]) -> None:
        turn(WARM_UP_SECONDS)

    def _index(self, dataset: Dataset, shards: int) -> Path:
        if dataset not in self._folders:
            self._folders[dataset] = self._current_folder(dataset)
        index = self._folders[dataset] / f"shards-{shards}"
        if not (index / "manifest.json").exists():
            log.info("building %s", index)
            shutil.rmtree(index, ignore_errors=True)
            self._run([*self._asc, "index", dataset.corpus, "--out", index, "--shards", shards])
        return index

    def _current_folder(self, dataset: Dataset) -> Path:
        """Where indexes in the release's present format go. Those in any other are deleted."""
        current = dataset.home / "served" / self.name / self._format(dataset)
        current.mkdir(parents=True, exist_ok=True)
        for stale in set(current.parent.iterdir()) - {current}:
            shutil.rmtree(stale)
        return current

    def _format(self, dataset: Dataset) -> str:
        """A digest of a small index. Builds are repeatable, so it changes only with their code.

        A version number would not do, as a checkout's format can change while the number stays.
        """
        with tempfile.TemporaryDirectory() as folder:
            source, index = Path(folder, "probe.jsonl"), Path(folder, "index")
            source.write_bytes(msgspec.json.Encoder().encode_lines(dataset.first(PROBE)))
            self._run([*self._asc, "index", source, "--out", index])
            # The manifest is left out, since it holds a random id.
            files = (p for p in index.rglob("*") if p.is_file() and p.name != "manifest.json")
            return hashlib.sha256("".join(sorted(map(fingerprint, files))).encode()).hexdigest()[
                :12
            ]

    def _serve(self, index: Path, tls: bool) -> Target:
        command = [*self._asc, "serve", index, "--port", 0]
        certificate, key = self._credentials if tls else (None, None)
        if tls:
            command += ["--tls-cert", certificate, "--tls-key", key]
        logs = index.with_suffix(".tls.log" if tls else ".log")
        server = running(command, logs, env=self.environment, stdout=subprocess.PIPE)
        process = self.servers.enter_context(server)
        if not (addresses := process.stdout.readline().decode().strip()):
            raise SystemExit(f"`asc serve` did not start; see {logs}")
        return Target(addresses, process.pid, certificate)

    @cached_property
    def _credentials(self) -> tuple[str, str]:
        """The paths of a self-signed certificate for loopback, and of its key."""
        folder = self.servers.enter_context(tempfile.TemporaryDirectory())
        certificate, key = f"{folder}/tls.crt", f"{folder}/tls.key"
        request = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256".split()
        names = "-subj /CN=benchmark -addext subjectAltName=IP:127.0.0.1".split()
        self._run([*request, *names, "-out", certificate, "-keyout", key])
        return certificate, key

    def _run(self, command: list[object]) -> str:
        words = list(map(str, command))
        done = subprocess.run(words, env=self.environment, capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(f"{' '.join(words)} failed:\n{done.stderr}")
        return done.stdout
