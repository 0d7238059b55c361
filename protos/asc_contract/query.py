"""What to search for."""

from collections.abc import Iterable, Mapping, Sequence
from operator import index
from reprlib import repr as brief
from typing import Any, Literal

import msgspec
from msgspec.structs import force_setattr

from asc_contract.errors import InvalidQueryError
from asc_contract.limits import MAX_CLAUSES, MAX_QUERY_CHARACTERS
from asc_contract.syntax import parse_syntax
from asc_contract.values import column_names

ID_COLUMNS = ("id", "_id", "qid", "query_id")
_NO_CLAUSES: Sequence[str] = ()


class Query(msgspec.Struct, frozen=True, gc=False, repr_omit_defaults=True):
    """What to score, and what a hit must have. Raises InvalidQueryError.

    The text scores in the index's fields of text, and the vector in its fields of vectors. The
    vector may be given in any form that `weights_by_term` takes. The core checks its terms and
    weights one by one as it plans the query, with the compiled code that checks a document's.

    The other three are clauses, which restrict the hits and add nothing to a score.
    """

    text: str = ""
    vector: Mapping[Any, Any] | None = None
    must: Sequence[str] = ()  # each is a word or a phrase
    must_not: Sequence[str] = ()
    min_match: int | Literal["all"] | None = None  # how many of the text's distinct words

    def __post_init__(self) -> None:
        text, vector = self.text, self.vector
        try:
            if vector is not None and (by_term := weights_by_term(vector)) is not vector:
                force_setattr(self, "vector", by_term)
            if not isinstance(text, str):
                raise ValueError(f"a query's text must be a string, not {brief(text)}")
            if not (self.must is self.must_not is _NO_CLAUSES):
                text += self._check_clauses()
            if len(text) > MAX_QUERY_CHARACTERS:
                raise too_long(len(text))
            if not text.isascii():
                text.encode()
        except ValueError as error:
            cause = "a query is not valid text: " * isinstance(error, UnicodeError) + str(error)
            raise InvalidQueryError(cause) from None
        if self.min_match is not None:
            force_setattr(self, "min_match", _checked_min_match(self.min_match) or None)

    @staticmethod
    def parse(
        typed: str,
        *,
        vector: Mapping[Any, Any] | None = None,
        min_match: int | Literal["all"] | None = None,
    ) -> "Query":
        """Reads a search box's syntax, such as `goodwill +"change in control" -draft`."""
        text, must, must_not = parse_syntax(Query(typed).text)
        return Query(text, vector, must, must_not, min_match)

    @property
    def has_clauses(self) -> bool:
        return bool(self.must or self.must_not or self.min_match)

    def _check_clauses(self) -> str:
        """Returns their text, which counts towards the query's length."""
        must, must_not = _listed("must", self.must), _listed("must_not", self.must_not)
        force_setattr(self, "must", must)
        force_setattr(self, "must_not", must_not)
        if len(clauses := must + must_not) > MAX_CLAUSES:
            raise ValueError(f"a query has {len(clauses)} clauses; the limit is {MAX_CLAUSES}")
        return "".join(clauses)


def _listed(name: str, given: Any) -> tuple[str, ...]:
    """One string stands for a list of one."""
    if given is None or isinstance(given, str):
        return () if given is None else (given,)
    if isinstance(given, (list, tuple)) or (
        isinstance(given, Iterable) and not isinstance(given, Mapping)
    ):
        clauses = tuple(given)
        for clause in clauses:
            if not isinstance(clause, str):
                break
        else:
            return clauses
    raise ValueError(f"{name} must be a list of words and phrases, not {brief(given)}")


def _checked_min_match(given: Any) -> int | str:
    if isinstance(given, str) and given == "all":
        return given
    if isinstance(given, bool) or not hasattr(given, "__index__") or index(given) < 0:
        raise InvalidQueryError(f'min_match must be a number of words or "all", not {brief(given)}')
    # No query has more words, and this fits the wire.
    return min(index(given), MAX_QUERY_CHARACTERS + 1)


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
