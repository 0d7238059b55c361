"""The process that holds one engine for `batches.py`. Each goes from raw strings to lists of ids.

Only the engine that is asked for is imported, since the two have different environments.
"""

import sys
from collections.abc import Callable
from pathlib import Path

from calls import serve
from timing import time_each

Batch = Callable[[list[str], int], list[list[str]]]


def open_asc(documents: dict[str, str], folder: Path, k1: float, b: float) -> Batch:
    from asc_client import Client
    from asc_core import build

    if not folder.exists():
        rows = ({"id": id_, "text": text} for id_, text in documents.items())
        build(rows, folder, k1=k1, b=b, store_fields=False, progress=False)
    client = Client.open(folder)
    return lambda texts, k: [result.ids for result in client.search_batch(texts, k)]


def open_bm25s(documents: dict[str, str], folder: Path, k1: float, b: float) -> Batch:
    import bm25s
    import numpy as np
    import Stemmer

    stemmer = Stemmer.Stemmer("english", 0)  # bm25s stems each word of a batch once anyway
    options = {"stopwords": "en", "stemmer": stemmer, "show_progress": False}
    index = bm25s.BM25(k1=k1, b=b, method="lucene", backend="numba")
    index.index(bm25s.tokenize(list(documents.values()), **options), show_progress=False)
    ids = np.array(list(documents), object)

    def search(texts: list[str], k: int) -> list[list[str]]:
        tokens = bm25s.tokenize(texts, **options)
        return ids[index.retrieve(tokens, k=k, show_progress=False, n_threads=1).documents].tolist()

    return search


class Service:
    answer: Batch

    def open(self, engine: str, *arguments: object) -> None:
        self.answer = {"asc": open_asc, "bm25s": open_bm25s}[engine](*arguments)

    def time(self, texts: list[str], k: int) -> int:
        return time_each([lambda: self.answer(texts, k)])[0]


if __name__ == "__main__":
    serve(Service(), int(sys.argv[1]))
