"""Checks the types of a call's arguments.

The shards check the values, so that every client gets the same messages.
"""

from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from numbers import Real
from operator import index
from reprlib import repr as brief
from typing import Any
from uuid import UUID

from asc_client.job import Options, Query
from asc_contract.errors import InvalidQueryError

MAX_TIMEOUT = 1e6  # gRPC takes a deadline that overflows as already passed
MAX_COUNT = 2**63  # more than any shard holds, and it fits the wire
MAX_ID_DIGITS = 4000  # more than any id has; writing out 1E+999999999 would take minutes
QUERY_IDS = ("id", "_id", "qid", "query_id")


def checked_queries(queries: Sequence[Any], is_batch: bool) -> Sequence[Query]:
    """Each as text, or as weights by term."""
    checked: list[Query] = []
    try:
        for query in queries:
            if isinstance(query, str):
                query.encode()
            elif not (type(query) is dict and _is_by_term(query)):
                query = _by_term(query)
            checked.append(query)
    except ValueError as error:
        cause = "a query is not valid text: " * isinstance(error, UnicodeError) + str(error)
        raise InvalidQueryError(cause, len(checked) if is_batch else None) from None
    return checked


def listed_queries(queries: Any) -> list[Any]:
    """From an iterable, a sparse matrix, or a table that has one column besides its ids."""
    if hasattr(queries, "tocsr"):
        return list(queries.tocsr())
    if (names := _column_names(queries)) is not None:
        others = [name for name in names if str(name).lower() not in QUERY_IDS]
        if len(others) != 1:
            raise InvalidQueryError(
                f"the table has {brief(names)}; pass its column of queries alone"
            )
        queries = queries[others[0]]
    if isinstance(queries, str | Mapping) or not isinstance(queries, Iterable):
        raise InvalidQueryError(f"queries must be a list of queries, not {brief(queries)}")
    if hasattr(queries, "to_pylist"):
        return list(map(_without_nulls, queries.to_pylist(maps_as_pydicts="strict")))
    return list(queries)


def checked_ids(ids: Any) -> list[str]:
    """From an iterable, or a table of one column: any of several could be the index's id."""
    if (names := _column_names(ids)) is not None:
        labels = list(filter(None, getattr(getattr(ids, "index", None), "names", ())))
        if len(names) != 1 or labels:
            shown = brief(labels + names)
            raise InvalidQueryError(f"the table has {shown}; pass its column of ids alone")
        ids = ids[names[0]]
    if isinstance(ids, str | bytes) or not isinstance(ids, Iterable):
        raise InvalidQueryError(f"ids must be a list of strings or integers, not {brief(ids)}")
    try:
        return list(map(id_text, ids.to_pylist() if hasattr(ids, "to_pylist") else ids))
    except ValueError as error:
        raise InvalidQueryError(f"ids must be a list of ids: {error}") from None


def id_text(id_: Any) -> str:
    """An integer or a whole decimal becomes its digits, and a UUID its text, as in a corpus."""
    try:
        if isinstance(id_, str):
            return id_.encode().decode()
        if isinstance(id_, UUID):
            return str(id_)
        if isinstance(id_, Decimal) and id_.is_finite() and id_.adjusted() < MAX_ID_DIGITS:
            id_ = int(id_) if id_ == int(id_) else id_
        if not isinstance(id_, bool):
            return str(index(id_))
    except (TypeError, UnicodeEncodeError):
        pass
    raise ValueError(f"the id must be a string or an integer, not {brief(id_)}")


def checked_count(name: str, count: int) -> int:
    try:
        if (checked := index(count)) >= 1:
            return checked if checked < MAX_COUNT else MAX_COUNT
    except TypeError:
        pass
    raise InvalidQueryError(f"{name} must be an integer, 1 or more, not {count!r}")


def checked_timeout(seconds: float, name: str = "timeout") -> float:
    if not (isinstance(seconds, (float, int, Real)) and seconds > 0):
        raise InvalidQueryError(f"{name} must be a number of seconds above 0, not {seconds!r}")
    return float(min(seconds, MAX_TIMEOUT))


def _column_names(given: Any) -> list[Any] | None:
    """None unless it is a table. Iterating over a table gives its columns, and not its rows."""
    for attribute in ("column_names", "columns"):
        if hasattr(type(given), attribute):  # a pandas Series has an attribute for each label
            return None if (names := getattr(given, attribute)) is None else list(names)
    return None


def _without_nulls(query: Any) -> Any:
    """Arrow gives every vector of a column the terms of them all, with None for those it lacks."""
    return {k: v for k, v in query.items() if v is not None} if type(query) is dict else query


def _is_by_term(query: Mapping[Any, Any]) -> bool:
    if "indices" in query and hasattr(query["indices"], "__len__"):
        return False
    return isinstance(next(iter(query), ""), str)


def _by_term(query: Any) -> Mapping[Any, Any]:
    """A term that is a number is its decimal digits, as it is in a corpus."""
    if hasattr(query, "tocoo") and query.shape[:-1] in ((), (1,)):
        (row := query.tocoo(copy=True)).sum_duplicates()
        indices, values = row.col, row.data
    elif not isinstance(query, Mapping):
        raise ValueError(f"a query must be text or a mapping, not {brief(query)}")
    elif _is_by_term(query):
        return query
    elif query.keys() == {"indices", "values"}:
        indices, values = query["indices"], query["values"]
    else:
        indices, values = query.keys(), query.values()
    try:
        terms = [term if isinstance(term, str) else str(index(term)) for term in indices]
        weights = dict(zip(terms, values, strict=True))
    except (TypeError, ValueError):
        raise ValueError(
            f"each weight needs a term, as text or an integer, in {brief(query)}"
        ) from None
    if len(weights) < len(terms):
        raise ValueError("a vector names a term twice")
    return weights


def checked_options(given: dict[str, Any]) -> Options:
    try:
        options = Options(**given)
    except TypeError:
        known = ("k", *Options.__struct_fields__, "fanout", "timeout", "allow_partial")
        unknown = min(given.keys() - known)
        raise TypeError(f"there is no option {unknown!r}; there are {', '.join(known)}") from None
    try:
        options.mu, options.eta = float(options.mu), float(options.eta)
    except (TypeError, ValueError, OverflowError):
        raise InvalidQueryError(
            f"mu and eta must be numbers: {brief(options.mu)}, {brief(options.eta)}"
        ) from None
    if not (
        options.algorithm and isinstance(options.algorithm, str) and options.algorithm.isascii()
    ):
        raise InvalidQueryError(f"algorithm must be a name, not {options.algorithm!r}")
    if options.time_budget is not None:
        options.time_budget = checked_timeout(options.time_budget, "time_budget")
    if options.cluster_budget is not None:
        options.cluster_budget = checked_count("cluster_budget", options.cluster_budget)
    if options.postings_budget is not None:
        options.postings_budget = checked_count("postings_budget", options.postings_budget)
    if type(fields := options.fields) is not tuple or fields:
        listed = isinstance(fields, Iterable) and not isinstance(fields, str)
        options.fields = list(map(str, fields if listed else filter(None, [fields])))
        if not "".join(options.fields).isascii():
            raise InvalidQueryError(f"a field must be a name, in {brief(options.fields)}")
    if options.explain is not False:
        options.explain = bool(options.explain)
    return options
