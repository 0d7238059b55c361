"""--queries, and the options that say how to read it."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from asc_cli.clauses import Clauses, clause_options
from asc_cli.shared import SOURCE, Decorator, encoding_option, field_options, given, together

if TYPE_CHECKING:
    from asc_client import Client
    from asc_contract.query import QueryLike

READING = ("encoding", "id_field", "text_field", "vector_field", "columns", "quoting")


@dataclass(frozen=True)
class QueryFile:
    path: Path
    reading: dict[str, Any]
    clauses: Clauses

    @property
    def encoding(self) -> str:
        return str(self.reading.get("encoding", "utf-8"))

    def read(self, kind: str) -> Mapping[str, "QueryLike"]:
        from asc_core.reading.options import ReadOptions
        from asc_core.reading.queries import read_queries

        queries = read_queries(self.path, kind, ReadOptions(**self.reading))
        if kind == "text" and not all(isinstance(query, str) for query in queries.values()):
            click.echo(
                "These queries are vectors and the index holds text, so their terms are analysed "
                "as weighted words. A learned model's vectors need an index of its vectors.",
                err=True,
            )
        return {id_: self._with_clauses(id_, query) for id_, query in queries.items()}

    def _with_clauses(self, id_: str, query: "QueryLike") -> "QueryLike":
        from asc_client import InvalidQueryError

        try:
            return self.clauses.added_to(query)
        except InvalidQueryError as error:
            raise InvalidQueryError(f"{self.path}: id {id_!r}: {error}") from None

    def check(
        self, client: "Client", queries: Mapping[str, "QueryLike"], boosts: Mapping[str, float]
    ) -> None:
        """Tries every query at k=1, so that an invalid one is reported before the long run."""
        with self.naming_the_query(list(queries)):
            client.search_batch(queries.values(), 1, boosts=boosts)

    @contextmanager
    def naming_the_query(self, ids: list[str]) -> Iterator[None]:
        """Rewrites an error about a position in the batch to name the file and the query's id."""
        from asc_client import InvalidQueryError

        try:
            yield
        except InvalidQueryError as error:
            if error.query_index is None:
                raise
            origin = f"{self.path}: id {ids[error.query_index]!r}"
            raise InvalidQueryError(f"{origin}: {error.cause}") from None


def query_file_options(required: bool) -> Decorator:
    """Adds the options to a command, which receives them as one argument, `query_file`.

    If the file is not `required`, the command also gets `clauses`, for a query of its own.
    """
    add_options = together(
        click.option(
            "--queries",
            required=required,
            type=SOURCE,
            help="A file of queries, a BEIR dataset's folder, or - for standard input.",
        ),
        click.option(
            "--query-format",
            metavar="NAME",
            help="json, tsv, csv, parquet, csr, topics or tokens.  [default: detected]",
        ),
        encoding_option,
        field_options,
        clause_options,
    )

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(command)
        def with_file(queries: Path | None, query_format: str | None, **arguments: Any) -> Any:
            reading = {name: arguments.pop(name) for name in READING} | {"format": query_format}
            clauses = arguments.pop("clauses") if required else arguments["clauses"]
            query_file = queries and QueryFile(queries, given(reading), clauses)
            return command(query_file=query_file, **arguments)

        return add_options(with_file)

    return decorate
