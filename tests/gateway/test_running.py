"""Starting, probes, metrics, logs and stopping, in this process and as commands."""

import json
import os
import pty
import re
import signal
import ssl
import subprocess
from contextlib import ExitStack, contextmanager

import pytest

import asc_gateway
from asc_cli.gateway import beside_daemons
from asc_core import build
from asc_server.daemon import daemon
from asc_server.settings import Settings
from support.certificates import Certificate, issue
from support.commands import run
from support.daemons import ASC, PATIENCE, asc, asc_serve, eventually, free_port, running
from support.gateways import Caller, reply_on, require_extra, started
from support.scraping import metrics

SEARCH = {"query": "tax"}


@contextmanager
def asc_writer(folder):
    with running(*ASC, "writer", folder, "--port", 0, stdout=subprocess.PIPE, text=True) as process:
        yield process.stdout.readline().strip()


@contextmanager
def asc_gateway_on(*arguments):
    require_extra()
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with running(*ASC, "gateway", *arguments, "--port", 0, **pipes) as process:
        url = process.stdout.readline().strip()
        assert url, process.stderr.read()
        yield process, url


def test_it_outlives_its_daemons(tmp_path, monkeypatch):
    require_extra()
    monkeypatch.setattr("asc_gateway.backend.RECONNECT_AFTER_SECONDS", 0.5)
    for name in ("first", "second"):
        build([{"id": name, "text": "tax"}], tmp_path / name)
    port, health, scraped = free_port(), free_port(), free_port()
    with started([f"127.0.0.1:{port}"], health_port=health, metrics_port=scraped) as caller:
        probes = Caller(f"http://127.0.0.1:{health}")
        assert probes.post("search", SEARCH).status == 404
        for name in ("first", "first", "second"):  # the last is another index altogether
            assert caller.post("search", SEARCH).failure == (503, "unavailable", None)
            eventually(lambda: probes.get("/readyz").status == 503)
            assert probes.get("/livez").status == 200 and not metrics(scraped)["asc_http_ready"]
            with daemon(tmp_path / name, 0, Settings(port=port)):
                eventually(lambda: probes.get("/readyz").status == 200)
                assert caller.ids("tax") == [name] and metrics(scraped)["asc_http_ready"]
        counts = metrics(scraped)
        assert counts["asc_http_requests_total search 200"] == 3
        assert counts["asc_http_request_seconds_count search"] == 3
        assert counts["asc_http_requests_total search 503"] == 3


def test_the_command_drains_and_logs_no_secret(tmp_path, tokens):
    build([{"id": "only", "text": "tax"}], folder := tmp_path / "index")
    files, health = issue(tmp_path / "tls", "daemon.test"), free_port()
    (tmp_path / "inner").write_text("inner-secret")
    inner = Settings(tls_cert=files.cert, tls_key=files.key, token_file=str(tmp_path / "inner"))
    flags = ["--daemon-tls-ca", files.ca, "--daemon-tls-server-name", "daemon.test"]
    flags += ["--daemon-token-file", tmp_path / "inner", "--token-file", tokens["token_file"]]
    with ExitStack() as stack:
        address = stack.enter_context(daemon(folder, 0, inner))
        process, url = stack.enter_context(asc_gateway_on(address, *flags, "--health-port", health))
        caller = Caller(url, "reader")
        assert Caller(url, "inner-secret").post("search", SEARCH).status == 401
        for _ in range(3):
            assert caller.post("search", {"query": "a", "filter": {"private": 1}}).status == 400
        with caller.socket() as connection:
            body = json.dumps(SEARCH).encode()
            extra = b"Authorization: Bearer reader\r\nExpect: 100-continue\r\n\r\n"
            connection.sendall(caller.head("search", len(body))[:-2] + extra)
            assert connection.recv(100).startswith(b"HTTP/1.1 100")
            process.terminate()
            eventually(lambda: Caller(f"http://127.0.0.1:{health}").get("/readyz").status == 503)
            connection.sendall(body)
            assert reply_on(connection).json["hits"][0]["id"] == "only"
        assert process.wait(PATIENCE) == 0
        logged = process.stderr.read()
    lines = list(map(json.loads, logged.splitlines()))
    events = [line["event"] for line in lines if line["event"] != "requests failed"]
    assert events == ["loading", "connected", "listening", "draining", "stopped"]
    assert sum(line["count"] for line in lines if line.get("code") == "invalid_query") == 3
    assert not re.search("private|secret|reader", logged)


@pytest.mark.parametrize("is_mutual", [False, True])
def test_serve_starts_one_beside_daemons_with_tls_and_tokens(copy, tokens, tmp_path, is_mutual):
    require_extra()
    own = issue(tmp_path / "own", "*.asc.test", "127.0.0.1")
    flags = ["--http", 0, "--writable", "--tls-cert", own.cert, "--tls-key", own.key]
    flags += [
        "--token-file",
        tokens["token_file"],
        "--write-token-file",
        tokens["write_token_file"],
    ]
    (context := ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)).load_verify_locations(own.ca)
    if is_mutual:
        client = Certificate("client.test", issuer=Certificate(is_ca=True)).write(
            tmp_path / "client"
        )
        context.load_cert_chain(client.cert, client.key)
        flags += ["--tls-client-ca", client.ca]
        flags += ["--daemon-tls-cert", client.cert, "--daemon-tls-key", client.key]
    with asc_serve(copy, *flags) as (process, addresses):
        assert len(addresses) == 3 and not any("/" in address for address in addresses)
        url = process.stdout.readline().strip()
        nobody, reader, writer = (Caller(url, t, context) for t in (None, "reader", "writer"))
        added = {"documents": [{"id": "new", "text": "zebra"}]}
        assert [each.post("add", added).status for each in (nobody, reader, writer)] == [
            401,
            403,
            200,
        ]
        assert nobody.post("search", SEARCH).status == 401 and reader.ids("zebra") == ["new"]
    assert process.returncode == 0


@pytest.mark.parametrize("is_small", [True, False])
def test_serve_searches_a_small_index_in_the_gateway(is_small, copy, fleet, monkeypatch):
    require_extra()
    monkeypatch.setattr("asc_core.search.follower.POLL_SECONDS", PATIENCE)
    if not is_small:
        monkeypatch.setattr("asc_cli.gateway.MOST_BYTES_IN_PROCESS", 0)
    nodes, settings = [fleet.start(copy, shard) for shard in (0, 1)], Settings(writable=True)
    with asc_writer(copy) as address:
        addresses = [*(node.address for node in nodes), address]
        with beside_daemons(str(copy), addresses, settings, 0) as url:
            (caller := Caller(url)).ids("zebra")
            caller.ok("add", documents=[{"id": "new", "text": "zebra"}])
            assert caller.ids("zebra") == ["new"]
    assert any(node.searches for node in nodes) != is_small


def test_serve_lends_its_own_certificate_or_says_that_it_will_not_do(one_shard, tmp_path):
    require_extra()
    own, other = issue(tmp_path / "own", "asc.test"), issue(tmp_path / "other", "asc.test")
    flags = ["--http", 0, "--tls-cert", own.cert, "--tls-key", own.key, "--tls-client-ca"]
    with asc_serve(one_shard, *flags, own.ca) as (process, _):
        assert process.stdout.readline().startswith("https://")
    refused = asc("serve", one_shard, "--port", 0, *flags, other.ca)
    assert refused.returncode == 1 and "--daemon-tls-cert" in refused.stderr and not refused.stdout


def test_mistakes_are_explained(folder, tmp_path):
    require_extra()
    assert "every shard" in run("serve", folder, "--shard", 0, "--http", 0, status=2)
    assert "are for --http" in run("serve", folder, "--allow-host", "a.test", status=2)
    assert "are for daemons" in run("gateway", folder, "--daemon-tls", status=2)
    failed = subprocess.run(
        [*ASC, "gateway", tmp_path, "--port", "0"], capture_output=True, text=True
    )
    assert failed.returncode == 1 and not failed.stdout and "Traceback" not in failed.stderr


def test_without_the_extra(folder, monkeypatch):
    monkeypatch.setattr(asc_gateway, "LIBRARIES", ("a_library_that_is_not_installed",))
    for command in (["gateway", folder], ["serve", folder, "--http", 0]):
        assert run(*command, status=1) == f"Error: {asc_gateway.MISSING_EXTRA}\n"


def test_on_a_terminal_the_demo_keeps_its_page_up():
    require_extra()
    ours, theirs = pty.openpty()
    with (
        running(*ASC, "demo", "copy", stdin=theirs, stdout=theirs) as process,
        os.fdopen(ours) as screen,
    ):
        os.close(theirs)
        url = next(found[1] for line in screen if (found := re.search(r"page is at (\S+)", line)))
        assert Caller(url).ok("search", query="copytree", facets=["package"])["facets"]["package"]
        process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE) == 0
