"""Check that input past a limit is refused quickly, and that below it cost follows size.

    python tests/benchmarks/limits.py

It runs, with its daemon, under caps on memory and on CPU time.
"""

import gzip
import json
import resource
import tempfile
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

import grpc
import numpy as np
from asc_contract import limits

from asc_client import AscError, Client, Query
from asc_core import CoreError, build
from asc_protos.v1 import search_pb2 as pb
from asc_protos.v1.search_pb2_grpc import SearchServiceStub
from asc_server.settings import Settings
from asc_server.supervisor import daemons
from report import grid

MEMORY, CPU_SECONDS = 2 << 30, 300
DOCUMENTS, VOCABULARY = 120_000, 20_000
TAGS = 12  # for each document, so that a common word has more than a facet may list
Work = Callable[[], object]

random = np.random.default_rng(0)


def words(count: int) -> str:
    return " ".join(f"w{n}" for n in random.zipf(1.1, count) % VOCABULARY)


def distinct(count: int) -> str:
    return " ".join(f"w{n}" for n in range(100, 100 + count))


def nested(depth: int, key: str) -> dict[str, Any]:
    return {key: nested(depth - 1, key)} if depth else {"n": 1}


def past_the_limits(scratch: Path, client: Client, stub: SearchServiceStub) -> dict[str, Work]:
    def index(source: object, **options: object) -> Work:
        return partial(build, source, scratch / "refused", **options)

    def record(**fields: object) -> Work:
        return index([{"id": "a", "text": "", **fields}])

    def search(query: Any = "w1", k: int = 10, **options: Any) -> Work:
        return partial(client.search, query, k, **options)

    endless = gzip.compress(b"x" * (1 << 24)) * 1000  # 16 GB
    for name, start in (
        ("a.jsonl.gz", b'{"id": "'),
        ("a.csv.gz", b"id,text\n1,"),
        ("a.md.gz", b""),
    ):
        (scratch / name).write_bytes(gzip.compress(start) + endless)
    rows = gzip.compress(b'id,text\n1,"') + gzip.compress(b"x\n" * (1 << 23)) * 1000
    (scratch / "quoted.csv.gz").write_bytes(rows)
    many = limits.MAX_BATCH_QUERIES + 1
    return {
        "Weight": record(vector={"a": 10 * limits.MAX_WEIGHT}),
        "Id": record(id="x" * (limits.MAX_ID_BYTES + 1)),
        "Term": record(vector={"x" * (limits.MAX_TERM_BYTES + 1): 1}),
        "Record, in Python": record(text="x" * limits.MAX_RECORD_SIZE),
        "Record, 16 GB of JSON": index(scratch / "a.jsonl.gz"),
        "Record, 16 GB of CSV": index(scratch / "a.csv.gz"),
        "Record, 16 GB in open quotes": index(scratch / "quoted.csv.gz"),
        "Record, 16 GB of Markdown": index(scratch / "a.md.gz"),
        "Depth of metadata": record(metadata=nested(limits.MAX_METADATA_DEPTH, "a")),
        "Shards": index([], shards=limits.MAX_SHARDS + 1),
        "Cluster size": index([], cluster_size=limits.MAX_CLUSTER_SIZE + 1),
        "Search fields": index(
            [], search_fields=list(map(str, range(limits.MAX_SEARCH_FIELDS + 1)))
        ),
        "Synonyms, 16 GB": index([], synonyms=scratch / "a.md.gz"),
        "Clauses": lambda: Query("w1", must=["w1"] * (limits.MAX_CLAUSES + 1)),
        "Terms of clauses": search(Query("w1", must=[distinct(limits.MAX_CLAUSE_TERMS)])),
        "Characters of a query": search("x" * (limits.MAX_QUERY_CHARACTERS + 1)),
        "Terms of a query": search(distinct(limits.MAX_QUERY_TERMS + 1)),
        "Entries of a vector": search({f"w{n}": 0 for n in range(limits.MAX_VECTOR_ENTRIES + 1)}),
        "k": search(k=limits.MAX_K + 1),
        "Explanation": search(distinct(5000), 5000, explain=True),
        "Facets": search(facets=list(map(str, range(limits.MAX_FACETS + 1)))),
        "Values of a facet": search(facets=["tags"]),
        "Offset": search(offset=limits.MAX_K),
        "Length of a snippet": search(snippet_length=limits.MAX_SNIPPET_LENGTH + 1),
        "Stored fields": search("large", 100, fields=["text"]),
        "Depth of a filter": search(filter=nested(limits.MAX_FILTER_DEPTH + 1, "$not")),
        "Conditions": search(filter={"$or": [{"n": 1}] * limits.MAX_FILTER_CONDITIONS}),
        "Values": search(filter={"n": {"$in": [1] * (limits.MAX_FILTER_VALUES + 1)}}),
        "Field's name": search(filter={"x" * (limits.MAX_FIELD_BYTES + 1): 1}),
        "Ordered string": search(filter={"n": {"$gt": "x" * (limits.MAX_ORDERED_BYTES + 1)}}),
        "Request": search({" " * limits.MAX_REQUEST_BYTES: 1}),
        "Response": partial(client.search_batch, ["large"] * 20, 20, fields=["text"]),
        "Queries of a batch": partial(stub.SearchBatch, pb.SearchBatchRequest(queries=[{}] * many)),
        "Hits of a batch": partial(
            stub.SearchBatch, pb.SearchBatchRequest(queries=[{"k": limits.MAX_K}] * 11)
        ),
        "Ids of a Get": partial(stub.Get, pb.GetRequest(ids=["a"] * many)),
    }


def by_size(scratch: Path, client: Client) -> dict[str, tuple[int, Callable[[int], Work]]]:
    """For each kind of input: its base size, and a function that makes work of a given size."""

    def index(rows: list[dict[str, Any]]) -> Work:
        path = scratch / "sized.jsonl"
        path.write_text("\n".join(json.dumps({"id": i, **row}) for i, row in enumerate(rows)))
        return partial(build, path, scratch / "sized", overwrite=True, grace=0)

    def fields(count: int) -> dict[str, Any]:
        return {"text": "", **{f"f{n}": int(random.integers(1000)) for n in range(count)}}

    def among(count: int) -> Work:
        values = random.integers(DOCUMENTS, size=count).tolist()
        return lambda: client.search("w1", filter={"n": {"$in": [*values, random.random()]}})

    return {
        "Words of a document": (300, lambda n: index([{"text": words(n)} for _ in range(100)])),
        "Fields of metadata": (10, lambda n: index([fields(n) for _ in range(300)])),
        "Terms of a query": (30, lambda n: partial(client.search, distinct(n))),
        "Words of a phrase": (30, lambda n: partial(client.search, Query("w1", must=[words(n)]))),
        "Words for min_match": (
            30,
            lambda n: partial(client.search, Query(distinct(n), min_match=2)),
        ),
        "k": (1000, lambda n: partial(client.search, "w1 w2 w3", n)),
        "Queries of a batch": (
            100,
            lambda n: partial(client.search_batch, [words(5) for _ in range(n)]),
        ),
        "Groups": (1000, lambda n: partial(client.search, "w1 w2 w3", n, collapse="n")),
        "Values of a facet": (
            1000,
            lambda n: partial(client.search, "w1 w2 w3", facets=["n"], filter={"n": {"$lt": n}}),
        ),
        "Values of a filter": (100, lambda n: among(n - 1)),
    }


def seconds(work: Work) -> float:
    start = perf_counter()
    work()
    return perf_counter() - start


def peak_memory(work: Work) -> int:
    """What Python and NumPy allocate in this process."""
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def refusal(work: Work) -> list[str]:
    start = perf_counter()
    try:
        work()
    except (AscError, CoreError, grpc.RpcError) as error:
        message = error.details() if isinstance(error, grpc.RpcError) else str(error)
        return [f"{perf_counter() - start:.3f}", str(message)[-70:]]
    raise SystemExit(f"not refused: {work}"[:200])


def growth(usual: int, make: Callable[[int], Work]) -> list[object]:
    costs = []
    for size in (usual, 10 * usual, 100 * usual):
        work = make(size)
        costs.append((min(seconds(work) for _ in range(3)), peak_memory(work)))
    ratios = (np.array(costs[1:]) / costs[:-1]).T
    return [usual, *(", ".join(f"{ratio:.1f}x" for ratio in pair) for pair in ratios)]


def main() -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
    with tempfile.TemporaryDirectory() as folder:
        scratch, large = Path(folder), "large" + " " * 4_000_000
        texts = (large if n < 70 else words(20) for n in range(DOCUMENTS))
        rows = (
            {"id": n, "text": text, "n": n, "tags": list(range(TAGS * n, TAGS * (n + 1)))}
            for n, text in enumerate(texts)
        )
        build(rows, scratch / "index")
        with (
            daemons(scratch / "index", Settings(log_level="error")) as (address,),
            Client.connect(address) as client,
            grpc.insecure_channel(address) as channel,
        ):
            cases = past_the_limits(scratch, client, SearchServiceStub(channel))
            rows = [[name, *refusal(work)] for name, work in cases.items()]
            print(grid(["Past the limit", "Seconds", "Refusal"], rows), end="\n\n", flush=True)
            rows = [[name, *growth(*each)] for name, each in by_size(scratch, client).items()]
            print(grid(["Ten times, twice", "From", "Time", "Memory"], rows))


if __name__ == "__main__":
    main()
