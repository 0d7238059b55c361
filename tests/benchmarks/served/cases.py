"""The rows of the report: a load each, and what it is set against."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

from served.load import Load

CURRENT, BASELINE, OPENSEARCH, ECHO = "asc", "baseline", "opensearch", "echo"
GATEWAY, DAEMONS_GATEWAY = GATEWAYS = "gateway", "gateway-daemons"
CONTENDERS = CURRENT, BASELINE, *GATEWAYS, OPENSEARCH, ECHO
CALLERS = 16


@dataclass(frozen=True)
class Case:
    name: str
    title: str
    load: Load
    against: Load | str  # another load on the same release, or this load on another contender
    is_cost: bool = False  # the ratio is of times, so less is better; otherwise it is of rates

    def admits(self, contender: str) -> bool:
        if contender == ECHO:  # it bounds only the loads in which each query is a message
            has_own_client = self.load.callers == 1 or self.load.style == "clients"
            return self.against == OPENSEARCH and self.load.text and has_own_client
        return contender not in (OPENSEARCH, *GATEWAYS) or self.against == OPENSEARCH


def _against_opensearch() -> Iterator[Case]:
    ways = {
        "one": ("one caller", Load()),
        "threads": (f"{CALLERS} threads on one client", Load(callers=CALLERS)),
        "clients": (f"{CALLERS} clients, one call each", Load(callers=CALLERS, style="clients")),
    }
    for name, (who, load) in ways.items():
        yield Case(name, f"With text, {who}, over OpenSearch", load, OPENSEARCH)
    for name, (who, load) in ways.items():
        ids = replace(load, text=False)
        yield Case(f"{name}-ids", f"Ids alone, {who}, over OpenSearch", ids, OPENSEARCH)


def _within_asc() -> Iterator[Case]:
    threads, ids = Load(callers=CALLERS), Load(is_embedded=True, text=False)
    title = f"Four daemons, {CALLERS} threads, over the baseline"
    yield Case("daemons", title, replace(threads, shards=4), BASELINE)
    title = "Embedded, with text over ids alone"
    yield Case("fields", title, replace(ids, text=True), ids, is_cost=True)
    title = "Embedded, ids alone, four shards over one"
    yield Case("shards", title, replace(ids, shards=4), ids, is_cost=True)
    title = f"AsyncClient's {CALLERS} tasks over Client's {CALLERS} threads"
    yield Case("async", title, replace(threads, style="tasks"), threads)


def _served_against_embedded() -> Iterator[Case]:
    loads = {
        "plain": ("With text", Load()),
        "tls": ("With text and TLS", Load(tls=True)),
        "filter": ("With text and a repeated filter", Load(filter="repeated")),
        "new-filter": ("With text and a new filter", Load(filter="new")),
        "k1000": ("Ids alone at k=1000", Load(k=1000, text=False)),
        "get": ("`get` of a query's hits", Load(call="get")),
        "batch": ("Batches with text", Load(call="search_batch")),
        "batch-ids": ("Batches of ids alone", Load(call="search_batch", text=False)),
        "vectors": ("Vectors, ids alone", Load(is_vectors=True, text=False)),
    }
    for name, (what, load) in loads.items():
        embedded = replace(load, is_embedded=True, tls=False)
        yield Case(name, f"{what}, served over embedded", load, embedded, is_cost=True)


def _fanouts() -> Iterator[Case]:
    ways = {
        "embedded": Load(is_embedded=True),
        "served": Load(),
        "batch": Load(call="search_batch"),
    }
    for shards, k, way, fanout in product((4, 16), (10, 1000), ways, ("quota", "chain")):
        load = replace(ways[way], shards=shards, k=k, text=False, fanout=fanout)
        title = f"{shards} shards, k={k}, {way}, {fanout} over broadcast"
        broadcast = replace(load, fanout="broadcast")
        yield Case(f"{fanout}-{shards}-{k}-{way}", title, load, broadcast, is_cost=True)


GROUPS = {
    "peer": list(_against_opensearch()),
    "scaling": list(_within_asc()),
    "overhead": list(_served_against_embedded()),
    "fanout": list(_fanouts()),
}
