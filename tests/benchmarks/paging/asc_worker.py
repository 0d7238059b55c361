"""The process that calls ASC for `pages.py`, through one interface."""

import asyncio
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from asc_client import AsyncClient, Client, Result
from calls import serve
from paging.answers import Answer
from paging.cases import K
from paging.interfaces import BATCH, TASKS, Interface
from timing import time_each

Options = dict[str, Any]


class Service:
    def open(self, interface: Interface, address: str) -> None:
        self.style, self.loop = interface.style, asyncio.new_event_loop()
        kind = AsyncClient if self.style == "tasks" else Client
        self.client = (kind.open if interface.is_embedded else kind.connect)(address)

    def answer(self, options: Options, texts: list[str]) -> list[Answer]:
        return list(map(_answer, self.client.search_batch(texts, K, **options)))

    def time(self, options: Options, texts: list[str]) -> list[int]:
        return time_each(list(self._calls(options, texts)))

    def _calls(self, options: Options, texts: list[str]) -> Iterator[Callable[[], object]]:
        read = _read_snippets if options.get("highlight") else _read_ids
        search, search_batch = self.client.search, self.client.search_batch

        async def task(share: list[str]) -> None:
            for text in share:
                read(await search(text, K, **options))

        async def tasks() -> None:
            await asyncio.gather(*(task(texts[first::TASKS]) for first in range(TASKS)))

        if self.style == "tasks":
            yield lambda: self.loop.run_until_complete(tasks())
        elif self.style == "batches":
            for start in range(0, len(texts), BATCH):
                batch = texts[start : start + BATCH]
                yield lambda batch=batch: list(map(read, search_batch(batch, K, **options)))
        else:
            yield from (partial(lambda text: read(search(text, K, **options)), t) for t in texts)


def _read_ids(result: Result) -> object:
    """The count and the facets are made with the result, so they need no touching."""
    return result.ids


def _read_snippets(result: Result) -> list[tuple[str, list[tuple[int, int]]]]:
    return [(hit.snippet.text, hit.snippet.matches) for hit in result if hit.snippet]


def _answer(result: Result) -> Answer:
    facets = [{str(value): n for value, n in facet.items()} for facet in result.facets.values()]
    snippets = [(len(text), len(matches)) for text, matches in _read_snippets(result)]
    return Answer(result.ids, result.count, facets[0] if facets else None, snippets)


if __name__ == "__main__":
    serve(Service(), int(sys.argv[1]))
