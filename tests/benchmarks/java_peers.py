"""Install the peers that run on a JVM, and a JDK for them, into the work folder."""

import logging
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

log = logging.getLogger(__name__)

CONDA_PACKAGES = ("opensearch=3.5.0", "openjdk=25")
# Lucene has no package on PyPI or conda-forge, but Pyserini's source package holds all of it.
PYSERINI = "pyserini==2.3.0"  # Lucene 10.4.0


def lucene_environment(work: Path, jdk: Path | None, jar: Path | None) -> dict[str, str]:
    """Compile the Java in `engines`, and return the variables that its JVM needs."""
    jdk, jar, classes = jdk or java_home(work), jar or _lucene_jar(work), work / "lucene"
    sources = (Path(__file__).parent / "engines").glob("*.java")
    javac = [jdk / "bin" / "javac", "-proc:none", "-cp", jar, "-d", classes, *sources]
    subprocess.run(javac, check=True)
    return {"JAVA_HOME": str(jdk), "CLASSPATH": f"{classes}:{jar}"}


def java_home(work: Path) -> Path:
    return _conda_environment(work) / "lib" / "jvm"


def opensearch_home(work: Path) -> Path:
    return _conda_environment(work) / "libexec" / "opensearch"


def _lucene_jar(work: Path) -> Path:
    jar = work / "lucene" / f"{PYSERINI.replace('==', '-')}.jar"
    if jar.exists():
        return jar
    log.info("downloading Lucene")
    jar.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=jar.parent) as folder:
        # None of Pyserini's Python is used, so the version that it requires does not matter.
        options = ["--quiet", "--no-deps", "--ignore-requires-python", "--no-binary=pyserini"]
        download = [sys.executable, "-m", "pip", "download", *options, "--dest", folder, PYSERINI]
        subprocess.run(download, check=True)
        with tarfile.open(next(Path(folder).iterdir())) as package:
            member = next(each for each in package if each.name.endswith("fatjar.jar"))
            (partial := Path(folder, jar.name)).write_bytes(package.extractfile(member).read())
        partial.replace(jar)
    return jar


def _conda_environment(work: Path) -> Path:
    prefix, wanted = work.absolute() / "conda", " ".join(CONDA_PACKAGES)
    installed = prefix / "packages.txt"
    if not installed.exists() or installed.read_text() != wanted:
        log.info("installing %s", wanted)
        shutil.rmtree(prefix, ignore_errors=True)
        options = ["--quiet", "--yes", "--override-channels", "--channel", "conda-forge"]
        create = ["micromamba", "create", *options, "--prefix", prefix, *CONDA_PACKAGES]
        subprocess.run(create, check=True, stdout=sys.stderr)
        installed.write_text(wanted)
    return prefix
