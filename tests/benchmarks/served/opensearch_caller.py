"""Calls OpenSearch with `http.client` and msgspec, which cost less than its official client."""

from binascii import a2b_base64
from http.client import HTTPConnection
from typing import Any

import msgspec

from served.load import Condition, Hit, Load, Target

INDEX = "documents"
TIMEOUT = 30  # seconds, as ASC's default
_HEADERS = {"Content-Type": "application/json"}


class Caller:
    """One client. HTTP/1.1 has one call at a time on a connection, so its threads share a pool."""

    def __init__(self, target: Target, load: Load, condition: Condition | None) -> None:
        self.address, self.has_text = target.address, load.text
        self.idle: list[HTTPConnection] = []
        self.options = {
            "size": load.k,
            "track_total_hits": False,
            "stored_fields": "_none_",  # or it would decompress a block to find each `_id`
            "docvalue_fields": ["id", "text"] if load.text else ["id"],
        }

    def requests(self, queries: list[str]) -> list[str]:
        return queries

    def call(self, query: str) -> list[list[Hit]]:
        body = self.options | {"query": {"match": {"body": query}}}
        hits = self._search(body)["hits"]["hits"]
        return [list(map(self._read, hits))]

    def _read(self, hit: dict[str, Any]) -> Hit:
        fields = hit["fields"]
        # OpenSearch leaves out Base64's padding, and Python ignores any that is not needed.
        text = a2b_base64(fields["text"][0] + "==").decode() if self.has_text else None
        return fields["id"][0], hit["_score"], text

    def _search(self, body: dict[str, Any]) -> Any:
        try:
            connection = self.idle.pop()
        except IndexError:
            connection = HTTPConnection(self.address, timeout=TIMEOUT)
        answer = request(connection, "POST", f"/{INDEX}/_search", msgspec.json.encode(body))
        self.idle.append(connection)
        return answer


def request(connection: HTTPConnection, method: str, path: str, body: bytes | None = None) -> Any:
    connection.request(method, path, body, _HEADERS)
    response = connection.getresponse()
    content = response.read()
    if response.status != 200:
        raise RuntimeError(f"OpenSearch answered {path} with {response.status}: {content[:500]!r}")
    return msgspec.json.decode(content)
