import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from asc_core import build, simd_paths
from support.corpora import Corpus

pytest.register_assert_rewrite("support.scan")
settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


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
