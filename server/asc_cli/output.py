"""Results and figures as text."""

import json
import shutil
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from asc_client import Hit, Result

SOLE_QUERY_ID = "query"


def printable(text: str) -> str:
    """Escapes what a terminal would obey, so that users' text stays text."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def total_size(sizes: Iterable[int]) -> str:
    total = sum(sizes)
    return f"{total / 1e6:,.1f} MB" if total >= 1e6 else f"{total / 1e3:.1f} kB"


def columns(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def table(query_id: str | None, result: "Result") -> str:
    lines = [] if query_id is None else [f"query {printable(query_id)}"]
    if result:
        rows = [("rank", "score", "id", *_stored(result[0]))]
        room = max(20, (shutil.get_terminal_size().columns - 30) // max(1, len(rows[0]) - 3))
        for rank, hit in enumerate(result, 1):
            cells = (_cell(value, room) for value in _stored(hit).values())
            score = f"{hit.score:.3f}" if 0.01 <= hit.score < 1e9 else f"{hit.score:.3e}"
            rows.append((str(rank), score, printable(hit.id), *cells))
        lines.append(columns(rows))
    else:
        lines.append("no hits")
    if not result.exact:
        lines.append(f"approximate: a missed document scores at most {result.missed_bound:.4g}")
    return "\n".join(lines) + ("\n" if query_id is None else "\n\n")


def trec(query_id: str | None, result: "Result") -> str:
    query_id = query_id or SOLE_QUERY_ID
    for id_ in (query_id, *result.ids):
        if " " in id_ or not id_.isprintable():
            raise click.ClickException(
                f"id {id_!r} has white space or a control character, which a TREC run cannot "
                "hold; use --format jsonl"
            )
    # Nine digits tell any two float32 apart.
    return "".join(
        f"{query_id} Q0 {id_} {rank} {score:.9g} asc\n"
        for rank, (id_, score) in enumerate(zip(result.ids, result.scores, strict=True), 1)
    )


def jsonl(query_id: str | None, result: "Result") -> str:
    line = {
        "query_id": query_id or SOLE_QUERY_ID,
        "hits": [{"id": hit.id, "score": hit.score, **_stored(hit)} for hit in result],
        "exact": result.exact,
        "missed_bound": result.missed_bound,
        "stats": {name: getattr(result.stats, name) for name in result.stats.__struct_fields__},
    }
    return json.dumps(line) + "\n"


FORMATS: dict[str, Callable[[str | None, "Result"], str]] = {
    "table": table,
    "trec": trec,
    "jsonl": jsonl,
}


def _stored(hit: "Hit") -> dict[str, object]:
    fields = {"title": hit.title, "text": hit.text, "metadata": hit.metadata}
    return {name: value for name, value in fields.items() if value is not None}


def _cell(value: object, room: int) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    text = " ".join(text.split())
    return printable(text if len(text) <= room else text[: room - 3] + "...")
