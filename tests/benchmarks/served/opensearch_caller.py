"""Calls OpenSearch."""

from binascii import a2b_base64
from typing import Any

from served.http_caller import HttpCaller
from served.load import Condition, Hit, Load, Target

INDEX = "documents"


class Caller(HttpCaller):
    def __init__(self, target: Target, load: Load, condition: Condition | None) -> None:
        super().__init__(target.address)
        self.has_text = load.text
        self.options = {
            "size": load.k,
            "track_total_hits": False,
            "stored_fields": "_none_",  # or it would decompress a block to find each `_id`
            "docvalue_fields": ["id", "text"] if load.text else ["id"],
        }

    def call(self, query: str) -> list[list[Hit]]:
        body = self.options | {"query": {"match": {"body": query}}}
        hits = self.post(f"/{INDEX}/_search", body)["hits"]["hits"]
        return [list(map(self._read, hits))]

    def _read(self, hit: dict[str, Any]) -> Hit:
        fields = hit["fields"]
        # OpenSearch leaves out Base64's padding, and Python ignores any that is not needed.
        text = a2b_base64(fields["text"][0] + "==").decode() if self.has_text else None
        return fields["id"][0], hit["_score"], text
