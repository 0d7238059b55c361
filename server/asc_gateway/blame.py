"""Finds the part of a request that one of the SDK's errors is about."""

import re
from collections.abc import Mapping
from typing import Any

from asc_contract import errors
from asc_contract.options import Options
from asc_contract.writes import checked_key, ids_to_delete

RECORD_NUMBER = re.compile(r"record (\d+)\b")  # the SDK counts from 1
FIRST_WORD = re.compile(r"\w+")
WRITE_CHECKS = {"idempotency_key": checked_key, "ids": ids_to_delete, "delete_ids": ids_to_delete}
KEYS_BY_ERROR = {
    errors.DocumentNotFoundError: ("id",),
    errors.KeyReusedError: ("idempotency_key",),
    errors.GenerationNotFoundError: ("generation", "min_generation"),
    errors.InputError: ("documents", "metadata", "query", "queries", "ids"),
    errors.InvalidQueryError: ("query", "delete_where", "filter", "ids"),
}


def where_is(error: Exception, given: Mapping[str, Any], in_parameters: bool) -> str | None:
    """`given` is the body's keys or, if `in_parameters`, the query parameters."""
    if isinstance(error, errors.InvalidQueryError) and error.query_index is not None:
        return f"$.queries[{error.query_index}]"
    if isinstance(error, errors.InputError) and (found := RECORD_NUMBER.match(str(error))):
        if in_parameters:
            return found[0]
        if "documents" in given:
            return f"$.documents[{int(found[1]) - 1}]"
    key = _key_at_fault(error, given)
    return key and ("?" if in_parameters else "$.") + key


def _key_at_fault(error: Exception, given: Mapping[str, Any]) -> str | None:
    if isinstance(error, errors.InvalidQueryError | errors.InputError):
        if (word := FIRST_WORD.match(str(error))) and word[0] in given:
            return word[0]
        for name in given:
            if _refusal_of(name, given) == str(error):
                return name
    usual = (key for kind, keys in KEYS_BY_ERROR.items() if isinstance(error, kind) for key in keys)
    return next(filter(given.__contains__, usual), None)


def _refusal_of(name: str, given: Mapping[str, Any]) -> str | None:
    """What the SDK says of this key, without the others."""
    try:
        if name in WRITE_CHECKS:
            WRITE_CHECKS[name](given[name])
        elif name in Options.__struct_fields__:
            Options.of({key: given[key] for key in (name, "algorithm") if key in given})
    except errors.CoreError as error:
        return str(error)
    return None
