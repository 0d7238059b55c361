"""The OpenAPI document is valid, lists what the SDK takes, and describes the real answers."""

import inspect
from pathlib import Path

import pytest

from asc_client import AscError, AsyncClient, Query, SearchOptions
from asc_contract import errors
from support.gateways import started

spec_validator = pytest.importorskip("openapi_spec_validator")
jsonschema = pytest.importorskip("jsonschema")

MANUAL = Path(__file__).parents[2] / "docs/http.md"
EVERYTHING = {"fields": ["title", "text", "metadata"], "highlight": True, "explain": True}
EVERYTHING |= {"count": True, "facets": ["year", "firm"], "filter": {"year": 2021}}
EXAMPLES = [
    ("search", {"query": "tax"}),
    ("search", {"query": {"syntax": "tax -swap", "min_match": "all"}, **EVERYTHING}),
    ("search", {"query": "tax", "generation": 99}),
    ("batch", {"queries": ["tax", {"vector": {"bond": 1}}], **EVERYTHING}),
    ("get", {"ids": ["d001", 7]}),
    ("scan", {}),
    ("scan", {"vectors": True}),
    ("schema", None),
    ("topology", None),
    ("add", {"documents": [{"id": "new", "text": "tax"}], "idempotency_key": "one"}),
    ("add", {"documents": [{"id": "other", "text": "tax"}], "idempotency_key": "one"}),
    ("update", {"id": "new", "metadata": {"year": 1999}}),
    ("update", {"id": "absent", "metadata": {}}),
    ("delete", {"ids": ["new", "absent"]}),
]


@pytest.fixture(scope="module")
def spec(local):
    return local.get("/v1/openapi.json").json


def keys_of(spec, route):
    (operation,) = spec["paths"][f"/v1/{route}"].values()
    if "requestBody" not in operation:
        return {parameter["name"]: parameter for parameter in operation["parameters"]}
    reference = operation["requestBody"]["content"]["application/json"]["schema"]["$ref"]
    return spec["components"]["schemas"][reference.rpartition("/")[2]]["properties"]


def test_it_is_valid(spec):
    spec_validator.validate(spec)


def test_it_lists_the_routes_that_there_are(spec, local):
    listed = local.get("/v1/").json["error"]["message"].partition("there are ")[2].split(", ")
    assert {path for path in listed if path.startswith("/v1")} == {
        *spec["paths"],
        "/v1/openapi.json",
    }
    calls = {name for name in dir(AsyncClient) if not name.startswith("_")}
    calls -= {"open", "connect", "close", "daemons"}
    assert {f"/v1/{name.removeprefix('search_')}" for name in calls} == spec["paths"].keys()


@pytest.mark.parametrize("call", "search search_batch get scan schema add delete update".split())
def test_a_route_takes_and_describes_each_argument_of_its_call(spec, call):
    """The options for reading files are left out, as a request can name no file."""
    names = set(inspect.signature(getattr(AsyncClient, call)).parameters) - {"self", "reading"}
    if "options" in names:
        names = names - {"options"} | SearchOptions.__annotations__.keys()
    keys = keys_of(spec, call.removeprefix("search_"))
    assert keys.keys() == names
    assert [name for name, schema in keys.items() if "description" not in schema] == []


def test_a_query_has_each_part_of_the_sdks(spec):
    parts = spec["components"]["schemas"]["QueryObject"]["properties"]
    assert parts.keys() == {*Query.__struct_fields__, "syntax"}
    parameters = spec["paths"]["/v1/add"]["post"]["parameters"]
    beside_lines = {each["name"] for each in parameters if each["in"] == "query"}
    assert beside_lines == keys_of(spec, "add").keys() - {"documents"}


def test_each_error_has_a_status_and_a_line_in_the_manual():
    from asc_gateway.failures import STATUSES, Code, failure_of

    manual = MANUAL.read_text("utf-8").splitlines()
    for code in Code:
        assert any(f"| {STATUSES[code]} |" in row and f"`{code.value}`" in row for row in manual)
    kinds = [each for each in vars(errors).values() if isinstance(each, type)]
    unlisted = {kind for kind in kinds if failure_of(kind("")).code is Code.UNAVAILABLE}
    assert unlisted == {
        AscError,
        errors.CoreError,
        errors.EvaluationError,
        errors.ShardUnavailableError,
        errors.TopologyError,
    }


def test_real_requests_and_answers_fit_it(spec, copy):
    # With the objects closed, a key that the document lacks is a failure too.
    schemas = spec["components"]["schemas"]
    closed = {name: each | {"additionalProperties": False} for name, each in schemas.items()}

    def check(value, described):
        jsonschema.validate(value, described["schema"] | {"components": {"schemas": closed}})

    with started(copy, writable=True) as caller:
        for route, body in EXAMPLES:
            (operation,) = spec["paths"][f"/v1/{route}"].values()
            if body is not None:
                check(body, operation["requestBody"]["content"]["application/json"])
            reply = caller.get(f"/v1/{route}") if body is None else caller.post(route, body)
            response = operation["responses"][str(reply.status)]
            if reply.status != 200:
                assert reply.status in (404, 409, 410), reply.content
                response = spec["components"]["responses"][str(reply.status)]
            for line in reply.lines[-2:]:
                check(line, response["content"][reply.headers["Content-Type"]])
    assert {f"/v1/{route}" for route, _ in EXAMPLES} == spec["paths"].keys()
