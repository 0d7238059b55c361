"""Works out which fields of a record hold its id, title, text, vector and metadata."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from reprlib import Repr
from typing import Any, NamedTuple

from asc_core.reading.options import ReadOptions, listed

_brief = Repr()
_brief.maxlist = 20


def plain(name: object) -> str:
    """Normalises a field name by dropping case and punctuation: "Doc ID" is docid, "_id" is id."""
    return re.sub(r"[\W_]", "", str(name)).casefold()


class DefaultNames(NamedTuple):
    ids: tuple[str, ...]
    texts: tuple[str, ...]


DOCUMENT_NAMES = DefaultNames(("id", "_id", "docid", "docno"), ("text", "contents", "content"))
QUERY_NAMES = DefaultNames(
    (*DOCUMENT_NAMES.ids, "qid", "query_id"), (*DOCUMENT_NAMES.texts, "query", "question")
)


@dataclass(frozen=True)
class Roles:
    """The candidate fields for each role, given the field names that a record has."""

    ids: list[Any]
    titles: list[Any]
    texts: list[Any]
    vectors: list[Any]
    indices: list[Any]  # with `values`, a vector that is split over two fields
    values: list[Any]
    metadata: list[Any]
    others: list[Any]
    joins_texts: bool  # if false, the text fields must not have differing values

    @staticmethod
    def among(names: Sequence[Any], usual: DefaultNames, reading: ReadOptions) -> "Roles":
        """Raises ValueError, listing the record's fields, if a required role has no field."""
        unused = list(names)

        def named(option: str, wanted: str | Sequence[str] | None) -> list[Any]:
            found = []
            for each in filter(None, listed(wanted)):
                if each in unused:
                    found.append(unused.pop(unused.index(each)))
                elif matches := take(each):
                    found += matches
                elif option != "--title-field":
                    raise ValueError(f"no field {each!r} for {option} among {shown(names)}")
            return found

        def take(*wanted: str) -> list[Any]:
            plain_names = set(map(plain, wanted))
            found = [name for name in unused if plain(name) in plain_names]
            unused[:] = [name for name in unused if name not in found]
            return found

        ids = named("--id-field", reading.id_field)
        texts = named("--text-field", reading.text_field)
        vectors = named("--vector-field", reading.vector_field)
        titles = named("--title-field", reading.title_field)
        ids = ids or take(*usual.ids)
        titles = titles if reading.title_field is not None else take("title")
        texts = texts or take(*usual.texts)
        vectors = vectors or take("vector")
        is_split = not vectors and {"indices", "values"} <= set(map(plain, unused))
        indices, values = (take("indices"), take("values")) if is_split else ([], [])
        if reading.vector_field == "":
            vectors = indices = values = []
        if not ids:
            raise ValueError(
                f"no id ({', '.join(usual.ids)}) among {shown(names)}; name one with --id-field"
            )
        searched = {plain(name.partition(".")[0]) for name in listed(reading.search_fields)}
        is_searched = searched and not searched.isdisjoint(map(plain, names))
        if not (texts or vectors or indices or is_searched or (searched and "metadata" in unused)):
            raise ValueError(
                f"no text ({', '.join(usual.texts)}) and no vector among {shown(names)}; name one "
                "with --text-field or --vector-field"
            )
        metadata, joins_texts = take("metadata"), bool(reading.text_field)
        return Roles(ids, titles, texts, vectors, indices, values, metadata, unused, joins_texts)


def shown(names: Sequence[Any]) -> str:
    return _brief.repr(list(names))
