"""A PyTerrier indexer and retriever. Neither starts Java."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyterrier as pt

from asc_client import Client
from asc_client.connection import import_embedded
from asc_contract.answer import untied
from asc_contract.errors import AscError
from asc_contract.query import Query


class AscRetriever(pt.Transformer):  # type: ignore[misc]
    """Takes `query` or, from a learned sparse encoder, `query_toks`. A hybrid index takes both.

    `index` is a folder or a client, and the options are those of `Client.search_batch`. Each of
    `fields` becomes a column, as does the `snippet` under `highlight`.
    """

    def __init__(
        self, index: str | os.PathLike[str] | Client, num_results: int = 1000, **options: Any
    ) -> None:
        self.client = index if isinstance(index, Client) else Client.open(index)
        self.num_results, self.options = num_results, options

    def transform(self, topics: pd.DataFrame) -> pd.DataFrame:
        with pt.validate.any(topics) as valid:
            for column in ("query_toks", "query"):
                valid.query_frame(extra_columns=[column], mode=column)
        queries = topics[valid.mode]
        if {"query", "query_toks"} <= set(topics) and self.client.topology.kind == "hybrid":
            queries = list(map(Query, topics["query"], topics["query_toks"]))
        results = self.client.search_batch(queries, self.num_results, **self.options)
        counts = list(map(len, results))
        run = topics.iloc[np.repeat(np.arange(len(topics)), counts)].reset_index(drop=True)
        run["docno"] = pd.Series([id_ for result in results for id_ in result.ids], dtype=str)
        # Evaluators order a run by score alone, so ties are broken to preserve our order.
        run["score"] = np.array([score for r in results for score in untied(r.scores)], float)
        ranks = np.array([rank for count in counts for rank in range(count)], np.int64)
        run["rank"] = ranks + self.options.get("offset", 0)
        fields = self.options.get("fields", ())
        names = [fields] if isinstance(fields, str) else list(fields)
        for name in names + ["snippet"] * bool(self.options.get("highlight")):
            run[name] = [getattr(hit, name) for result in results for hit in result]
        return run

    def fuse_rank_cutoff(self, k: int) -> "AscRetriever":
        return AscRetriever(self.client, min(k, self.num_results), **self.options)

    def __repr__(self) -> str:
        return "ASC"


class AscIndexer(pt.Indexer):  # type: ignore[misc]
    """Takes `docno` with `text` or, from a learned sparse encoder, `toks`.

    The options are those of `asc_core.build`.
    """

    def __init__(self, path: str | os.PathLike[str], **options: Any) -> None:
        self.path, self.options = path, options

    def index(self, documents: Iterable[Mapping[str, Any]]) -> AscRetriever:
        if isinstance(documents, pd.DataFrame):
            records = documents.rename(columns={"toks": "vector"}).reset_index(drop=True)
        else:
            records = ({"vector" if k == "toks" else k: v for k, v in d.items()} for d in documents)
        build = import_embedded("building an index", AscError).build
        build(records, self.path, **{"id_field": "docno", **self.options})
        return AscRetriever(self.path)

    def index_inputs(self) -> list[list[str]]:
        return [["docno", "text"], ["docno", "toks"]]
