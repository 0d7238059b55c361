"""The HTTP client of both OpenSearch and ASC's gateway: `http.client` and msgspec.

They cost less than any engine's official client.
"""

from http.client import HTTPConnection
from typing import Any

import msgspec

TIMEOUT = 30  # seconds, as ASC's default
_HEADERS = {"Content-Type": "application/json"}


class HttpCaller:
    """One client. HTTP/1.1 has one call at a time on a connection, so its threads share a pool."""

    def __init__(self, address: str) -> None:
        self.address = address
        self.idle: list[HTTPConnection] = []

    def requests(self, queries: list[str]) -> list[str]:
        return queries

    def post(self, path: str, body: dict[str, Any]) -> Any:
        try:
            connection = self.idle.pop()
        except IndexError:
            connection = HTTPConnection(self.address, timeout=TIMEOUT)
        answer = request(connection, "POST", path, msgspec.json.encode(body))
        self.idle.append(connection)
        return answer


def request(connection: HTTPConnection, method: str, path: str, body: bytes | None = None) -> Any:
    connection.request(method, path, body, _HEADERS)
    response = connection.getresponse()
    content = response.read()
    if response.status != 200:
        raise RuntimeError(f"{path} was answered with {response.status}: {content[:500]!r}")
    return msgspec.json.decode(content)
