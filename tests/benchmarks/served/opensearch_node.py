"""Run one OpenSearch node on loopback, or find the one that another run is holding."""

import logging
import os
import pwd
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from served.contender import running
from served.load import Target

log = logging.getLogger(__name__)

HEAP = "2g"  # twice its default, so that collections are no bottleneck
START_SECONDS = 180
SETTINGS = {
    "discovery.type": "single-node",
    "network.host": "127.0.0.1",
    "http.port": 0,  # any free port, which it writes to logs/http.ports
    "transport.port": 0,
    "node.portsfile": "true",
    "cluster.routing.allocation.disk.threshold_enabled": "false",
}


@contextmanager
def node(folder: Path, home: Path, jdk: Path) -> Iterator[Target]:
    """Keeps its data, configuration and logs in `folder`."""
    if held := _find(folder):
        log.info("using the OpenSearch that is running on %s", held.address)
        yield held
        return
    log.info("starting OpenSearch")
    _configure(folder, home)
    environment = {
        "PATH": os.environ["PATH"],
        "OPENSEARCH_JAVA_HOME": str(jdk),
        "OPENSEARCH_PATH_CONF": str(folder / "config"),
        "OPENSEARCH_TMPDIR": str(folder / "tmp"),
        "OPENSEARCH_JAVA_OPTS": f"-Xms{HEAP} -Xmx{HEAP}",
    }
    command, logs = [home / "bin" / "opensearch", "--pidfile", folder / "pid"], folder / "node.log"
    with running(command, logs, env=environment, cwd=home, **_unprivileged(folder)) as process:
        deadline = time.monotonic() + START_SECONDS
        while not (target := _find(folder)):
            if process.poll() is not None or time.monotonic() > deadline:
                raise SystemExit(f"OpenSearch did not start; see {logs}")
            time.sleep(0.2)
        yield target


def _find(folder: Path) -> Target | None:
    with suppress(OSError, ValueError):
        pid = int((folder / "pid").read_text())
        # A killed node leaves its files behind, and another process may have its id or port now.
        if bytes(folder / "config") in Path(f"/proc/{pid}/cmdline").read_bytes():
            return Target((folder / "logs" / "http.ports").read_text().strip(), pid)
    return None


def _configure(folder: Path, home: Path) -> None:
    (home / "plugins").mkdir(exist_ok=True)  # it must exist, and conda-forge's package lacks it
    for name in ("config", "logs", "tmp"):
        shutil.rmtree(folder / name, ignore_errors=True)
        (folder / name).mkdir(parents=True)
    config = shutil.copytree(home / "config", folder / "config", dirs_exist_ok=True)
    settings = SETTINGS | {"path.data": folder / "data", "path.logs": folder / "logs"}
    (config / "opensearch.yml").write_text("".join(f"{k}: {v}\n" for k, v in settings.items()))
    # The JVM would log each collection under `home`, where it may not be allowed to write.
    options = config / "jvm.options"
    options.write_text(re.sub(r".*-Xlog:gc.*\n", "", options.read_text()))


def _unprivileged(folder: Path) -> dict[str, Any]:
    """OpenSearch refuses to run as root, so root hands it and its folder to `nobody`."""
    if os.geteuid():
        return {}
    nobody = pwd.getpwnam("nobody")
    for path in (folder, *folder.rglob("*")):
        os.chown(path, nobody.pw_uid, nobody.pw_gid, follow_symlinks=False)
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
