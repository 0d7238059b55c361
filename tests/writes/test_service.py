"""The writer on a real socket: retries, the wire, credentials and the commands."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import grpc
import pytest

from asc_client import (
    AuthenticationError,
    Client,
    DeadlineExceededError,
    GenerationNotFoundError,
    InputError,
    OverloadedError,
    ReadOnlyError,
    Tls,
    TopologyError,
    WriterUnavailableError,
)
from asc_client.remote import catching_up, replicas
from asc_core import build
from asc_core.storage.transfer import pull, push
from asc_core.updating.shared_writer import SharedWriter
from asc_protos.v1 import write_pb2 as pb
from asc_protos.v1.search_pb2 import DescribeRequest
from asc_protos.v1.search_pb2_grpc import SearchServiceStub
from asc_protos.v1.write_pb2_grpc import WriteServiceStub
from asc_server import write_service
from asc_server.failures import CallError
from asc_server.security import Security
from asc_server.settings import ServeError, Settings
from asc_server.writer import writer
from support.certificates import Certificate
from support.commands import invoke, run
from support.daemons import PATIENCE, asc_serve, eventually, free_port, served
from support.writable import ids_in, rows, served_writable

MANY = rows(*map(str, range(1000)))  # several messages


@pytest.fixture
def folder(tmp_path):
    build(rows("a", "b"), tmp_path / "idx", shards=2)
    return tmp_path / "idx"


def writing(folder, **settings):
    return writer(folder, Settings(writable=True, **settings))


@pytest.mark.parametrize("documents", [rows("c"), MANY], ids=["one", "streamed"])
def test_a_write_whose_reply_is_lost_applies_once(documents, folder, monkeypatch):
    commit, replies = write_service.WriteService._commit, []

    async def losing_the_first(service, change):
        replies.append(await commit(service, change))
        if len(replies) == 1:
            raise CallError(grpc.StatusCode.UNAVAILABLE, "the connection broke")
        return replies[-1]

    monkeypatch.setattr(write_service.WriteService, "_commit", losing_the_first)
    with served_writable(folder) as addresses, Client.connect(addresses) as client:
        answer = client.add(iter(documents))
    assert (len(replies), answer.generation, answer.added) == (2, 2, len(documents))


def test_a_write_waits_for_the_writer_to_start(folder, monkeypatch):
    address = f"127.0.0.1:{(port := free_port())}"
    with served(folder) as addresses, Client.connect([*addresses, address]) as client:
        with monkeypatch.context() as hasty, pytest.raises(WriterUnavailableError, match=address):
            hasty.setattr("asc_client.remote.writing.MOST_RETRY_SECONDS", 0.05)
            client.add(rows("c"))
        with ThreadPoolExecutor() as thread:
            added = thread.submit(client.add, rows("c"))
            with writing(folder, port=port):
                assert added.result(PATIENCE).added == 1


def test_each_address_does_only_its_own_work(folder, tmp_path):
    build(rows("other"), tmp_path / "other", shards=2)
    with served_writable(folder) as (*daemons, address), writing(tmp_path / "other") as wrong:
        with Client.connect(daemons) as client, pytest.raises(ReadOnlyError, match="--writable"):
            client.delete("a")
        with Client.connect([wrong, *daemons]) as client, pytest.raises(TopologyError):
            client.delete("a")
        with Client.connect(address) as client:
            assert client.delete("a").deleted == 1
            with pytest.raises(TopologyError, match="only a writer's address"):
                client.search("word")


@pytest.fixture
def impatient(monkeypatch):
    """A client soon gives up on daemons that lag, but a busy machine never makes it drop one."""
    monkeypatch.setattr(catching_up, "PATIENCE_SECONDS", 0.1)
    monkeypatch.setattr(replicas, "PROBE_TIMEOUT", PATIENCE)
    monkeypatch.setattr(replicas, "GRACE_SECONDS", PATIENCE)


def test_a_client_that_awaits_a_commit_waits_for_daemons_that_just_dropped_out(
    folder, impatient, monkeypatch
):
    monkeypatch.setattr(catching_up, "PATIENCE_SECONDS", -1)
    with served(folder) as addresses, Client.connect(addresses) as client:
        monkeypatch.setattr(replicas.Replica, "mark_up", lambda _: None)
        for replica in client._connection.current().pool.daemons_up():
            replica.mark_down("DEADLINE_EXCEEDED", time.monotonic())
        with pytest.raises(DeadlineExceededError, match="generation 2"):
            client.search("word", min_generation=2, timeout=0.2)


def test_a_client_never_goes_back_behind_its_write(folder, impatient, monkeypatch):
    with served_writable(folder) as addresses, Client.connect(addresses) as client:
        with monkeypatch.context() as stuck:
            stuck.setattr("asc_core.search.follower.Follower.has_news", lambda _: False)
            assert client.delete("a").deleted == 1
            with pytest.raises(GenerationNotFoundError, match=r"shard \d at .* has 1"):
                client.search("word")
            assert len(client.search("word", generation=1)) == 2
        assert client.search("word").ids == ["b"]


@pytest.mark.parametrize("writes_again", [False, True])
def test_a_client_follows_a_restore(writes_again, folder, fleet, impatient, tmp_path, monkeypatch):
    if writes_again:
        monkeypatch.setattr(catching_up, "PATIENCE_SECONDS", PATIENCE)
    push(folder, backup := str(tmp_path / "backup"))
    daemons = [fleet.start(folder, n, poll=3600 if writes_again else 0).address for n in (0, 1)]
    with Client.connect([*daemons, f"127.0.0.1:{(port := free_port())}"]) as client:
        with writing(folder, port=port):
            for id_ in "ab":
                client.delete(id_)
        pull(backup, folder, overwrite=True)
        with writing(folder, port=port):
            if writes_again:
                client.add(rows("c"))
            else:
                eventually(lambda: client.topology.generation == 1)
            assert ids_in(client) == ["a", "b", "c"][: 2 + writes_again]


def test_the_writer_follows_a_folder_that_is_replaced(folder, tmp_path, monkeypatch):
    monkeypatch.setattr("asc_core.updating.committer.IDLE_SECONDS", 0.01)
    vectors = [{"id": "v", "vector": {"t": 1}}]
    build(vectors, tmp_path / "other")
    with writing(folder) as address, Client.connect(address) as client:
        folder.rename(tmp_path / "old")
        (tmp_path / "other").rename(folder)

        def is_taken():
            with suppress(InputError):
                return client.add(vectors).replaced

        eventually(is_taken)


def test_a_source_may_stall_again_and_again(folder, monkeypatch):
    monkeypatch.setattr(write_service, "MAX_STREAM_IDLE_SECONDS", 0.3)
    # To the client each stall lasts an hour, which is far longer than it retries.
    stalls = []
    monkeypatch.setattr(
        "asc_client.remote.writing.monotonic", lambda: time.monotonic() + 3600 * len(stalls)
    )

    def stalling():
        for number, document in enumerate(MANY):
            if number in (600, 900):
                stalls.append(number)
                time.sleep(0.5)
            yield document

    with writing(folder) as address, Client.connect(address) as client:
        assert client.add(stalling()).added == len(MANY)


def test_under_a_stream_daemons_hold_few_generations_and_an_idle_clients(
    folder, fleet, monkeypatch
):
    monkeypatch.setattr("asc_server.generations.POLLED_SECONDS", PATIENCE)
    monkeypatch.setattr("asc_server.generations.UNUSED_SECONDS", PATIENCE)
    # A probe, which a slow search also sends, would keep the busy client's generation too.
    monkeypatch.setattr(replicas.Replica, "probe", lambda *_: None)
    daemons = [fleet.start(folder, shard).address for shard in (0, 1)]
    with writing(folder) as address, Client.connect([*daemons, address]) as busy:
        with grpc.insecure_channel(daemons[0]) as channel:
            poll = DescribeRequest(generation_ids=[busy.topology.generation_id])
            SearchServiceStub(channel).Describe(poll)
        for number in range(20):
            busy.add(rows(str(number)))
            busy.search("word")
        held = [each.generation for each in busy.daemons[daemons[0]].generations]
    assert held == [1, *range(15, 22)]


def test_a_full_queue_holds_writes_back(folder, monkeypatch):
    monkeypatch.setattr(write_service, "MAX_WAITING_WRITES", 1)
    started, flowing, commit = threading.Event(), threading.Event(), SharedWriter.commit
    monkeypatch.setattr(
        SharedWriter, "commit", lambda *a: (started.set(), flowing.wait(PATIENCE), commit(*a))[2]
    )
    with (
        writing(folder) as address,
        Client.connect(address) as client,
        ThreadPoolExecutor() as pool,
    ):
        first = pool.submit(client.delete, "a")
        started.wait(PATIENCE)
        with pytest.raises(OverloadedError, match="Nothing was written"):
            monkeypatch.setattr("asc_client.remote.writing.MOST_RETRY_SECONDS", 0.05)
            client.delete("b")
        monkeypatch.setattr("asc_client.remote.writing.MOST_RETRY_SECONDS", PATIENCE)
        second = pool.submit(client.delete, "b")
        flowing.set()
        assert first.result().deleted == second.result().deleted == 1


def test_a_stream_is_read_no_faster_than_it_is_added(folder, monkeypatch):
    taken, ahead, add = [], [], write_service._add
    monkeypatch.setattr(
        write_service, "_add", lambda c, m: (ahead.append(len(taken) - len(c.ids)), add(c, m))
    )
    documents = (taken.append(n) or {"id": n, "text": "word"} for n in range(5000))
    with writing(folder) as address, Client.connect(address) as client:
        assert client.add(documents).added == 5000
    assert len(ahead) > 10 and max(ahead) <= 4 * 256


def test_the_wire_as_another_language_uses_it(folder):
    document = pb.NewDocument(json='{"id": "c", "text": "word"}')
    with writing(folder) as address, grpc.insecure_channel(address) as channel:
        stub = WriteServiceStub(channel)
        for messages, cause in (
            ([pb.WriteRequest(delete_ids=["a"], documents=[document])], "before a message with"),
            ([pb.WriteRequest(), pb.WriteRequest(delete_ids=["a"])], "first message may have"),
            ([pb.WriteRequest(delete_where={}, is_last=True)], "empty"),
            ([pb.WriteRequest(documents=[{"json": "{"}], is_last=True)], "record 1"),
            ([pb.WriteRequest(documents=[{"json": '"a.jsonl"'}], is_last=True)], "an object"),
            ([pb.WriteRequest.FromString(b"\xf8\x07\x01")], "does not know a field"),
        ):
            with pytest.raises(grpc.RpcError, match=cause) as error:
                list(stub.WriteStream(iter(messages)))
            assert error.value.code() == grpc.StatusCode.INVALID_ARGUMENT
        commit = stub.Write(pb.WriteRequest(documents=[document]))
    assert commit == pb.Commit(generation=2, documents=3, added=1)


@pytest.fixture
def tokens(tmp_path):
    for name in ("read", "write"):
        (tmp_path / name).write_text(f"to-{name}\n")
    return {"token_file": str(tmp_path / "read"), "write_token_file": str(tmp_path / "write")}


def test_only_a_token_for_writing_writes(folder, fleet, tokens):
    with writing(folder, **tokens) as address:
        addresses = [address, *(fleet.start(folder, shard, **tokens).address for shard in (0, 1))]
        for documents in (rows("c"), MANY):
            with Client.connect(addresses, token="to-read") as reader:
                with pytest.raises(AuthenticationError, match="not one for writing"):
                    reader.add(documents)
                assert ids_in(reader) == ["a", "b"]
        with Client.connect(address) as nobody, pytest.raises(AuthenticationError, match="missing"):
            nobody.delete("a")
        with Client.connect(addresses, token="to-read", write_token="to-write") as client:
            client.delete("a")
        with Client.connect(addresses, token="to-write") as client:
            assert client.add(rows("c")).added and ids_in(client) == ["b", "c"]


def test_only_a_named_certificate_writes(folder, tmp_path):
    ca = Certificate(is_ca=True)
    names = ("127.0.0.1", "ingest.test", "reader.test")
    server, ingest, reader = (Certificate(n, issuer=ca).write(tmp_path / n) for n in names)
    tls = {"tls_cert": server.cert, "tls_key": server.key, "tls_client_ca": server.ca}
    with writing(folder, write_cert_names=("ingest.test",), **tls) as address:
        with Client.connect(address, tls=Tls(**vars(reader))) as client:
            for documents in (rows("c"), MANY):
                with pytest.raises(AuthenticationError, match="certificate is not for writing"):
                    client.add(documents)
        with Client.connect(address, tls=Tls(**vars(ingest))) as client:
            assert client.delete("a").documents == 1


def test_settings_that_would_let_readers_write_are_refused(tokens):
    read = tokens["token_file"]
    for ip, settings, cause in (
        ("127.0.0.1", {"token_file": read}, "one of its own"),
        ("127.0.0.1", {"token_file": read, "insecure": True}, "one of its own"),
        ("127.0.0.1", {"token_file": read, "write_token_file": read}, "must not be among"),
        ("127.0.0.1", {"write_cert_names": ("a",)}, "needs --tls-client-ca"),
        ("192.0.2.1", {}, "TLS.*and a token .--write-token-file"),
    ):
        with pytest.raises(ServeError, match=cause):
            Security(Settings(writable=True, **settings), ip, only_writes=True)


def test_the_commands_take_addresses(folder, tmp_path, tokens):
    (more := tmp_path / "more.csv").write_text("id,text,year\nc,word,2020\nd,word,2021\n")
    read, write = (
        ("--token-file", tokens["token_file"]),
        ("--write-token-file", tokens["write_token_file"]),
    )
    with asc_serve(folder, "--writable", *read, *write) as (_, addresses):
        target = ",".join(addresses), *read
        assert "not one for writing" in run("add", *target, more, status=1)
        added = invoke("add", *target, more, "--delete", "a", *write).stderr
        assert "Added 2, replaced 0 and deleted 1" in added
        assert "Not in the index: 'z'" in invoke("delete", *target, "b", "z", *write).stderr
        assert "deleted 1" in invoke("delete", *target, "--filter", '{"year": 2020}', *write).stderr
        with Client.connect(addresses, token="to-read") as client:
            assert ids_in(client) == ["d"]
        assert "another process is writing" in run("add", folder, more, status=1)
    for _ in range(2):
        assert "deleted 1" in invoke("delete", folder, "d", "--idempotency-key", "k").stderr
    assert "asc writer" in run("serve", folder, "--writable", "--shard", 0, status=2)
