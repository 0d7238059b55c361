"""Clients in forked children. fork_scenarios.py has the programs and what they assert."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import pytest

from asc_client import AsyncClient, Client
from asc_core import build
from support.commands import run
from support.daemons import PATIENCE

ROWS = [{"id": i, "text": "word " * (i + 1)} for i in range(8)]


@pytest.fixture(params=[Client, AsyncClient])
def kind(request):
    return request.param


@pytest.fixture
def folder(tmp_path):
    build(ROWS, tmp_path / "index")
    return tmp_path / "index"


def play(scenario, kind, target, client=None):
    program = Path(__file__).with_name("fork_scenarios.py")
    played = subprocess.run(
        [sys.executable, "-P", program, scenario, kind.__name__, target],
        input=pickle.dumps(client),
        env=os.environ | {"PATIENCE": str(PATIENCE)},
        capture_output=True,
        timeout=2 * PATIENCE,
    )
    assert played.returncode == 0, played.stderr.decode()
    assert b"fork() handlers" not in played.stderr  # gRPC says so if it still has them


@pytest.mark.parametrize(
    "scenario", ["folder_is_followed", "while_a_thread_loads", "while_a_thread_imports"]
)
def test_a_child_follows_a_folder(scenario, kind, folder):
    play(scenario, kind, folder)


@pytest.mark.parametrize("scenario", ["while_threads_search", "memory_is_shared"])
def test_a_child_shares_the_index_but_no_lock(scenario, kind, one_shard):
    play(scenario, kind, one_shard)


def test_a_store_works_in_a_child_or_is_refused(kind, folder, s3, monkeypatch):
    for name, value in s3.items():
        monkeypatch.setenv(name, value)
    run("push", folder, url := f"s3://indexes/forked-{kind.__name__}")
    play("store", kind, url, kind.open(url))


def test_daemons_work_in_a_child_or_are_refused(kind, folder, fleet, monkeypatch):
    monkeypatch.delenv("GRPC_ENABLE_FORK_SUPPORT", raising=False)
    address = fleet.start(folder).address
    play("daemons", kind, address, kind.connect(address))


@pytest.mark.skipif("ASC_TEST_MODEL" not in os.environ, reason="ASC_TEST_MODEL names no model")
def test_a_child_encodes(tmp_path):
    rows = [{"id": 0, "text": "Cats purr."}, {"id": 1, "text": "Interest rates rose."}]
    build(rows, tmp_path, encoder=os.environ["ASC_TEST_MODEL"])
    play("encoder", Client, tmp_path)
