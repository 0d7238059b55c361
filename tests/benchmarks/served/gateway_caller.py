"""Calls ASC's gateway."""

from served.http_caller import HttpCaller
from served.load import Condition, Hit, Load, Target


class Caller(HttpCaller):
    def __init__(self, target: Target, load: Load, condition: Condition | None) -> None:
        super().__init__(target.address)
        self.options = {"k": load.k, "fields": ["text"] if load.text else []}

    def call(self, query: str) -> list[list[Hit]]:
        hits = self.post("/v1/search", self.options | {"query": query})["hits"]
        return [[(hit["id"], hit["score"], hit.get("text")) for hit in hits]]
