"""Messages that the fuzzer found the writer to answer wrongly."""

import grpc
import pytest

from asc_client import Client
from asc_core import build
from asc_protos.v1.write_pb2 import WriteRequest
from asc_protos.v1.write_pb2_grpc import WriteServiceStub
from asc_server.settings import Settings
from asc_server.writer import writer
from support.writable import rows


@pytest.fixture
def stub(tmp_path):
    build(rows("a", "b", year=2020), tmp_path)
    with (
        writer(tmp_path, Settings(writable=True)) as address,
        grpc.insecure_channel(address) as channel,
    ):
        yield WriteServiceStub(channel)


def test_a_long_refusal_keeps_its_status_in_any_script(stub):
    """gRPC sends each byte beyond ASCII as three."""
    with pytest.raises(grpc.RpcError) as refusal:
        stub.Write(WriteRequest(documents=[{"json": "{", "origin": "\U0001f600" * 3000}]))
    assert refusal.value.code() is grpc.StatusCode.INVALID_ARGUMENT


OF_2020 = {"field": "year", "operator": "OPERATOR_EQ", "value": {"integer": 2020}}


@pytest.mark.parametrize(
    "deletion", [{"delete_ids": ["a"]}, {"delete_where": {"comparisons": [OF_2020]}}]
)
def test_an_update_cannot_bring_back_what_its_own_write_deletes(deletion, stub, tmp_path):
    with pytest.raises(grpc.RpcError) as refusal:
        stub.Write(WriteRequest(update={"id": "a", "metadata": '{"n": 1}'}, **deletion))
    assert refusal.value.code() is grpc.StatusCode.INVALID_ARGUMENT
    with Client.open(tmp_path) as client:
        assert client.topology.generation == 1
