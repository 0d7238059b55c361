"""The API as a table. The application and its OpenAPI document are both made from it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from asc_contract.answer import Document, VectorDocument
from asc_contract.commit import Commit
from asc_contract.schema import IndexSchema, Topology
from asc_gateway import bodies, calls, replies
from asc_gateway.failures import Failure

JSON, NDJSON = "application/json", "application/x-ndjson"


@dataclass(frozen=True)
class ApiRoute:
    name: str
    summary: str
    call: Callable[..., Any]
    keys: type[bodies.Body]  # of a POST's body, or a GET's query parameters
    replies: tuple[type, ...]  # what the answer, or each of its lines, can be
    method: str = "POST"
    is_long: bool = False
    is_write: bool = False
    is_streamed: bool = False
    keys_beside_lines: type[bodies.Body] | None = None  # if the body can be NDJSON

    @property
    def path(self) -> str:
        return f"/v1/{self.name}"


ROUTES = (
    ApiRoute("search", "The k best documents", calls.search, bodies.Search, (replies.Result,)),
    ApiRoute(
        "batch",
        "Many searches with the same options",
        calls.batch,
        bodies.Batch,
        (replies.Results,),
        is_long=True,
    ),
    ApiRoute("get", "Stored documents, by id", calls.get, bodies.Get, (replies.Documents,)),
    ApiRoute(
        "scan",
        "Every document that passes a filter, one a line, and then a line with `end`",
        calls.scan,
        bodies.Scan,
        (Document, VectorDocument, replies.ScanEnd, Failure),
        is_long=True,
        is_streamed=True,
    ),
    ApiRoute("schema", "The index's fields", calls.schema, bodies.Schema, (IndexSchema,), "GET"),
    ApiRoute("topology", "The index's size", calls.topology, bodies.Body, (Topology,), "GET"),
    ApiRoute(
        "add",
        "Add or replace documents, all or none",
        calls.add,
        bodies.Add,
        (Commit,),
        is_long=True,
        is_write=True,
        keys_beside_lines=bodies.AddLines,
    ),
    ApiRoute(
        "delete",
        "Delete documents, by id or by filter",
        calls.delete,
        bodies.Delete,
        (Commit,),
        is_long=True,
        is_write=True,
    ),
    ApiRoute(
        "update",
        "Change a document's metadata, by a JSON merge patch",
        calls.update,
        bodies.Update,
        (Commit,),
        is_long=True,
        is_write=True,
    ),
)
