"""What the options of an empty index declare, where a build would learn it from its records."""

from collections.abc import Mapping
from reprlib import repr as brief
from typing import Any

from msgspec.structs import replace

from asc_contract.errors import InputError
from asc_contract.schema import SearchField
from asc_core.indexing.recipe import Recipe
from asc_core.schema import SOLE_FIELDS

# An index does not remember these, so each `add` takes its own.
FILE_OPTIONS = ("format", "columns", "quoting", "keep_strings", "id_root", "ciff")


def refuse_file_options(options: Mapping[str, Any]) -> None:
    # A file of synonyms is the one file that an empty index reads.
    refused = FILE_OPTIONS if options.get("synonyms") else (*FILE_OPTIONS, "encoding")
    for name in refused:
        if name in options:
            raise InputError(
                f"{name} says how to read a file, and an empty index reads none; pass it when you "
                "add documents"
            )


def declared_fields(recipe: Recipe, field_kinds: Mapping[str, str]) -> tuple[SearchField, ...]:
    """The search fields, each with its kind. Raises InputError for a bad entry of `field_kinds`."""
    named = recipe.named_fields()
    in_metadata = [field.name for field in named if field.source == "metadata"]
    if not isinstance(field_kinds, Mapping):
        raise InputError(f"field_kinds must map names to kinds, not {brief(field_kinds)}")
    for name, kind in field_kinds.items():
        if name not in in_metadata:
            raise InputError(
                f"only a search field of the metadata takes a kind, and {brief(name)} is not one; "
                f"of the metadata, --search-field (search_fields=) names {brief(in_metadata)}"
            )
        if kind not in tuple(SOLE_FIELDS):
            raise InputError(f"the kind of {name!r} must be text or vector, not {brief(kind)}")
    if not named:
        return (SOLE_FIELDS["vector" if _speaks_of_vectors(recipe) else "text"],)
    return tuple(
        replace(field, kind=field.kind or field_kinds.get(field.name, "text")) for field in named
    )


def _speaks_of_vectors(recipe: Recipe) -> bool:
    if recipe.vector_field == "":  # which ignores vectors, so only an encoder could bring any
        return bool(recipe.encoder)
    pruning = recipe.min_weight, recipe.top_terms, recipe.mass
    return any((recipe.vector_field, recipe.encoder, recipe.query_encoder, *pruning))
