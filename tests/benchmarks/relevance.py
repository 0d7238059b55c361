"""Report nDCG@10 and R@100 on a BEIR dataset, for BM25, search fields and hybrids.

    python tests/benchmarks/relevance.py scifact/ [--encoder MODEL] [--dense MODEL]

Every vector boost is printed. Choosing one by these figures would fit it to the judgments that
score it. Needs ir_measures, and for a model, Sentence Transformers.
"""

import argparse
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from typing import Any

import ir_measures

from asc_client import Client, fuse
from asc_core import build
from asc_core.reading.qrels import read_qrels
from asc_core.reading.queries import read_queries
from records import read_records

Rankings = list[list[str]]  # each query's ids, best first
Run = tuple[str, Rankings]

DEPTH = 100
MEASURES = [ir_measures.nDCG @ 10, ir_measures.R @ DEPTH]
ANSERINI = {"k1": 0.9, "b": 0.4}  # the settings of its published BEIR figures
TEXT_FIELDS = ["title", "text"]
FIELDS = {"one field": {}, "two fields": {"search_fields": TEXT_FIELDS}}
ANALYSES = {"our analysis": {}, "its analysis": {"tokeniser": "lucene", "stemmer": "porter"}}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("dataset", type=Path, help="a folder in BEIR's layout")
    add("--encoder", metavar="MODEL", help="a sparse model such as SPLADE, to add to BM25")
    add(
        "--boosts",
        type=float,
        nargs="+",
        default=[0.25, 0.5, 1, 2, 4],
        help="of the encoder's vector (default: %(default)s)",
    )
    add("--dense", metavar="MODEL", help="a dense model, to fuse with BM25")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    qrels = read_qrels(arguments.dataset)
    queries = {id_: q for id_, q in read_queries(arguments.dataset, "text").items() if id_ in qrels}
    print(*(f"{measure!s:7}" for measure in MEASURES), sep="  ")
    for name, rankings in runs(arguments, list(queries.values())):
        pairs = zip(queries, rankings, strict=True)
        run = {query: {id_: -rank for rank, id_ in enumerate(hits)} for query, hits in pairs}
        found = ir_measures.calc_aggregate(MEASURES, qrels, run)
        print(*(f"{found[measure]:<7.4f}" for measure in MEASURES), name, sep="  ", flush=True)


def runs(arguments: argparse.Namespace, queries: list[str]) -> Iterator[Run]:
    dataset = arguments.dataset
    with _indexed(dataset) as client:
        bm25 = _search(client, queries)
    yield "BM25, one field, defaults", bm25
    if arguments.dense:
        dense = _dense_search(dataset, arguments.dense, queries)
        yield arguments.dense, dense
        yield "reciprocal rank fusion of those two", _fused(bm25, dense)
    for (name, fields), (analyser, analysis) in product(FIELDS.items(), ANALYSES.items()):
        with _indexed(dataset, **ANSERINI, **fields, **analysis) as client:
            yield f"BM25, {name}, Anserini's k1 and b, {analyser}", _search(client, queries)
    if arguments.encoder:
        fields = [*TEXT_FIELDS, "vector"]
        with _indexed(dataset, search_fields=fields, encoder=arguments.encoder) as client:
            yield from _hybrid_runs(client, queries, arguments.boosts)


def _hybrid_runs(client: Client, queries: list[str], boosts: list[float]) -> Iterator[Run]:
    bm25 = _search(client, queries, boosts={"vector": 0})
    yield "one index: BM25 alone, two fields, default k1 and b", bm25
    learned = _search(client, queries, boosts=dict.fromkeys(TEXT_FIELDS, 0))
    yield "one index: the encoder alone", learned
    yield f"one index: reciprocal rank fusion of their top {DEPTH}", _fused(bm25, learned)
    for boost in boosts:
        summed = _search(client, queries, boosts={"vector": boost})
        yield f"one index: their sum, vector boost {boost:g}", summed


@contextmanager
def _indexed(dataset: Path, **options: Any) -> Iterator[Client]:
    with tempfile.TemporaryDirectory() as folder:
        build(dataset, folder, store_fields=False, **options)
        with Client.open(folder) as client:
            yield client


def _search(client: Client, queries: list[str], **options: Any) -> Rankings:
    return [result.ids for result in client.search_batch(queries, DEPTH, **options)]


def _dense_search(dataset: Path, name: str, queries: list[str]) -> Rankings:
    from sentence_transformers import SentenceTransformer  # here, so that BM25 runs without it

    ids, texts = zip(*read_records(dataset / "corpus.jsonl"), strict=True)
    model = SentenceTransformer(name)
    similarities = model.similarity(model.encode(queries), model.encode([*texts]))
    return [[ids[i] for i in row] for row in similarities.topk(min(DEPTH, len(ids))).indices]


def _fused(first: Rankings, second: Rankings) -> Rankings:
    return [[hit.id for hit in fuse(*pair, k=DEPTH)] for pair in zip(first, second, strict=True)]


if __name__ == "__main__":
    main()
