"""The tools of `asc mcp`. A tool's fields are its arguments, and a model reads its docstring."""

from abc import abstractmethod
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from asc_cli.mcp_output import NAME_CHARACTERS, clipped, encoded, fitting, title_and_metadata
from asc_client import Client, Document, Hit, InvalidQueryError, Query, Result

# About 6,000 tokens of English, which is well under the size at which hosts cut an answer off.
ANSWER_CHARACTERS = 24_000
HIT_METADATA_CHARACTERS = 600
DOCUMENT_METADATA_CHARACTERS = 4000
FACET_VALUES = 20

FILTER_HELP = (
    "Only documents whose metadata passes are hits. MongoDB's syntax, such as "
    '{"year": {"$gte": 2020}, "tags": {"$in": ["bank", "fund"]}}. The operators are $eq, $ne, $in, '
    "$nin, $gt, $gte, $lt, $lte and $exists, within $and, $or and $not. Strings must be equal in "
    "full and in case. A list matches if any item does. Dates are written as 2024-12-31, and "
    'nested fields as "author.name". "id" is the id. schema lists the fields and their types.'
)


class Tool(msgspec.Struct, forbid_unknown_fields=True):
    @abstractmethod
    def answer(self, client: Client) -> dict[str, Any]:
        """Raises AscError."""


class Search(Tool):
    """Finds the documents that best match some keywords, and gives a snippet of each.

    Matching is by words, so use those that the documents would use, and try others if little is
    found. A hit needs only one of the words, and more and rarer ones score higher. In the query,
    "net debt" in quotes requires that phrase, +goodwill requires a word, and -draft or -"pro forma"
    excludes one. There are no wildcards, parentheses or field:word; use filter for metadata.

    The answer has the hits, best first, and the count of all matching documents. Pass its
    next_offset as offset for more, and a hit's id to get for the whole text. Scores compare only
    within one query.
    """

    query: Annotated[str, Meta(description="Keywords or a question.")]
    k: Annotated[int, Meta(ge=1, le=50, description="The most hits to return.")] = 10
    offset: Annotated[int, Meta(ge=0, le=10_000, description="How many hits to skip.")] = 0
    filter: Annotated[dict[str, Any], Meta(description=FILTER_HELP)] = {}
    facets: Annotated[
        list[str],
        Meta(
            max_length=5,
            description=f"Metadata fields. For each, the answer has the {FACET_VALUES} commonest "
            "values among all matching documents, with their counts. These show what to filter on.",
        ),
    ] = []
    collapse: Annotated[
        str, Meta(description="A metadata field, to keep only the best hit of each of its values.")
    ] = ""
    boosts: Annotated[
        dict[str, float],
        Meta(description='Multiplies the score of a search field, as in {"title": 3}.'),
    ] = {}
    snippet_length: Annotated[
        int, Meta(ge=20, le=2000, description="The most characters of each snippet.")
    ] = 300
    syntax: Annotated[
        bool, Meta(description="False makes quotes and signs plain text, as for a pasted passage.")
    ] = True
    vector: Annotated[
        dict[str, float],
        Meta(
            description='Weights by term, as in {"rate": 2.1}. Needed only for an index of vectors '
            'that refuses text; query is then "".'
        ),
    ] = {}

    def answer(self, client: Client) -> dict[str, Any]:
        result = self._search(client)
        answer: dict[str, Any] = {"count": result.count}
        if result.facets:
            answer["facets"] = _facets(result)
        hits = fitting(map(_hit, result[: self.k]), ANSWER_CHARACTERS - len(encoded(answer)))
        if len(hits) < len(result):
            answer["next_offset"] = self.offset + len(hits)
        return {"hits": hits} | answer

    def _search(self, client: Client) -> Result:
        """Asks for one more hit and facet value than are shown, to tell whether there are more."""
        query = (Query.parse if self.syntax else Query)(self.query, vector=self.vector or None)
        if not (query.text.strip() or query.vector):
            raise InvalidQueryError("query needs a word to look for, even beside a filter")
        has_text = client.topology.stores_fields
        return client.search(
            query,
            self.k + 1,
            offset=self.offset,
            filter=self.filter or None,
            boosts=self.boosts,
            collapse=self.collapse or None,
            count=True,
            facets=self.facets,
            facet_size=FACET_VALUES + 1,
            fields=("title", "metadata") if has_text else (),
            highlight=has_text,
            snippet_length=self.snippet_length,
        )


class Get(Tool):
    """Reads documents by the ids that search gave: the title, text and metadata of each.

    A long text comes in pieces. Where a document has a next_start, pass that as start, with that id
    alone, to read on. missing lists the ids that no document has, and ask_again those for which
    this answer had no room.
    """

    ids: Annotated[list[str], Meta(min_length=1, max_length=20, description="Documents' ids.")]
    start: Annotated[int, Meta(ge=0, description="How many characters of each text to skip.")] = 0
    length: Annotated[
        int, Meta(ge=1, le=16_000, description="The most characters of each text.")
    ] = 4000

    def answer(self, client: Client) -> dict[str, Any]:
        ids = list(dict.fromkeys(self.ids))
        by_id = {each.id: each for each in client.get(ids) if each}
        documents = fitting(map(self._document, by_id.values()), ANSWER_CHARACTERS)
        left_out = {
            "missing": [clipped(id_, NAME_CHARACTERS) for id_ in ids if id_ not in by_id],
            "ask_again": list(by_id)[len(documents) :],
        }
        return {"documents": documents} | {name: each for name, each in left_out.items() if each}

    def _document(self, document: Document) -> dict[str, Any]:
        end = self.start + self.length
        return (
            {"id": document.id}
            | title_and_metadata(document, DOCUMENT_METADATA_CHARACTERS)
            | {"text": document.text[self.start : end], "text_length": len(document.text)}
            | ({"next_start": end} if end < len(document.text) else {})
        )


class Schema(Tool):
    """Describes the index: how many documents it has, and which fields.

    search_fields are scored, and can be boosted. metadata_fields, each with its types, are for
    filter, facets and collapse; unindexed_fields are only returned. To see a field's values, search
    with it in facets. Unless stores_text is true, search gives only ids, and get cannot work.
    """

    prefix: Annotated[
        str, Meta(description="List only the metadata fields whose names start with this.")
    ] = ""

    def answer(self, client: Client) -> dict[str, Any]:
        index, schema = client.topology, client.schema()
        fields = [
            each for each in schema.metadata_fields.items() if each[0].startswith(self.prefix)
        ]
        fields.sort(key=lambda each: each[0].count("."))  # one wide object must not hide the rest
        listed = dict(fitting(fields, ANSWER_CHARACTERS // 2))
        answer = {
            "documents": index.documents,
            "search_fields": {field.name: field.kind for field in schema.search_fields},
            "takes_phrases": index.has_positions,
            "stores_text": index.stores_fields,
            "metadata_fields": listed,
            "unindexed_fields": fitting(schema.unindexed_fields, ANSWER_CHARACTERS // 4),
        }
        if more := len(fields) - len(listed):
            answer["note"] = f"{more:,} more metadata fields are not listed; narrow them by prefix"
        return answer


TOOLS: dict[str, type[Tool]] = {"search": Search, "get": Get, "schema": Schema}


def _hit(hit: Hit) -> dict[str, Any]:
    shown = {"id": hit.id, "score": float(f"{hit.score:.4g}")}
    if (snippet := hit.snippet) and snippet.text:
        shown["snippet"] = "…" * snippet.cut_before + snippet.text + "…" * snippet.cut_after
    return shown | title_and_metadata(hit, HIT_METADATA_CHARACTERS)


def _facets(result: Result) -> dict[str, Any]:
    facets = {}
    for field, facet in result.facets.items():
        counts = [
            {"value": clipped(value, NAME_CHARACTERS) if type(value) is str else value, "count": n}
            for value, n in facet.items()
        ]
        facets[field] = {"values": counts[:FACET_VALUES], "has_more": len(counts) > FACET_VALUES}
    return facets
