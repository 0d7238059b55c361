"""What `asc index` needs to build an index again: its documents' lines, and its options."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import msgspec

from asc_client import Document, IndexSchema, SearchField
from asc_contract.schema import Analysis
from asc_core.analysis.metadata_texts import texts_in
from asc_core.analysis.settings import LATEST_REVISIONS
from asc_core.metadata_paths import EVERY_FIELD, ancestry, paths_in
from asc_core.reading.names import DOCUMENT_NAMES, plain

ROLES = ("id", "title", "text", "vector")
STOP_WORDS_FILE, SYNONYMS_FILE = "stop-words.txt", "synonyms.txt"

_encode = msgspec.json.Encoder().encode


class RecordLayout:
    """The keys of an exported line. The metadata is an object of its own, so it can hold any key.

    The keys are the usual ones, which need no options. But a search field is named after the key
    that it is read from, so one with a name of its own, such as "body", keeps that as its key.
    """

    def __init__(self, search_fields: Sequence[SearchField]) -> None:
        named = {
            field.source: field.name
            for field in search_fields
            if field.source in ROLES and plain(field.name) != "metadata"
        }
        # A vector is written only if it is a search field, so it never has to give way.
        taken = set(map(plain, named.values())) - {"vector"}
        self._keys = {
            role: named.get(role, f"stored {role}" if role in taken else role) for role in ROLES
        }
        self._id, self._title, self._text, self._vector = self._keys.values()
        # By default, a search field called "content" would stand for the text.
        self._must_name_text = any(
            field.source == "metadata" and plain(field.name) in DOCUMENT_NAMES.texts
            for field in search_fields
        )

    def line(self, document: Document) -> bytes:
        record: dict[str, Any] = {
            self._id: document.id,
            self._title: document.title,
            self._text: document.text,
            "metadata": document.metadata,
        }
        if (vector := getattr(document, "vector", None)) is not None:
            record[self._vector] = vector
        return _encode(record) + b"\n"

    def reading_options(self) -> dict[str, str]:
        """The keywords of `build` that these keys need."""
        return {
            f"{role}_field": key
            for role, key in self._keys.items()
            if plain(key) != role or (role == "text" and self._must_name_text)
        }


class MissingFields:
    """The fields that the build options name, and that no document has had so far.

    A build takes such a name for a misspelling, and refuses it.
    """

    def __init__(self, schema: IndexSchema) -> None:
        named = schema.build_options.get("search_fields", ())
        self.searched = [field for field in schema.search_fields if field.name in named]
        self.unindexed = set(schema.unindexed_fields) - {EVERY_FIELD}

    def note(self, document: Document) -> None:
        if self.searched:
            self.searched = [field for field in self.searched if not _has(document, field)]
        if self.unindexed:
            self.unindexed.difference_update(*map(ancestry, paths_in(document.metadata)))

    def by_option(self) -> dict[str, list[str]]:
        searched = [field.name for field in self.searched]
        return {"search_fields": searched, "unindexed_fields": sorted(self.unindexed)}


def _has(document: Document, field: SearchField) -> bool:
    if field.source != "metadata":
        return field.kind == "vector" or any(
            getattr(document, name) for name in field.source.split(" and ")
        )
    if field.kind == "vector":
        return bool(document.metadata.get(field.name))
    return any(texts_in(document.metadata, field.name))


def rebuild_advice(
    source: str,
    schema: IndexSchema,
    layout: RecordLayout,
    analysis: Analysis | None,
    missing: MissingFields,
) -> Iterator[str]:
    """Lines for the user: the command, and then whatever it cannot say."""
    options = dict(schema.build_options)
    old_names = {key: options.pop(key) for role in ROLES if (key := f"{role}_field") in options}
    mass = options.pop("mass", None)
    options = layout.reading_options() | options
    left_out = {key: names for key, names in missing.by_option().items() if names}
    for key, names in left_out.items():
        options[key] = [name for name in options[key] if name not in names]
    stop_words = options.get("stop_words")
    if isinstance(stop_words, list):
        options["stop_words"] = STOP_WORDS_FILE
    if schema.has_synonyms:
        options["synonyms"] = SYNONYMS_FILE
    yield "To build the same index from them:"
    yield f"  asc index {source} --out DIR {as_flags(options)}".rstrip()
    if left_out:
        yield (
            f"It leaves out {as_flags(left_out)}, as no exported document has a value there. To "
            "keep such a field for later documents, add one that has it to the file."
        )
    if schema.has_synonyms:
        yield (
            "The synonyms are not exported. Save the latest ones from the index's folder or URL "
            f"with: asc synonyms INDEX > {SYNONYMS_FILE}"
        )
    if isinstance(stop_words, list):
        yield f"{STOP_WORDS_FILE} must list these words: {' '.join(stop_words)}"
        if any(re.search(r"[#|,\s]", word) for word in stop_words):
            yield "But a file cannot hold a word with #, | or a comma, so use `build` in Python."
    if mass:
        yield f"It leaves out --mass {mass}, which would prune the pruned vectors again."
    lost = {
        key: name
        for key, name in old_names.items()
        if as_flags({key: name}) != as_flags({key: options.get(key)})
    }
    if lost:
        yield f"To add the original files to the new index, pass `asc add` {as_flags(lost)}"
    if analysis and analysis.revision < LATEST_REVISIONS.get(analysis.tokeniser, 1):
        yield "A new build has a later revision of the tokeniser, so some words match differently."


def as_flags(options: Mapping[str, Any]) -> str:
    """Keywords of `build`, as `asc index` takes them."""
    words = []
    for keyword, value in options.items():
        flag = keyword.replace("_", "-")
        if value is False:
            words.append(f"--no-{flag}")
        elif isinstance(value, list):  # --search-field is repeated, and named in the singular
            words += [word for each in value for word in (f"--{flag.removesuffix('s')}", each)]
        elif value is not None:
            words += [f"--{flag}", str(value)]
    return shlex.join(words)
