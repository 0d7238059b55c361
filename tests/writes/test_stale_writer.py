"""A store has no lock, so its index can change under a writer that stays."""

from contextlib import suppress

import grpc
import pytest

from asc_client import Client
from asc_contract.errors import OvertakenError
from asc_core import CoreError, Writer, build
from asc_core.storage.transfer import push
from asc_core.updating import committer
from asc_core.updating.shared_writer import SharedWriter
from asc_protos.v1.write_pb2 import InspectRequest
from asc_protos.v1.write_pb2_grpc import WriteServiceStub
from asc_server.settings import Settings
from asc_server.writer import writer
from support.daemons import PATIENCE, eventually
from support.writable import rows


@pytest.fixture
def url(s3, tmp_path, monkeypatch):
    for name, value in s3.items():
        monkeypatch.setenv(name, value)
    build(rows("a"), tmp_path / "first")
    push(tmp_path / "first", url := f"s3://indexes/{tmp_path.name}")
    return url


def test_an_idle_writer_follows_a_rebuild_of_another_kind(url, tmp_path, monkeypatch):
    monkeypatch.setattr(committer, "IDLE_SECONDS", 0.01)
    build([{"id": "a", "vector": {"x": 1}}], tmp_path / "second")
    with writer(url, Settings(writable=True)) as address, Client.connect(address) as client:
        push(tmp_path / "second", url, overwrite=True)

        def is_taken():
            with suppress(CoreError):
                return client.add([{"id": "b", "vector": {"x": 2}}]).added

        assert eventually(is_taken) == 1


def test_a_writer_reports_the_generation_that_another_has_made(url, monkeypatch):
    """Or a client would take its own write for one that a restore has undone."""
    monkeypatch.setattr(committer, "IDLE_SECONDS", PATIENCE)
    with writer(url, Settings(writable=True)) as address, grpc.insecure_channel(address) as channel:
        with Writer(url) as other:
            other.add(rows("b"))
        assert WriteServiceStub(channel).Inspect(InspectRequest()).generation == 2


def test_a_write_is_sent_again_if_another_writer_keeps_overtaking_it(url, monkeypatch):
    commit, tries = SharedWriter.commit, []

    def overtaken_at_first(shared, changes):
        tries.append(changes)
        if len(tries) == 1:
            raise OvertakenError("it was changed by another writer")
        return commit(shared, changes)

    monkeypatch.setattr(SharedWriter, "commit", overtaken_at_first)
    monkeypatch.setattr(committer, "PATIENCE_SECONDS", -1)
    with writer(url, Settings(writable=True)) as address, Client.connect(address) as client:
        assert client.add(rows("b")).added == 1
    assert len(tries) == 2
