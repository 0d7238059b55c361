"""The process that holds Tantivy's index for `pages.py`, under the peers' interpreter."""

import re
import sys
from collections import Counter
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import tantivy

from calls import serve
from paging.answers import Answer
from paging.cases import SNIPPET_LENGTH, K
from timing import time_each

HEAP = 4_000_000_000  # about the most a writer thread takes, so that it writes one segment
ALL_VALUES = 65_000  # the most buckets that Tantivy returns
# ASC leaves it off. Tantivy would search for "s", which has one of its longest posting lists.
POSSESSIVE = re.compile(r"['\u2019]s\b")


def _analyser(stop_words: list[str]) -> tantivy.TextAnalyzer:
    builder = tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.simple())
    builder = builder.filter(tantivy.Filter.lowercase())
    builder = builder.filter(tantivy.Filter.custom_stopword(stop_words))
    return builder.filter(tantivy.Filter.stemmer("english")).build()


class Service:
    def describe(self) -> str:
        return f"Tantivy {version('tantivy')}"

    def build(self, folder: str, lines: str, facets: list[str], stop_words: list[str]) -> None:
        """Each line of `lines` is a document's `text`, with a list of strings for each facet."""
        schema = tantivy.SchemaBuilder()
        schema.add_text_field("text", stored=True, tokenizer_name="english", index_option="freq")
        for name in facets:
            schema.add_text_field(name, fast=True, tokenizer_name="raw", index_option="basic")
        index = tantivy.Index(schema.build(), folder)
        index.register_tokenizer("english", _analyser(stop_words))
        writer = index.writer(HEAP, num_threads=1)
        with Path(lines).open(encoding="utf-8") as file:
            for line in file:
                writer.add_json(line)
        writer.commit()
        writer.wait_merging_threads()

    def open(self, folder: str, ids: list[str], stop_words: list[str]) -> None:
        index, self.ids, self.analyser = tantivy.Index.open(folder), ids, _analyser(stop_words)
        index.register_tokenizer("english", self.analyser)
        self.schema, self.searcher = index.schema, index.searcher()
        if self.searcher.num_segments != 1:
            raise RuntimeError(f"it wrote {self.searcher.num_segments} segments rather than one")

    def answer(self, call: str, field: str | None, texts: list[str]) -> list[Answer]:
        return [self._described(**self._bind(call, field, text)()) for text in texts]

    def time(self, call: str, field: str | None, texts: list[str]) -> list[int]:
        return time_each([self._bind(call, field, text) for text in texts])

    def _bind(self, call: str, field: str | None, text: str) -> Callable[[], dict[str, Any]]:
        """The query is analysed and built before the clock starts."""
        query = self._query(text)
        search, aggregate = self.searcher.search, self.searcher.aggregate
        terms = {"facet": {"terms": {"field": field, "size": ALL_VALUES}}}

        def top() -> list[tuple[float, tantivy.DocAddress]]:
            return search(query, K, count=False).hits

        def counted() -> dict[str, Any]:
            result = search(query, K, count=True)
            return {"hits": result.hits, "count": result.count}

        return {
            "top": lambda: {"hits": top()},
            "counted": counted,
            "aggregation": lambda: aggregate(query, terms),
            "top and aggregation": lambda: {"hits": top(), **aggregate(query, terms)},
            "snippets": lambda: self._with_snippets(query, top()),
        }[call]

    def _query(self, text: str) -> tantivy.Query:
        """As in ASC, a repeated word is read once, with a higher weight."""
        clauses = []
        for word, times in Counter(self.analyser.analyze(POSSESSIVE.sub("", text))).items():
            term = tantivy.Query.term_query(self.schema, "text", word, "freq")
            weighted = term if times == 1 else tantivy.Query.boost_query(term, times)
            clauses.append((tantivy.Occur.Should, weighted))
        return tantivy.Query.boolean_query(clauses)

    def _with_snippets(self, query: tantivy.Query, hits: list[Any]) -> dict[str, Any]:
        generator = tantivy.SnippetGenerator.create(self.searcher, query, self.schema, "text")
        generator.set_max_num_chars(SNIPPET_LENGTH)
        made = [generator.snippet_from_doc(self.searcher.doc(address)) for _, address in hits]
        return {"hits": hits, "snippets": [(each.fragment(), each.highlighted()) for each in made]}

    def _described(
        self, hits: Any = None, count: int | None = None, facet: Any = None, snippets: Any = ()
    ) -> Answer:
        return Answer(
            None if hits is None else [self.ids[address.doc] for _, address in hits],
            count,
            facet and {bucket["key"]: bucket["doc_count"] for bucket in facet["buckets"]},
            [(len(text), len(matches)) for text, matches in snippets],
        )


if __name__ == "__main__":
    serve(Service(), int(sys.argv[1]))
