"""Large, slow and broken requests, and more of them than the gateway takes."""

import json
import socket
from contextlib import ExitStack, suppress
from http.client import IncompleteRead
from select import select

import pytest

from asc_core import build
from asc_gateway import capacity, limits
from asc_server.daemon import daemon
from support.daemons import PATIENCE, eventually, free_port
from support.gateways import reply_on, require_extra, response_on, started
from support.scraping import metrics

SEARCH = json.dumps({"query": "tax"}).encode()
LONG_DOCUMENTS = 300


@pytest.fixture(scope="module")
def long_folder(tmp_path_factory):
    """Its scan is several times what sockets buffer, so it waits for its reader."""
    require_extra()
    documents = ({"id": n, "text": "tax" + " " * 60_000} for n in range(LONG_DOCUMENTS))
    build(documents, folder := tmp_path_factory.mktemp("long"))
    return folder


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(limits, "PATIENCE_SECONDS", 0.3)


def begin_scan(caller, stack):
    connection = stack.enter_context(caller.socket())
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 17)
    connection.sendall(caller.head("scan", 2) + b"{}")
    response = stack.enter_context(response_on(connection))
    assert response.status == 200
    return response


def test_a_body_that_is_too_large(local, monkeypatch):
    with local.socket() as connection:
        connection.sendall(local.head("search", limits.MAX_BODY_BYTES + 1))
        assert reply_on(connection).failure == (413, "too_large", "$")
    monkeypatch.setattr(limits, "MAX_BODY_BYTES", 1000)
    for size in (1000, 500_000):  # with no length given, and in one chunk or in many
        assert local.post("search", iter([SEARCH, b" " * size])).failure == (413, "too_large", "$")
    assert local.post("search", iter([SEARCH, b" " * 900])).json["hits"]


def test_a_head_that_is_too_large_or_is_not_http(local):
    assert local.get("/livez", {"Cookie": "a" * 60_000}).status == 200
    for sent, status in [
        (b"GET / HTTP/1.1\r\nCookie: ".ljust(1 << 16, b"a"), 431),
        (b"\0\0\r\n", 400),
    ]:
        with local.socket() as connection:
            connection.sendall(sent)
            assert reply_on(connection).failure[0] == status


def test_one_connection_takes_many_requests_even_pipelined(local):
    good, bad = local.head("search", len(SEARCH)) + SEARCH, local.head("search", 2, "a/b") + b"{}"
    with local.socket() as connection, connection.makefile("rb") as stream:
        connection.sendall((good + bad) * 3 + b"GET /livez HTTP/1.0\r\n\r\n")
        statuses = [part[:3] for part in stream.read().split(b"HTTP/1.1 ")[1:]]
    assert statuses == [b"200", b"415"] * 3 + [b"200"]


def test_an_offer_of_http2_is_declined_and_the_body_is_read(local):
    offer = b"Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AA\r\n\r\n"
    with local.socket() as connection:
        for _ in range(2):
            connection.sendall(local.head("search", len(SEARCH))[:-2] + offer + SEARCH)
            assert reply_on(connection).json["hits"]
        connection.sendall(b"CONNECT localhost:1 HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert reply_on(connection).failure == (400, "invalid_request", None)


def test_slow_callers_are_dropped_and_hold_no_place_in_the_queue(folder, impatient):
    with started(folder, queue=1) as caller, ExitStack() as stack:
        silent, in_head, in_body, refused = (stack.enter_context(caller.socket()) for _ in range(4))
        in_head.sendall(b"POST /v1/search HTTP/1.1\r\nHo")
        in_body.sendall(caller.head("search", 100) + b"{")
        refused.sendall(caller.head("search", 100, "text/plain") + b"{")
        assert caller.ids("tax")
        assert reply_on(in_body).failure == (408, "too_slow", "$")
        assert reply_on(refused).status == 415
        for connection in (silent, in_head, in_body, refused):
            with suppress(ConnectionResetError):
                assert connection.recv(1) == b""


def test_bodies_on_their_way_share_one_allowance(local, monkeypatch):
    monkeypatch.setattr(capacity, "MAX_HELD_BYTES", 1_000_000)
    large = SEARCH.ljust(900_000)
    with local.socket() as one, local.socket() as other:
        for unfinished in (one, other):
            unfinished.sendall(local.head("search", 10**6) + large)
        refused, _, _ = select([one, other], [], [], PATIENCE)
        assert reply_on(refused[0]).failure == (429, "overloaded", None)
        assert local.ids("tax")
    eventually(lambda: local.post("search", large).status == 200)


def test_too_many_connections(folder, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CONNECTIONS", 1)
    with started(folder) as caller, caller.socket() as first:
        first.sendall(caller.head("search", len(SEARCH)) + SEARCH)
        assert reply_on(first).status == 200
        with caller.socket() as second:
            assert reply_on(second).failure == (429, "overloaded", None)


def test_scans_wait_for_their_readers_and_leave_room_for_searches(long_folder):
    port = free_port()
    with started(long_folder, queue=2, metrics_port=port) as caller:
        with ExitStack() as stack:
            begin_scan(caller, stack)
            refusal = caller.post("scan", {})
            assert refusal.failure == (429, "overloaded", None) and refusal.headers["Retry-After"]
            assert caller.ids("tax")
            eventually(lambda: metrics(port)["asc_http_queue_depth"] == 1)
        eventually(lambda: metrics(port)["asc_http_queue_depth"] == 0)
        assert metrics(port)["asc_http_requests_total scan 499"] == 1
        assert caller.post("scan", {}).lines[-1]["end"]["documents"] == LONG_DOCUMENTS


def test_a_reader_that_stalls_loses_its_place(long_folder, impatient):
    with started(long_folder, queue=1) as caller, ExitStack() as stack:
        response = begin_scan(caller, stack)
        eventually(lambda: caller.post("search", SEARCH).status == 200)
        with pytest.raises((IncompleteRead, ConnectionResetError)):
            response.read()


def test_a_scan_that_loses_its_shard_says_so_and_is_left_unfinished(long_folder):
    with ExitStack() as stack:
        address = (serving := stack.enter_context(ExitStack())).enter_context(
            daemon(long_folder, 0)
        )
        response = begin_scan(stack.enter_context(started([address])), stack)
        serving.close()
        with pytest.raises(IncompleteRead) as cut:
            response.read()
    *documents, last = map(json.loads, cut.value.partial.splitlines())
    assert 0 < len(documents) < LONG_DOCUMENTS and last["error"]["code"] == "unavailable"
