import os
import socket
from pathlib import Path
from unittest.mock import AsyncMock

import pytest
from hypothesis import HealthCheck, settings

from asc_client import Client
from asc_core import build, simd_paths
from support.corpora import Corpus
from support.daemons import served
from support.fleet import Fleet
from support.s3 import s3_server

os.environ["HAYSTACK_TELEMETRY_ENABLED"] = "false"  # it is read when Haystack is imported

pytest.register_assert_rewrite("support.scan")
settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--list-skipped", type=Path, help="A file for the tests that were skipped.")


def pytest_terminal_summary(terminalreporter, config):
    """`pytest @FILE` then runs those tests, in an environment that has what they need."""
    if path := config.getoption("--list-skipped"):
        skipped = {
            each.nodeid.partition("[")[0] for each in terminalreporter.stats.get("skipped", ())
        }
        path.write_text("".join(f"{name}\n" for name in sorted(skipped)))


@pytest.fixture(params=simd_paths())
def simd(request, monkeypatch):
    """Runs a test on every path that this CPU has."""
    monkeypatch.setenv("ASC_SIMD", request.param)
    return request.param


@pytest.fixture(scope="session")
def shared_data():
    if "ASC_TEST_DATA" not in os.environ:
        pytest.skip("ASC_TEST_DATA does not name the folder of shared data")
    return Path(os.environ["ASC_TEST_DATA"])


@pytest.fixture(scope="session")
def worked_example():
    return Path(__file__).parent / "data/worked-example.jsonl"


@pytest.fixture(scope="session")
def corpus():
    return Corpus(0, 6000, vocabulary=300, terms=20)


@pytest.fixture(scope="session")
def index(corpus, tmp_path_factory):
    """Three shards of `corpus`, which no test may change."""
    folder = tmp_path_factory.mktemp("index")
    build(corpus.documents, folder, shards=3)
    return folder


@pytest.fixture(scope="module", params=["embedded", "remote"])
def client(request, folder):
    """Searches the index that the test's module gives as its `folder` fixture."""
    if request.param == "embedded":
        yield Client.open(folder)
    else:
        with served(folder) as addresses, Client.connect(addresses) as client:
            yield client


@pytest.fixture(autouse=True)
def no_token(monkeypatch):
    monkeypatch.delenv("ASC_TOKEN", raising=False)
    monkeypatch.delenv("ASC_WRITE_TOKEN", raising=False)


@pytest.fixture
def fleet(monkeypatch):
    yield (fleet := Fleet(monkeypatch))
    fleet.stop()


@pytest.fixture(scope="session")
def one_shard(corpus, tmp_path_factory):
    """The same corpus, whole."""
    build(corpus.documents, folder := tmp_path_factory.mktemp("index"))
    return folder


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    with s3_server(tmp_path_factory.mktemp("s3")) as environment:
        yield environment


@pytest.fixture
def no_polling(monkeypatch):
    """Clients learn that a daemon has changed only from their own calls."""
    monkeypatch.setattr("asc_client.remote.pool.Pool._keep_probing", AsyncMock())


@pytest.fixture
def dns(monkeypatch):
    """Addresses by name, which a test may change. A name with none fails to resolve."""
    records, real = {}, socket.getaddrinfo

    def resolve(host, *arguments, **options):
        if host not in records:
            return real(host, *arguments, **options)
        if not records[host]:
            raise socket.gaierror(socket.EAI_AGAIN, "no answer")
        return [each for ip in records[host] for each in real(ip, *arguments, **options)]

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    return records
