"""Reads JSON and query parameters into bodies, and says where they are wrong."""

import json
import re
from functools import cache
from reprlib import repr as brief
from typing import Any, TypeVar
from urllib.parse import parse_qsl

import msgspec

from asc_gateway.bodies import Body, QueryObject
from asc_gateway.failures import Code, HttpError
from asc_gateway.limits import MAX_DEPTH

SomeBody = TypeVar("SomeBody", bound=Body)

MSGSPEC_PATH = re.compile(r"(.*) - at `(\$[^`]*)`", re.DOTALL)
UNKNOWN_KEY = re.compile(r"Object contains unknown field `(.*)`", re.DOTALL)
MISSING_KEY = re.compile(r"Object missing required field `(.*)`")
TEXT_PARAMETERS = ("idempotency_key",)  # the others are JSON: a number, a filter or a list
LONGEST_SHOWN = 200


def parse_body(content: bytes, kind: type[SomeBody]) -> SomeBody:
    try:
        body: SomeBody = _decode(content, kind, "$")
    except msgspec.ValidationError as error:
        raise _mismatch(str(error), kind) from None
    _refuse_repeated_keys(content, "$")
    return body


def parse_document(line: bytes, number: int) -> dict[str, Any]:
    where = f"line {number}"
    try:
        document: dict[str, Any] = _decode(line, dict, where)
    except msgspec.ValidationError as error:
        raise _invalid(f"each line must be a document: {error}", where) from None
    return document


def parse_parameters(query_string: bytes, kind: type[SomeBody]) -> SomeBody:
    try:
        pairs = parse_qsl(query_string.decode(), keep_blank_values=True, errors="strict")
    except UnicodeError:
        raise _invalid("the query parameters are not UTF-8", "?") from None
    types, given = kind.__annotations__, dict[str, Any]()
    for name, text in pairs:
        where = f"?{name[:LONGEST_SHOWN]}"
        if name not in kind.__struct_fields__:
            known = ", ".join(kind.__struct_fields__) or "none here"
            raise _invalid(f"there is no query parameter {brief(name)}; there are {known}", where)
        if name in given:
            raise _invalid(f"{name} is given twice", where)
        if name in TEXT_PARAMETERS:
            given[name] = text
            continue
        try:
            given[name] = _decode(text.encode(), types[name], where)
        except msgspec.ValidationError as error:
            raise _invalid(f"{name}: {error}", where) from None
        _refuse_repeated_keys(text.encode(), where)
    return kind(**given)


def _decode(content: bytes, kind: Any, where: str) -> Any:
    """Leaves a ValidationError, which means JSON of another shape, for the caller to explain."""
    try:
        decoded = _decoder(kind).decode(content)
        is_too_deep = _is_too_deep(content)
    except msgspec.ValidationError:
        raise
    except (msgspec.DecodeError, UnicodeError) as error:
        cause = "it is not UTF-8" if isinstance(error, UnicodeError) else error
        raise _invalid(f"this is not JSON: {cause}", where) from None
    except RecursionError:
        is_too_deep = True
    if is_too_deep:
        raise _invalid(f"the JSON nests deeper than {MAX_DEPTH} levels", where)
    return decoded


@cache
def _decoder(kind: Any) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(kind)


def _is_too_deep(content: bytes) -> bool:
    if content.count(b"{") + content.count(b"[") <= MAX_DEPTH:
        return False
    containers, depth = [msgspec.json.decode(content)], 0
    while containers := [each for each in containers if type(each) in (dict, list)]:
        depth += 1
        containers = [v for c in containers for v in (c.values() if type(c) is dict else c)]
    return depth > MAX_DEPTH


def _distinct(pairs: list[tuple[str, Any]]) -> None:
    seen = set()
    for key, _ in pairs:
        if key in seen:
            raise KeyError(key)
        seen.add(key)


# Only the keys matter, so it keeps no object and converts no number.
_visit_objects = json.JSONDecoder(
    object_pairs_hook=_distinct, parse_int=len, parse_float=len
).decode


def _refuse_repeated_keys(content: bytes, where: str) -> None:
    """msgspec keeps the last of them, and a filter that loses a condition deletes too much."""
    try:
        _visit_objects(content.decode(errors="replace"))
    except KeyError as error:
        raise _invalid(f"the key {brief(error.args[0])} comes twice in one object", where) from None
    except RecursionError:  # in a value that a repeated key has replaced
        raise _invalid(f"the JSON nests deeper than {MAX_DEPTH} levels", where) from None


def _mismatch(message: str, kind: type[Body]) -> HttpError:
    cause, path = found.groups() if (found := MSGSPEC_PATH.fullmatch(message)) else (message, "$")
    if missing := MISSING_KEY.fullmatch(cause):
        return _invalid(f"{missing[1]} is missing", f"{path}.{missing[1]}")
    if not (unknown := UNKNOWN_KEY.fullmatch(cause)):
        return _invalid(f"{path}: {cause}", path)
    key, known = (
        unknown[1][:LONGEST_SHOWN],
        (kind if path == "$" else QueryObject).__struct_fields__,
    )
    advice = f"there are {', '.join(known)}"
    if path != "$":
        advice += '. Weights by term go in {"vector": {...}}'
    elif key in QueryObject.__struct_fields__ and "k" in known:
        advice = f'it is part of the query: {{"query": {{"{key}": ...}}}}'
    return _invalid(f"there is no key {key!r} here; {advice}", f"{path}.{key}")


def _invalid(message: str, where: str) -> HttpError:
    return HttpError(Code.INVALID_REQUEST, message, where)
