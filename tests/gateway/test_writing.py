"""Writes through the gateway, to a folder and to a writer."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from urllib.parse import quote

import pytest

from asc_client import Client
from asc_core import build
from asc_gateway import limits
from asc_server.settings import Settings
from asc_server.writer import writer
from support.commands import run
from support.daemons import eventually, free_port, served
from support.gateways import NDJSON, Caller, filings, started
from support.s3 import BUCKET
from support.scraping import metrics

ADD = {"documents": [{"id": "new", "text": "zebra"}]}


def lines_of(word, count):
    return [json.dumps({"id": f"{word}{n}", "text": word}).encode() + b"\n" for n in range(count)]


@pytest.fixture(scope="module", params=["folder", "writer"])
def target(request, tmp_path_factory):
    build(filings(), folder := tmp_path_factory.mktemp("written"), shards=2)
    if request.param == "folder":
        yield folder
    else:
        with served(folder) as addresses, writer(folder) as address:
            yield [*addresses, address]


@pytest.fixture(scope="module")
def metrics_port(target):
    return free_port()


@pytest.fixture(scope="module")
def caller(target, metrics_port):
    with started(
        target, writable=not isinstance(target, list), metrics_port=metrics_port
    ) as caller:
        yield caller


def generation(caller):
    return caller.get("/v1/topology").json["generation"]


def test_each_write_is_seen_at_once(caller):
    documents = [
        {"id": id_, "text": "okapi", "metadata": {"lot": 1, "a": 2}} for id_ in (7, "b", "c")
    ]
    added = caller.ok("add", documents=documents)
    assert added["added"] == 3 and caller.ids("okapi") == ["7", "b", "c"]
    assert added["generation"] == generation(caller)
    assert caller.ok("update", id=7, metadata={"lot": 2, "a": None})["updated"] == 1
    assert caller.ok("get", ids=[7])["documents"][0]["metadata"] == {"lot": 2}
    assert caller.ok("delete", ids=["b", "absent"])["unknown_ids"] == ["absent"]
    replacing = {"documents": [{"id": "e", "text": "okapi"}], "delete_where": {"lot": 1}}
    assert caller.ok("add", **replacing)["deleted"] == 1 and caller.ids("okapi") == ["7", "e"]
    assert caller.ok("delete", filter={"lot": 2})["deleted"] == 1 and caller.ids("okapi") == ["e"]


def test_callers_at_once(caller):
    def add_and_find(number):
        caller.ok("add", documents=[{"id": f"own{number}", "text": f"own{number}"}])
        return caller.ids(f"own{number}") == [f"own{number}"]

    with ThreadPoolExecutor(8) as threads:
        assert all(threads.map(add_and_find, range(24)))


def test_another_gateway_reads_the_write_with_min_generation(caller, target):
    with started(target) as other:
        least = caller.ok("add", documents=[{"id": "tapir", "text": "tapir"}])["generation"]
        assert other.ids("tapir", min_generation=least) == ["tapir"]
        assert other.get(f"/v1/schema?min_generation={least}").json["generation"] == least


def test_a_retry_with_a_key_is_applied_once(caller):
    body = {"documents": [{"id": "once", "text": "once"}]}
    first = caller.ok("add", **body, idempotency_key="clé")
    caller.ok("delete", ids=["once"])
    assert caller.post("add", body, {"Idempotency-Key": "clé".encode()}).json == first
    assert caller.ids("once") == []
    reused = caller.post("add", ADD | {"idempotency_key": "clé"})
    assert reused.failure == (409, "key_reused", "$.idempotency_key")
    both = caller.post("add", body | {"idempotency_key": "a"}, {"Idempotency-Key": "b"})
    assert both.failure == (400, "invalid_request", "Idempotency-Key")


def test_ndjson_is_streamed_past_the_limit_on_a_body(caller, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BODY_BYTES", 1000)
    content = b"\r\n".join(lines_of("ibex", 700)).strip()
    pieces = [content[start : start + 777] for start in range(0, len(content), 777)]
    parameters = "idempotency_key=7&delete_where=" + quote('{"id": "d000"}')
    first = caller.post(f"add?{parameters}", iter(pieces), NDJSON).json
    assert (first["added"], first["deleted"]) == (700, 1)
    assert caller.post(f"add?{parameters}", content, NDJSON).json == first
    too_long = caller.post("add", lines_of("a", 1)[0] + b" " * 1001, NDJSON)
    assert too_long.failure == (413, "too_large", "line 2")


@pytest.mark.parametrize(
    ("route", "body", "failure"),
    [
        (
            "add",
            {"documents": [*ADD["documents"], {"text": "a"}]},
            "invalid_write $.documents[1]",
        ),
        ("add", ADD | {"delete_where": {}}, "invalid_query $.delete_where"),
        ("add", ADD | {"idempotency_key": ""}, "invalid_write $.idempotency_key"),
        ("add", ADD | {"text_field": "body"}, "invalid_request $.text_field"),
        ("delete", {"filter": {}}, "invalid_query $.filter"),
        ("delete", {"ids": [""]}, "invalid_write $.ids"),
        ("update", {"id": "absent", "metadata": {}}, "document_not_found $.id"),
        ("update", {"id": "d001"}, "invalid_request $.metadata"),
        ("add", b"", "invalid_request line 1"),
        ("add", b"".join([*lines_of("kudu", 300), b"{"]), "invalid_request line 301"),
        ("add", b"".join([*lines_of("kudu", 300), b"{}"]), "invalid_write record 301"),
        ("add?id_field=a", lines_of("kudu", 1)[0], "invalid_request ?id_field"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_write_changes_nothing(caller, route, body, failure):
    before = generation(caller)
    reply = caller.post(route, body, NDJSON if isinstance(body, bytes) else None)
    assert " ".join(reply.failure[1:]) == failure
    assert generation(caller) == before


def test_an_upload_that_is_cut_short_changes_nothing(caller, metrics_port):
    content = b"".join(lines_of("eland", 600))
    with caller.socket() as connection:
        connection.sendall(caller.head("add", len(content) + 1, NDJSON["Content-Type"]) + content)
        eventually(lambda: metrics(metrics_port)["asc_http_queue_depth"] == 1)
    eventually(lambda: metrics(metrics_port)["asc_http_requests_total add 499"] == 1)
    assert caller.ok("add", documents=[{"id": "after", "text": "eland"}])["added"] == 1
    assert caller.ids("eland") == ["after"]


def test_a_body_cannot_name_a_file(caller, tmp_path):
    (path := tmp_path / "private.jsonl").write_text('{"id": "private", "text": "private"}')
    for documents, where in [(str(path), "$.documents"), ([str(path)], "$.documents[0]")]:
        assert caller.post("add", {"documents": documents}).failure[::2] == (400, where)
    assert caller.post("add", json.dumps(str(path)).encode(), NDJSON).failure[2] == "line 1"
    assert caller.ids("private") == []


def test_without_a_writer_or_the_flag_it_is_read_only(either):
    assert either.post("add", ADD).failure == (403, "read_only", None)


def test_it_never_lends_its_credentials_to_a_writer(copy, tokens, tmp_path):
    (own := tmp_path / "own").write_text("own")
    guarded = Settings(write_token_file=tokens["write_token_file"])
    with served(copy) as addresses, writer(copy, guarded) as address, Client.open(copy) as client:
        for upstream, settings, token, status in [
            ({"token": "writer"}, {}, None, 403),  # the SDK would send this token to the writer
            ({}, {"token_file": tokens["token_file"]}, "reader", 403),
            ({"write_token": "writer"}, {"write_token_file": str(own)}, None, 401),
            ({"write_token": "wrong"}, {"write_token_file": str(own)}, "own", 502),
            ({"write_token": "writer"}, {"write_token_file": str(own)}, "own", 200),
        ]:
            assert client.get(["new"]) == [None]
            with started([*addresses, address], upstream=upstream, **settings) as gateway:
                assert Caller(gateway.url, token).post("add", ADD).status == status


def test_a_writer_that_starts_late(copy):
    port = free_port()
    with ExitStack() as stack:
        addresses = [*stack.enter_context(served(copy)), f"127.0.0.1:{port}"]
        caller = stack.enter_context(started(addresses))
        assert caller.get("/readyz").status == 200
        assert caller.post("add", ADD | {"timeout": 0.1}).status in (503, 504)
        stack.enter_context(writer(copy, Settings(port=port)))
        assert caller.ok("add", **ADD)["added"] == 1 and caller.ids("zebra") == ["new"]


def test_a_gateway_on_the_writer_alone(copy):
    with writer(copy) as address, started([address]) as caller:
        assert caller.ok("add", **ADD)["added"] == 1 and caller.get("/readyz").status == 200
        assert caller.post("search", {"query": "zebra"}).failure == (503, "unavailable", None)


def test_a_gateway_on_a_store(folder, s3, monkeypatch):
    for name, value in s3.items():
        monkeypatch.setenv(name, value)
    run("push", folder, url := f"s3://{BUCKET}/gateway")
    with started(url, writable=True) as caller:
        assert caller.ok("add", **ADD)["added"] == 1 and caller.ids("zebra") == ["new"]
    with Client.open(url) as client:
        assert client.search("zebra").ids == ["new"]
