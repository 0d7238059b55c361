"""What to search for."""

from collections.abc import Iterable, Mapping
from operator import index
from reprlib import repr as brief
from typing import Any

import msgspec
from msgspec.structs import force_setattr

from asc_contract.errors import InvalidQueryError
from asc_contract.limits import MAX_QUERY_CHARACTERS
from asc_contract.values import column_names

ID_COLUMNS = ("id", "_id", "qid", "query_id")


class Query(msgspec.Struct, frozen=True, gc=False, repr_omit_defaults=True):
    """A text, or a vector that maps terms to weights. Raises InvalidQueryError.

    The vector may be given in any form that `weights_by_term` takes. The core checks its terms and
    weights one by one as it plans the query, with the compiled code that checks a document's.
    """

    text: str = ""
    vector: Mapping[Any, Any] | None = None

    def __post_init__(self) -> None:
        text, vector = self.text, self.vector
        try:
            if vector is not None:
                if text != "":
                    raise ValueError("a query takes a text or a vector, but not both")
                if (by_term := weights_by_term(vector)) is not vector:
                    force_setattr(self, "vector", by_term)
            elif not isinstance(text, str):
                raise ValueError(f"a query's text must be a string, not {brief(text)}")
            elif len(text) > MAX_QUERY_CHARACTERS:
                raise too_long(len(text))
            elif not text.isascii():
                text.encode()
        except ValueError as error:
            cause = "a query is not valid text: " * isinstance(error, UnicodeError) + str(error)
            raise InvalidQueryError(cause) from None


QueryLike = Query | str | Mapping[Any, Any]  # or a row of a SciPy matrix


def as_query(given: QueryLike) -> Query:
    if isinstance(given, str):
        return Query(given)
    if isinstance(given, (dict, Mapping)) or hasattr(given, "tocoo"):
        return Query("", given)  # type: ignore[arg-type]
    if not isinstance(given, Query):
        raise InvalidQueryError(f"a query must be text or a mapping, not {brief(given)}")
    return given


def too_long(characters: int) -> InvalidQueryError:
    limit = MAX_QUERY_CHARACTERS
    return InvalidQueryError(f"a query has {characters} characters; the limit is {limit}")


def listed_queries(queries: Any) -> list[Any]:
    """The queries in an iterable, a sparse matrix, or a table with one column besides its ids."""
    if hasattr(queries, "tocsr"):
        return list(queries.tocsr())
    if (names := column_names(queries)) is not None:
        others = [name for name in names if str(name).lower() not in ID_COLUMNS]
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


def weights_by_term(vector: Any) -> dict[Any, Any]:
    """A document's or a query's vector as a dict, in which a numeric term is its decimal digits.

    It takes weights by term, {"indices": [...], "values": [...]}, or a row of a SciPy matrix.
    Raises ValueError.
    """
    if type(vector) is not dict:
        if hasattr(vector, "tocoo") and vector.shape[:-1] in ((), (1,)):
            (row := vector.tocoo(copy=True)).sum_duplicates()
            return _paired(row.col, row.data)
        if not isinstance(vector, Mapping):
            raise ValueError(f"a vector must be a mapping, not {brief(vector)}")
        vector = dict(vector)
    has_two_keys = "indices" in vector and vector.keys() == {"indices", "values"}
    if has_two_keys and all(map(_is_list, vector.values())):
        return _paired(vector["indices"], vector["values"])
    is_by_term = isinstance(next(iter(vector), ""), str)
    return vector if is_by_term else _paired(vector.keys(), vector.values())


def _paired(indices: Any, values: Any) -> dict[str, Any]:
    """Weights by term, from a list of each. Raises ValueError."""
    terms, weights = (x.tolist() if hasattr(x, "tolist") else list(x) for x in (indices, values))
    if len(terms) != len(weights):
        raise ValueError(f"a vector has {len(terms)} indices but {len(weights)} values")
    is_plain = set(map(type, terms)) <= {int, str}
    vector = dict(zip(map(str if is_plain else _term, terms), weights, strict=True))
    if len(vector) < len(terms):
        raise ValueError("a vector has an index twice")
    return vector


def _term(given: Any) -> str:
    if isinstance(given, str):
        return given
    try:
        if not isinstance(given, bool):
            return str(index(given))
    except TypeError:
        pass
    raise ValueError(f"term {brief(given)} is not a string, and an index must be an integer")


def _is_list(value: Any) -> bool:
    is_sized = hasattr(value, "__len__") and not isinstance(value, str | bytes | Mapping)
    return is_sized and getattr(value, "ndim", 1) == 1


def _without_nulls(query: Any) -> Any:
    """In a column of structs, Arrow gives each vector all the column's terms, with None in gaps."""
    return {k: v for k, v in query.items() if v is not None} if type(query) is dict else query
