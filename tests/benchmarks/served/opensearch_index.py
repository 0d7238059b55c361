"""Give OpenSearch a corpus, analysed and scored as ASC does it by default."""

import logging
from collections.abc import Callable
from typing import Any

import msgspec

from corpus import K1, B
from indexes import Indexes
from processes import Launcher
from records import read_documents, read_records, text_of
from served.dataset import Dataset
from served.opensearch_caller import INDEX
from workload import load_corpus

log = logging.getLogger(__name__)

Ask = Callable[..., Any]  # takes a method, a path and perhaps a body, and returns the parsed answer

BULK = 2000  # documents
DEFINITION = {
    "settings": {
        "number_of_shards": 1,
        "number_of_replicas": 0,
        "refresh_interval": -1,
        "requests.cache.enable": False,
        "queries.cache.enabled": False,
        "merge.policy": "log_byte_size",  # the default policy reorders documents
        "similarity.default": {"type": "BM25", "k1": K1, "b": B},
        "analysis": {
            # The Snowball stemmer and Lucene's stop words are ASC's defaults.
            "filter": {"stem": {"type": "stemmer", "language": "porter2"}},
            "analyzer.default": {"tokenizer": "standard", "filter": ["lowercase", "stop", "stem"]},
        },
    },
    "mappings": {
        "_source": {"enabled": False},
        "properties": {
            "id": {"type": "keyword", "index": False},
            # The cheapest form to return: `_source`, a stored field and a keyword's doc values all
            # decompress a block for each hit. JSON carries it as Base64.
            "text": {"type": "binary", "doc_values": True},
            "body": {"type": "text", "index_options": "freqs"},  # the title and the text
        },
    },
}


def ensure_index(ask: Ask, dataset: Dataset) -> None:
    """Build the index, unless a whole one with this definition is there."""
    ask("GET", "/_cluster/health?wait_for_status=green&timeout=120s")
    stamp = {"definition": msgspec.json.encode(DEFINITION).decode()}
    if ask("GET", "/_mapping").get(INDEX, {}).get("mappings", {}).get("_meta") == stamp:
        return
    documents = _in_our_order(dataset)
    log.info("building OpenSearch's index")
    ask("DELETE", f"/{INDEX}?ignore_unavailable=true")
    ask("PUT", f"/{INDEX}", msgspec.json.encode(DEFINITION))
    for start in range(0, len(documents), BULK):
        lines = [line for d in documents[start : start + BULK] for line in ({"index": {}}, d)]
        answer = ask("POST", f"/{INDEX}/_bulk", msgspec.json.Encoder().encode_lines(lines))
        for item in answer["items"]:
            if error := item["index"].get("error"):
                raise SystemExit(f"OpenSearch refused a document: {error}")
    for step in ("_refresh", "_forcemerge?max_num_segments=1", "_refresh", "_flush"):
        ask("POST", f"/{INDEX}/{step}")
    ask("PUT", f"/{INDEX}/_mapping", msgspec.json.encode({"_meta": stamp}))  # marks completion


def _in_our_order(dataset: Dataset) -> list[dict[str, str | bytes]]:
    """Like the other peers, it gets ASC's clustered order, from which its pruning gains."""
    corpus = load_corpus(dataset.corpus, dataset.home / "corpus")
    with Indexes(
        corpus, dataset.home / "indexes", Launcher(None, dataset.home / "logs")
    ) as indexes:
        rows = indexes.order
    both = zip(read_records(dataset.corpus), read_documents(dataset.corpus), strict=True)
    documents = [
        {"id": id_, "body": body, "text": text_of(document).encode()}
        for (id_, body), document in both
    ]
    return [documents[row] for row in rows]
