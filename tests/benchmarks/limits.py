"""Check that input past a limit is refused quickly, and that below it cost follows size.

    python tests/benchmarks/limits.py

It runs, with its daemon and a writer, under caps on memory and on CPU time.
"""

import gzip
import json
import resource
import tempfile
import tracemalloc
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from threading import Event
from time import perf_counter
from typing import Any

import grpc
import numpy as np
from asc_contract import limits
from asc_contract.commit import Commit

from asc_client import AscError, Client, Query
from asc_core import CoreError, build
from asc_core.storage.folder import Folder
from asc_core.storage.receipts import MOST_IN_FILE, Receipt, Receipts
from asc_protos.v1 import search_pb2 as pb
from asc_protos.v1 import write_pb2
from asc_protos.v1.search_pb2_grpc import SearchServiceStub
from asc_protos.v1.write_pb2_grpc import WriteServiceStub
from asc_server.settings import Settings
from asc_server.supervisor import daemons
from report import grid

MEMORY, CPU_SECONDS = 2 << 30, 300
DOCUMENTS, VOCABULARY = 120_000, 20_000
TAGS = 12  # for each document, so that a common word has more than a facet may list
Work = Callable[[], object]
# For each kind of input: its base size, and a function that makes work of a given size.
Sizes = dict[str, tuple[int, Callable[[int], Work]]]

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


def past_the_write_limits(author: Client, stub: WriteServiceStub) -> dict[str, Work]:
    def with_too_many_streams() -> None:
        with ExitStack() as streams:
            streams.callback((ended := Event()).set)
            for _ in range(limits.MAX_STREAMED_WRITES + 1):
                stream = stub.WriteStream(iter(ended.wait, True))  # it sends nothing
                streams.callback(stream.cancel)
                next(stream)

    def with_too_many_waiting() -> None:
        """Each of these takes the writer far longer to commit than to read."""
        request = write_pb2.WriteRequest(update={"id": "kept", "metadata": '{"n": 1}'})
        calls = [stub.Write.future(request) for _ in range(3 * limits.MAX_WAITING_WRITES)]
        for error in filter(None, [call.exception() for call in calls]):
            raise error

    def sized(length: int) -> Work:
        return lambda: stub.Write(write_pb2.WriteRequest(documents=[{"json": " " * length}]))

    long_key = "k" * (limits.MAX_KEY_BYTES + 1)
    return {
        "Key": partial(author.delete, "a", idempotency_key=long_key),
        "Key, at the writer": partial(stub.Write, write_pb2.WriteRequest(idempotency_key=long_key)),
        "Record of a write": lambda: author.add(
            [{"id": "a", "text": "x" * limits.MAX_RECORD_SIZE}]
        ),
        "Metadata of an update": lambda: author.update(
            "kept", metadata={"a": "x" * limits.MAX_RECORD_SIZE}
        ),
        "Depth of an update": partial(
            author.update, "kept", metadata=nested(limits.MAX_METADATA_DEPTH, "a")
        ),
        "Message of a write": sized(limits.MAX_WRITE_MESSAGE_BYTES),
        "Streamed writes": with_too_many_streams,
        "Waiting writes": with_too_many_waiting,
    }


def keys_kept(folder: Path) -> str:
    """Goes to the receipts directly, as so many writes would take minutes."""
    folder.mkdir()
    receipts, receipt = Receipts(place := Folder(folder), None), Receipt.of(b"", Commit())
    keys = [random.bytes(16) for _ in range(3 * limits.KEYS_KEPT)]
    for end in range(100, len(keys) + 1, 100):
        entry = receipts.write(folder, dict.fromkeys(keys[end - 100 : end], receipt))
        if not receipts.find(keys[max(0, end - limits.KEYS_KEPT)]):
            raise SystemExit(f"a key was forgotten too soon, after {end:,} writes")
    reopened = Receipts(place, entry)
    known = sum(reopened.find(key) is not None for key in keys)
    if not limits.KEYS_KEPT <= known <= limits.KEYS_KEPT + 2 * MOST_IN_FILE:
        raise SystemExit(f"{known:,} keys are kept")
    size = sum(file.size for file in entry.files)
    return f"Of {len(keys):,} keys, the last {known:,} are kept, in {size / 1e6:.1f} MB."


def by_size(scratch: Path, client: Client) -> Sizes:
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


def writes_by_size(author: Client) -> Sizes:
    return {
        "Documents of a write": (
            200,
            lambda n: partial(author.add, [{"id": i, "text": words(20)} for i in range(n)]),
        ),
        "Ids of a deletion": (1000, lambda n: partial(author.delete, [f"x{i}" for i in range(n)])),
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


def print_tables(cases: dict[str, Work], sizes: Sizes) -> None:
    rows = [[name, *refusal(work)] for name, work in cases.items()]
    print(grid(["Past the limit", "Seconds", "Refusal"], rows), end="\n\n", flush=True)
    grown = [[name, *growth(*each)] for name, each in sizes.items()]
    print(grid(["Ten times, twice", "From", "Time", "Memory"], grown), end="\n\n", flush=True)


def check_writes(scratch: Path) -> None:
    build([{"id": "kept", "text": "w1"}], scratch / "written")
    with (
        daemons(scratch / "written", Settings(log_level="error", writable=True)) as (_, address),
        Client.connect(address) as author,
        grpc.insecure_channel(address) as channel,
    ):
        cases = past_the_write_limits(author, WriteServiceStub(channel))
        print_tables(cases, writes_by_size(author))
    print(keys_kept(scratch / "receipts"), end="\n\n", flush=True)


def check_builds_and_searches(scratch: Path) -> None:
    large = "large" + " " * 4_000_000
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
        print_tables(cases, by_size(scratch, client))


def main() -> None:
    """Each check has a process of its own, so that what one leaves allocated fails no other."""
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
    for check in (check_writes, check_builds_and_searches):
        with tempfile.TemporaryDirectory() as folder:
            process = get_context("spawn").Process(target=check, args=[Path(folder)])
            process.start()
            process.join()
        if process.exitcode:
            raise SystemExit(f"{check.__name__} ended with status {process.exitcode}")


if __name__ == "__main__":
    main()
