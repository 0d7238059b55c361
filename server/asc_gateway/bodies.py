"""What a request may hold: its keys, and their types in JSON. The SDK checks their values."""

from collections.abc import Iterator, Sequence
from itertools import compress
from operator import is_not
from typing import TYPE_CHECKING, Any, Literal

import msgspec
from msgspec.structs import astuple

from asc_contract.options import DEFAULT_K, DEFAULT_OPTIONS, SearchOptions
from asc_contract.query import Query

Id = str | int
Filter = dict[str, Any] | list[dict[str, Any]] | None  # a list means $and
Vector = dict[str, float | list[int | float | str]]  # the lists are "indices" and "values"


class Body(msgspec.Struct, forbid_unknown_fields=True):
    def keywords(self) -> dict[str, Any]:
        """The keys that were given, so that the SDK's own defaults apply to the rest."""
        names, defaults, values = self.__struct_fields__, self.__struct_defaults__, astuple(self)
        required = (msgspec.NODEFAULT,) * (len(names) - len(defaults))
        is_given = map(is_not, values, required + defaults)
        return dict(compress(zip(names, values, strict=True), is_given))


class QueryObject(Body):
    """A query with a vector or clauses, or in a search box's syntax."""

    text: str | None = None
    syntax: str | None = None
    vector: Vector | None = None
    must: list[str] | str | None = None
    must_not: list[str] | str | None = None
    min_match: int | Literal["all"] | None = None

    def as_query(self) -> Query:
        """Raises InvalidQueryError."""
        parts = self.keywords()
        if (typed := parts.pop("syntax", None)) is None:
            return Query(**parts)
        rest, parsed = Query(**parts), Query.parse(typed)
        text = " ".join(filter(None, (parsed.text, rest.text)))
        must, must_not = (*parsed.must, *rest.must), (*parsed.must_not, *rest.must_not)
        return Query(text, rest.vector, must, must_not, rest.min_match)


def _search_options() -> Iterator[tuple[str, Any, Any]]:
    """They come from the SDK's own list, so a new option needs no code here."""
    yield "k", int, DEFAULT_K
    for name, kind in SearchOptions.__annotations__.items():
        default = getattr(DEFAULT_OPTIONS, name, None)
        if name == "filter":
            yield name, Filter, None
        elif kind == Sequence[str]:
            yield name, list[str] | str, default  # one name stands for a list of one
        else:
            yield name, kind, None if default == () else default


def _with_search_options(name: str, first: tuple[str, Any]) -> type[msgspec.Struct]:
    return msgspec.defstruct(name, [first, *_search_options()], bases=(Body,), module=__name__)


if TYPE_CHECKING:
    Search = Batch = Body
else:
    Search = _with_search_options("Search", ("query", str | QueryObject))
    Batch = _with_search_options("Batch", ("queries", list[str | QueryObject]))


class Get(Body):
    ids: list[Id]
    filter: Filter = None
    generation: int | None = None
    min_generation: int | None = None
    timeout: float | None = None


class Scan(Body):
    filter: Filter = None
    vectors: bool = False
    generation: int | None = None
    min_generation: int | None = None
    timeout: float | None = None
    allow_partial: bool = False


class Schema(Body):
    generation: int | None = None
    min_generation: int | None = None
    timeout: float | None = None


class Add(Body):
    # Only objects: the SDK would take a string for the path of a file on this machine.
    documents: list[dict[str, Any]]
    delete_where: Filter = None
    delete_ids: list[Id] | None = None
    idempotency_key: str | None = None
    timeout: float | None = None


class AddLines(Body):
    """The query parameters of an add whose body is NDJSON."""

    delete_where: Filter = None
    delete_ids: list[Id] | None = None
    idempotency_key: str | None = None
    timeout: float | None = None


class Delete(Body):
    ids: list[Id] | None = None
    filter: Filter = None
    idempotency_key: str | None = None
    timeout: float | None = None


class Update(Body):
    id: Id
    metadata: dict[str, Any]
    idempotency_key: str | None = None
    timeout: float | None = None
