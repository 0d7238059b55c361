"""The process that holds one ASC index for `clauses.py`, under any release's interpreter.

Building and plain queries use only what release 0.1.0 already had.
"""

import sys
from collections.abc import Callable
from importlib.metadata import version
from typing import Any

import asc_client
import asc_core
from calls import serve
from timing import time_each


class Service:
    client: asc_client.Client

    def describe(self) -> str:
        return f"ASC {version('asc-search')} in {asc_client.__path__[0]}"

    def build(self, corpus: str, folder: str, options: dict[str, Any]) -> None:
        asc_core.build(corpus, folder, store_fields=False, progress=False, **options)

    def open(self, folder: str) -> None:
        self.client = asc_client.Client.open(folder)

    def answer(self, form: str, texts: list[str], k: int) -> list[list[str]]:
        return [list(self._bind(form, text, k)()) for text in texts]

    def time(self, form: str, texts: list[str], k: int) -> list[int]:
        return time_each([self._bind(form, text, k) for text in texts])

    def _bind(self, form: str, text: str, k: int) -> Callable[[], list[str]]:
        """The call makes its `Query` from raw strings, since a user pays for that too."""
        search, query = self.client.search, asc_client.Query
        rest, _, last = text.rpartition(" ")
        return {
            "any": lambda: search(text, k=k).ids,
            "all": lambda: search(query(text, min_match="all"), k=k).ids,
            "phrase": lambda: search(query(text, must=[text]), k=k).ids,
            "exclude": lambda: search(query(rest, must_not=[last]), k=k).ids,
        }[form]


if __name__ == "__main__":
    serve(Service(), int(sys.argv[1]))
