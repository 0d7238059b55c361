"""What the retrievers for LangChain, LlamaIndex and Haystack have in common."""

from collections.abc import Mapping
from typing import Any

from asc_client import Hit
from asc_contract.options import STORED_FIELDS


def combined(own: Mapping[str, Any], call: Mapping[str, Any]) -> dict[str, Any]:
    """The options of a search. A call's replace the retriever's own, but both filters must hold."""
    options = {"fields": STORED_FIELDS, **own, **call}
    if (own_filter := own.get("filter")) is not None:
        given = call.get("filter")
        options["filter"] = own_filter if given is None else {"$and": [own_filter, given]}
    return options


def metadata_of(hit: Hit) -> dict[str, Any]:
    """The hit's metadata, with its title and snippet unless it has fields of those names."""
    added: dict[str, Any] = {"title": hit.title} if hit.title else {}
    if hit.snippet:
        added |= {"snippet": hit.snippet.text, "snippet_matches": hit.snippet.matches}
    return added | (hit.metadata or {})
