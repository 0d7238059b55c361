"""The options that add clauses to the queries of a command."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from asc_cli.shared import together

if TYPE_CHECKING:
    from asc_contract.query import QueryLike


@dataclass(frozen=True)
class Clauses:
    syntax: bool
    must: tuple[str, ...]
    must_not: tuple[str, ...]
    min_match: Any

    def added_to(self, given: "QueryLike") -> "QueryLike":
        """Raises InvalidQueryError."""
        from asc_contract.query import Query, as_query

        if not (self.syntax or self.must or self.must_not or self.min_match):
            return given
        query = as_query(given)
        typed = Query.parse(query.text) if self.syntax else query
        must, must_not = (*typed.must, *self.must), (*typed.must_not, *self.must_not)
        return Query(typed.text, query.vector, must, must_not, self.min_match)


def _min_match(_: click.Context, __: click.Parameter, given: str | None) -> int | str | None:
    if given is None or given.lower() == "all":
        return given and "all"
    if not given.isdecimal() or len(given) > 9:
        raise click.BadParameter(f"{given!r} is neither a number of words nor all")
    return int(given)


_add_options = together(
    click.option("--syntax", is_flag=True, help='Read "a phrase", +required and -excluded.'),
    click.option("--must", multiple=True, metavar="TEXT", help="A word or phrase that hits have."),
    click.option("--must-not", multiple=True, metavar="TEXT", help="One that they do not have."),
    click.option(
        "--min-match",
        metavar="N|all",
        callback=_min_match,
        help="How many of the query's words a hit has.",
    ),
)


def clause_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the options to a command, which receives them as one argument, `clauses`."""

    @wraps(command)
    def with_clauses(**arguments: Any) -> Any:
        given = {name: arguments.pop(name) for name in Clauses.__dataclass_fields__}
        return command(clauses=Clauses(**given), **arguments)

    return _add_options(with_clauses)
