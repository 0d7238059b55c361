"""Tantivy: Block-Max WAND over one segment, without positions, counting or stored fields.

It fixes k1 at 1.2 and rounds document lengths, so its recall against the scan is under 1.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tantivy

from corpus import BenchmarkQuery, Corpus, Kind
from engines.base import Call, Engine, Hits, Setting

HEAP = 4_000_000_000  # about the most a writer thread takes, so that it writes one segment


class Adapter(Engine):
    @staticmethod
    def settings(kind: Kind, k: int) -> Iterator[Setting]:
        yield Setting()

    @staticmethod
    def build(corpus: Corpus, folder: Path) -> None:
        schema = tantivy.SchemaBuilder()
        schema.add_text_field("text", tokenizer_name="whitespace", index_option="freq")
        schema.add_unsigned_field("row", fast=True)
        writer = tantivy.Index(schema.build(), str(folder)).writer(HEAP, num_threads=1)
        for row, (terms, counts) in enumerate(corpus):
            tokens = np.repeat(terms, counts.astype(int)).tolist()
            document = tantivy.Document(text=" ".join(map(str, tokens)))
            document.add_unsigned("row", row)
            writer.add_document(document)
        writer.commit()
        writer.wait_merging_threads()

    def __init__(self, folder: Path, kind: Kind) -> None:
        index = tantivy.Index.open(str(folder))
        self.schema, self.searcher = index.schema, index.searcher()

    def bind(self, query: BenchmarkQuery, k: int) -> Call:
        tokens = np.repeat(query.terms, np.array(query.weights, int)).tolist()
        terms = [tantivy.Query.term_query(self.schema, "text", str(t), "freq") for t in tokens]
        union = tantivy.Query.boolean_query([(tantivy.Occur.Should, term) for term in terms])
        search = self.searcher.search
        return lambda: search(union, k, count=False).hits

    def hits(self, answer: list[tuple[float, tantivy.DocAddress]]) -> Hits:
        return self.searcher.fast_field_values("row", [address for _, address in answer])
