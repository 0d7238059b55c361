import json
import subprocess
from pathlib import Path

import grpc
import pytest
from grpc_health.v1.health_pb2 import HealthCheckRequest
from grpc_health.v1.health_pb2_grpc import HealthStub
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

from asc_client import AuthenticationError, Client, ShardUnavailableError, Tls
from asc_client.remote.dialler import Dialler, Endpoint, Name
from asc_protos.v1 import search_pb2 as pb
from asc_protos.v1.search_pb2_grpc import SearchServiceStub
from asc_server import running
from asc_server.security import Security
from asc_server.settings import ServeError, Settings
from support.certificates import issue
from support.commands import run
from support.daemons import PATIENCE, program

QUERY = {"w1": 1}


@pytest.fixture(scope="module")
def ours(tmp_path_factory):
    return issue(tmp_path_factory.mktemp("ours"), "127.0.0.1", "asc.test")


@pytest.fixture(scope="module")
def theirs(tmp_path_factory):
    return issue(tmp_path_factory.mktemp("theirs"), "127.0.0.1")


@pytest.fixture
def tls(ours):
    return {"tls_cert": ours.cert, "tls_key": ours.key}


@pytest.fixture
def token_file(tmp_path):
    (tmp_path / "token").write_bytes(b"\xef\xbb\xbf#note\r\nnew-token\r\n\r\nold-token\r\n")
    return str(tmp_path / "token")


def search(address, **options):
    with Client.connect(address, **options) as client:
        assert client.search_batch([QUERY] * 2)[1].ids == client.search(QUERY).ids
        return len(client.search(QUERY))


def test_tls_checks_the_authority_and_the_name(fleet, one_shard, tls, ours, theirs, dns):
    node = fleet.start(one_shard, host="127.0.0.2", **tls)
    dns["asc.test"] = dns["other.test"] = ["127.0.0.2"]
    assert search(f"asc.test:{node.port}", tls=Tls(ca=ours.ca)) == 10
    assert search(node.address, tls=Tls(ca=ours.ca, server_name="asc.test")) == 10
    for host, given in [
        ("asc.test", None),
        ("asc.test", True),
        ("asc.test", Tls(ca=theirs.ca)),
        ("other.test", Tls(ca=ours.ca)),
        ("127.0.0.2", Tls(ca=ours.ca)),
    ]:
        with pytest.raises(ShardUnavailableError):
            search(f"{host}:{node.port}", tls=given)


def test_mutual_tls(fleet, one_shard, tls, ours, theirs):
    address = fleet.start(one_shard, tls_client_ca=ours.ca, **tls).address
    assert search(address, tls=Tls(ca=ours.ca, cert=ours.cert, key=ours.key)) == 10
    for given in (Tls(ca=ours.ca), Tls(ca=ours.ca, cert=theirs.cert, key=theirs.key)):
        with pytest.raises(ShardUnavailableError):
            search(address, tls=given)
    options = ["--tls-ca", ours.ca, "--tls-cert", ours.cert, "--tls-key", ours.key]
    assert "rank" in run("search", address, json.dumps(QUERY), *options)


def test_a_token_guards_all_but_health(fleet, one_shard, token_file):
    address = fleet.start(one_shard, token_file=token_file).address
    assert search(address, token="new-token") == search(address, token="old-token\n") == 10
    assert "rank" in run("search", address, json.dumps(QUERY), "--token-file", token_file)
    for wrong in (None, "new", "new-token2", "NEW-TOKEN", "#note"):
        with pytest.raises(AuthenticationError, match="missing or wrong"):
            search(address, token=wrong)
    with grpc.insecure_channel(address) as channel:
        stub = SearchServiceStub(channel)
        for metadata in (
            (),
            [("authorization", "Digest new-token")],
            [("authorization", "Bearer ")],
        ):
            for call in (stub.Search, stub.SearchBatch):
                request = pb.SearchRequest() if call is stub.Search else pb.SearchBatchRequest()
                assert call.future(request, PATIENCE, metadata).code().name == "UNAUTHENTICATED"
        with pytest.raises(grpc.RpcError, match="UNAUTHENTICATED"):
            ProtoReflectionDescriptorDatabase(channel).get_services()
        assert HealthStub(channel).Check(HealthCheckRequest()).status


def test_a_token_from_the_environment(fleet, one_shard, monkeypatch):
    monkeypatch.setenv("ASC_TOKEN", "from-env")
    address = fleet.start(one_shard).address
    assert "rank" in run("search", address, json.dumps(QUERY))
    with pytest.raises(AuthenticationError):
        search(address)
    monkeypatch.setenv("ASC_TOKEN", " ")
    with pytest.raises(ServeError, match="ASC_TOKEN holds no token"):
        fleet.start(one_shard)


@pytest.mark.parametrize("ip", ["0.0.0.0", "::", "192.0.2.1"])
def test_beyond_loopback_takes_tls_and_authentication_or_consent(ip, tls, ours, token_file):
    """It binds none of these addresses."""
    for lacking in ({}, tls, {"token_file": token_file}):
        with pytest.raises(ServeError, match=r"beyond loopback.*--insecure"):
            Security(Settings(host=ip, **lacking), ip)
    for enough in (tls | {"token_file": token_file}, tls | {"tls_client_ca": ours.ca}):
        assert Security(Settings(host=ip, **enough), ip).credentials
    assert Security(Settings(host=ip, insecure=True), ip).admits(())


def test_the_command_refuses_before_it_binds(one_shard, monkeypatch):
    monkeypatch.setattr(running, "check_free", lambda *_: pytest.fail("it would bind"))
    monkeypatch.setattr("asc_server.logs.start_logging", lambda _: None)
    assert "--insecure" in run("serve", one_shard, "--shard", 0, "--host", "0.0.0.0", status=1)


def test_no_token_leaves_in_clear(monkeypatch):
    """It opens no socket."""
    monkeypatch.setattr(grpc.aio, "insecure_channel", lambda target, _: target)
    for host in ("192.0.2.1", "localhost"):  # a name is judged by its address
        with pytest.raises(AuthenticationError, match="not sent in clear") as caught:
            Dialler(None, "secret").dial(Endpoint(Name(host, 1), "192.0.2.1"))
        assert "secret" not in str(caught.value)
    assert Dialler(None, "secret").dial(Endpoint(Name("localhost", 1), "::1"))() == "[::1]:1"
    with pytest.raises(AuthenticationError, match="one line") as caught:
        Dialler(None, "secret\nsecret")
    assert "secret" not in str(caught.value)


def test_a_secret_in_place_of_its_path_is_not_echoed(ours, theirs):
    key = Path(ours.key).read_text()
    for given in (key, key.encode()):
        with pytest.raises(AuthenticationError, match="the file of the TLS key") as caught:
            Dialler(Tls(cert=ours.cert, key=given), None)
        assert "BEGIN" not in str(caught.value)
    with pytest.raises(ServeError) as caught:
        Security(Settings(token_file="secret"), "127.0.0.1")
    assert "secret" not in str(caught.value)
    with pytest.raises(AuthenticationError, match="not an unencrypted pair"):
        Dialler(Tls(cert=ours.cert, key=theirs.key), None)


def test_a_partial_client_still_reports_a_wrong_token(fleet, index, token_file):
    open_, guarded = fleet.start(index, 0), fleet.start(index, 1, token_file=token_file)
    with pytest.raises(AuthenticationError):
        Client.connect([open_.address, guarded.address], allow_partial=True)


def test_a_mistake_in_the_files_is_named(ours, theirs, token_file):
    for settings, cause in [
        ({"tls_cert": ours.cert}, "both --tls-cert and --tls-key"),
        ({"tls_client_ca": ours.ca}, "both --tls-cert and --tls-key"),
        ({"tls_cert": ours.cert, "tls_key": theirs.key}, "not a PEM certificate and its"),
        ({"tls_cert": ours.cert, "tls_key": ours.key, "tls_client_ca": token_file}, "no PEM"),
        ({"token_file": token_file + "x"}, "cannot read"),
    ]:
        with pytest.raises(ServeError, match=cause):
            Security(Settings(**settings), "127.0.0.1")


def test_grpcurl_searches_through_reflection(fleet, one_shard, tls, ours, token_file):
    grpcurl = program("grpcurl", "grpcurl")
    address = fleet.start(one_shard, token_file=token_file, **tls).address
    request = '{"query": {"vector": {"terms": ["w1"], "weights": [1]}, "k": 3}}'
    command = [grpcurl, "-cacert", ours.ca, "-H", "authorization: Bearer new-token", "-d", request]
    output = subprocess.check_output([*command, address, "asc.v1.SearchService/Search"])
    assert json.loads(output)["ids"] == Client.open(one_shard).search(QUERY, 3).ids
