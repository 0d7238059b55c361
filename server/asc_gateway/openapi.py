"""The OpenAPI document, made from the same table and types that requests are read with."""

from http import HTTPStatus
from importlib.metadata import version
from typing import Any

import msgspec

from asc_contract.options import ALGORITHMS, STORED_FIELDS
from asc_gateway.bodies import QueryObject
from asc_gateway.failures import CODES_BY_STATUS, Failure
from asc_gateway.meanings import MEANINGS
from asc_gateway.routes import JSON, NDJSON, ROUTES, ApiRoute

Json = dict[str, Any]

REFERENCE = "#/components/schemas/{name}"
ONLY_IN_WRITES = (404, 409)
KEY_HEADER = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "The same as `idempotency_key`.",
    "schema": {"type": "string"},
}


def document() -> Json:
    keys = [QueryObject, *(r.keys for r in ROUTES), *(r.keys_beside_lines for r in ROUTES)]
    key_types = list(filter(None, keys))
    types = [*key_types, Failure, *(reply for route in ROUTES for reply in route.replies)]
    _, schemas = msgspec.json.schema_components(types, ref_template=REFERENCE)
    for kind in key_types:
        for name, schema in schemas[kind.__name__]["properties"].items():
            _describe(name, schema)
    paths = {route.path: {route.method.lower(): _operation(route, schemas)} for route in ROUTES}
    for route in filter(_has_parameters, ROUTES):  # these keys are listed as parameters
        del schemas[(route.keys_beside_lines or route.keys).__name__]
    return {
        "openapi": "3.1.0",
        "info": {"title": "ASC", "version": version("asc-search")},
        "security": [{}, {"token": []}],
        "paths": paths,
        "components": {
            "schemas": schemas,
            "responses": {str(status): _failure(status) for status in CODES_BY_STATUS},
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _describe(name: str, schema: Json) -> None:
    if name in MEANINGS:
        schema["description"] = MEANINGS[name]
    if name == "algorithm":
        schema["enum"] = list(ALGORITHMS)
    elif name == "fields":
        one = {"type": "string", "enum": list(STORED_FIELDS)}
        schema["anyOf"] = [{"type": "array", "items": one}, one]


def _has_parameters(route: ApiRoute) -> bool:
    return route.method == "GET" or route.keys_beside_lines is not None


def _operation(route: ApiRoute, schemas: Json) -> Json:
    replies = list(map(_reference, route.replies))
    answer = {"schema": {"anyOf": replies} if route.is_streamed else replies[0]}
    content = {NDJSON if route.is_streamed else JSON: answer}
    responses: Json = {"200": {"description": route.summary, "content": content}}
    for status in CODES_BY_STATUS:
        if route.is_write or status not in ONLY_IN_WRITES:
            responses[str(status)] = {"$ref": f"#/components/responses/{status}"}
    operation: Json = {"operationId": route.name, "summary": route.summary, "responses": responses}
    operation["parameters"] = [KEY_HEADER] if route.is_write else []
    if _has_parameters(route):
        keys = schemas[(route.keys_beside_lines or route.keys).__name__]["properties"]
        note = " Only with NDJSON." * (route.keys_beside_lines is not None)
        operation["parameters"] += [_parameter(name, keys[name], note) for name in keys]
    if route.method == "POST":
        accepted: Json = {JSON: {"schema": _reference(route.keys)}}
        if route.keys_beside_lines:
            accepted[NDJSON] = {"schema": {"type": "object", "description": "A document a line."}}
        operation["requestBody"] = {"required": True, "content": accepted}
    return operation


def _parameter(name: str, schema: Json, note: str) -> Json:
    parameter = {"name": name, "in": "query", "description": schema["description"] + note}
    kinds = [kind for kind in schema["anyOf"] if kind != {"type": "null"}]
    if len(kinds) > 1 or kinds[0]["type"] == "array":  # a filter, or ids
        return parameter | {"content": {JSON: {"schema": {"anyOf": kinds}}}}
    return parameter | {"schema": kinds[0]}


def _failure(status: int) -> Json:
    codes = ", ".join(f"`{code.value}`" for code in CODES_BY_STATUS[status])
    description = f"{HTTPStatus(status).phrase}: {codes}"
    return {"description": description, "content": {JSON: {"schema": _reference(Failure)}}}


def _reference(kind: type) -> Json:
    return {"$ref": REFERENCE.format(name=kind.__name__)}
