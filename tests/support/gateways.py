"""Real gateways on loopback sockets, and a plain HTTP client for them."""

import json
import socket
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPResponse, HTTPSConnection
from random import Random
from typing import NamedTuple
from urllib.parse import urlsplit

import pytest

import asc_gateway
from asc_server.settings import Settings
from support.daemons import PATIENCE

WORDS = "rate hedge swap risk tax bond yield credit margin loan cash debt".split()
NDJSON = {"Content-Type": "application/x-ndjson"}


def require_extra():
    if not asc_gateway.is_installed():
        pytest.skip("needs the http extra", allow_module_level=True)


def filings(count=120):
    random = Random(0)
    return [
        {
            "id": f"d{number:03}",
            "title": random.choice(WORDS).title(),
            "text": " ".join(random.choices(WORDS, k=random.randrange(3, 12))),
            "metadata": {"year": 2020 + number % 4, "firm": random.choice(["Acme", "Globex"])},
        }
        for number in range(count)
    ]


class Reply(NamedTuple):
    status: int
    headers: object
    content: bytes

    @property
    def json(self):
        return json.loads(self.content)

    @property
    def lines(self):
        return list(map(json.loads, self.content.splitlines()))

    @property
    def failure(self):
        """The status, the code and where the fault is."""
        error = self.json["error"]
        assert error.keys() == {"code", "message", "where"} and error["message"]
        return self.status, error["code"], error["where"]


class Caller:
    def __init__(self, url, token=None, tls=None):
        self.url, self.address, self._tls = url, urlsplit(url).netloc, tls
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}

    def connection(self):
        if self._tls:
            return HTTPSConnection(self.address, timeout=PATIENCE, context=self._tls)
        return HTTPConnection(self.address, timeout=PATIENCE)

    def request(self, method, path, content=None, headers=None):
        with closing(self.connection()) as connection:
            connection.request(method, path, content, self._headers | (headers or {}))
            return _reply(connection.getresponse())

    def get(self, path, headers=None):
        return self.request("GET", path, None, headers)

    def post(self, route, body, headers=None):
        """`body` is sent as JSON, unless it is bytes or an iterator of them."""
        content = json.dumps(body) if isinstance(body, dict | list) else body
        headers = {"Content-Type": "application/json"} | (headers or {})
        return self.request("POST", f"/v1/{route}", content, headers)

    def ok(self, route, **body):
        reply = self.post(route, body)
        assert reply.status == 200, reply.content
        return reply.json

    def ids(self, query, **options):
        return [hit["id"] for hit in self.ok("search", query=query, **options)["hits"]]

    def socket(self):
        host, _, port = self.address.rpartition(":")
        return socket.create_connection((host, int(port)), PATIENCE)

    def head(self, route, length, media_type="application/json"):
        """The start of a POST, for a test that writes to a socket itself."""
        return (
            f"POST /v1/{route} HTTP/1.1\r\nHost: {self.address}\r\n"
            f"Content-Type: {media_type}\r\nContent-Length: {length}\r\n\r\n"
        ).encode()


def response_on(connection):
    (response := HTTPResponse(connection)).begin()
    return response


def reply_on(connection):
    return _reply(response_on(connection))


def _reply(response):
    return Reply(response.status, response.headers, response.read())


@contextmanager
def started(target, hosts=(), upstream=None, **settings):
    """A gateway in this process, on a folder or a list of addresses. It yields a `Caller`."""
    require_extra()
    from asc_gateway.gateway import gateway
    from asc_gateway.upstream import Upstream

    is_remote = isinstance(target, list)
    named = Upstream(",".join(target) if is_remote else str(target), is_remote, **upstream or {})
    with gateway(named, Settings(**settings), hosts) as url:
        yield Caller(url)
