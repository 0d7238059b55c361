"""Who is admitted: names, other sites' pages, tokens and certificates."""

import ssl

import pytest

from asc_client import AuthenticationError, Tls, TopologyError
from asc_server.settings import ServeError
from support.certificates import Certificate
from support.daemons import free_port
from support.gateways import Caller, started

SEARCH = {"query": "tax"}
ADD = {"documents": [{"id": "new", "text": "zebra"}]}


@pytest.mark.parametrize(
    "host",
    ["evil.test", "evil.test:80", "localhost.evil.test", "127.0.0.1.evil.test", "a@localhost"],
)
def test_a_rebound_name_is_refused(local, host):
    refusal = (403, "wrong_host", "Host")
    rebound = {"Host": host, "Origin": f"http://{host}"}
    assert local.post("search", SEARCH, rebound).failure == refusal
    assert local.get("/v1/schema", rebound).failure == local.get("/", rebound).failure == refusal
    assert local.get("/readyz", rebound).status == 200


@pytest.mark.parametrize("host", ["localhost", "LocalHost:9", "127.0.0.1:8080", "[::1]:8080"])
def test_its_own_page_is_admitted(local, host):
    headers = {"Host": host, "Origin": f"http://{host}", "Sec-Fetch-Site": "same-origin"}
    assert local.post("search", SEARCH, headers).status == 200


@pytest.mark.parametrize(
    ("header", "value"),
    [
        ("Origin", "https://evil.test"),
        ("Origin", "http://127.0.0.1:1"),
        ("Origin", "null"),
        ("Sec-Fetch-Site", "cross-site"),
        ("Sec-Fetch-Site", "same-site"),
    ],
)
def test_another_sites_page_is_refused(local, header, value):
    for method, path in [("POST", "search"), ("OPTIONS", "add"), ("GET", "schema")]:
        reply = local.request(method, f"/v1/{path}", None, {header: value})
        assert reply.failure == (403, "forbidden", header)
        assert not any(name.startswith("access-control") for name in reply.headers)


@pytest.mark.parametrize(
    "media_type",
    ["", "text/plain", "text/plain; application/json", "application/x-www-form-urlencoded"],
)
def test_only_json_is_read(local, media_type):
    reply = local.post("search", SEARCH, {"Content-Type": media_type})
    assert reply.failure == (415, "wrong_content_type", "Content-Type")


def test_a_charset_is_accepted_and_compression_is_not(local):
    assert local.post("search", SEARCH, {"Content-Type": "Application/JSON; charset=utf-8"}).json[
        "hits"
    ]
    assert local.post("search", SEARCH, {"Content-Encoding": "gzip"}).status == 415


def test_the_name_of_a_proxy(folder):
    with started(folder, hosts=["Search.test"]) as caller:
        assert caller.post("search", SEARCH, {"Host": "search.test:443"}).status == 200
        assert caller.post("search", SEARCH, {"Origin": "https://search.test"}).status == 200
        assert caller.post("search", SEARCH, {"Host": "other.test"}).status == 403
    with started(folder, hosts=["*"]) as caller:
        assert caller.post("search", SEARCH, {"Host": "other.test"}).status == 200
        assert caller.post("search", SEARCH, {"Origin": "https://other.test"}).status == 403


def test_tokens(copy, tokens):
    with started(copy, writable=True, **tokens) as nobody:
        reader, writer, wrong = (Caller(nobody.url, t) for t in ("reader", "writer", "wrong"))
        for caller in (nobody, wrong):
            for route in ("search", "batch", "get", "scan", "add", "delete", "update"):
                assert caller.post(route, {}).failure == (401, "unauthenticated", "Authorization")
            assert caller.get("/v1/schema").headers["WWW-Authenticate"] == "Bearer"
            assert caller.get("/v1/topology").status == 401
        assert [nobody.get(path).status for path in ("/", "/livez", "/readyz")] == [200] * 3
        for route in ("add", "delete", "update"):
            assert reader.post(route, ADD).failure == (403, "forbidden", "Authorization")
        assert reader.ids("zebra") == []
        assert writer.ok("add", **ADD)["added"] == 1
        assert reader.ids("zebra") == writer.ids("zebra") == ["new"]


def test_anyone_may_read_and_only_a_token_may_write(copy, tokens):
    with started(copy, writable=True, write_token_file=tokens["write_token_file"]) as nobody:
        assert nobody.post("add", ADD).failure == (401, "unauthenticated", "Authorization")
        assert nobody.ids("zebra") == []


def test_certificates(copy, tmp_path):
    authority = Certificate(is_ca=True)
    own, reader, writer = (
        Certificate(name, issuer=authority).write(tmp_path / name)
        for name in ("127.0.0.1", "reader.test", "writer.test")
    )
    stranger = Certificate("writer.test", issuer=Certificate(is_ca=True)).write(tmp_path / "other")
    settings = {"tls_cert": own.cert, "tls_key": own.key, "tls_client_ca": own.ca}
    with started(copy, writable=True, write_cert_names=("writer.test",), **settings) as plain:

        def caller(files):
            (context := ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)).load_verify_locations(own.ca)
            if files:
                context.load_cert_chain(files.cert, files.key)
            return Caller(plain.url, tls=context)

        assert plain.url.startswith("https://")
        for refused in (caller(None), caller(stranger)):
            with pytest.raises(OSError):
                refused.post("search", SEARCH)
        assert caller(reader).post("add", ADD).failure[:2] == (403, "forbidden")
        assert caller(writer).ok("add", **ADD)["added"] == 1
        assert caller(reader).ids("zebra") == ["new"]


def test_settings_that_stop_the_start(folder, tokens, tmp_path):
    down = [f"127.0.0.1:{free_port()}"]
    (tmp_path / "empty").touch()
    for target, options, kind, message in [
        (folder, {"host": "0.0.0.0"}, ServeError, "beyond loopback"),
        (folder, {"writable": True, "token_file": tokens["token_file"]}, ServeError, "of its own"),
        (down, {"upstream": {"write_token": "secret"}}, ServeError, "would lend"),
        (down, {"upstream": {"tls": Tls(ca=tmp_path / "empty")}}, AuthenticationError, "PEM"),
        (["127.0.0.1:http"], {}, TopologyError, "host:port"),
    ]:
        with pytest.raises(kind, match=message), started(target, **options):
            pass
