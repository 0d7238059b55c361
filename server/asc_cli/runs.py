"""Machine-readable results: TREC runs and JSON Lines."""

import json
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from asc_client import Hit, Result, Topology

DEFAULT_QUERY_ID = "query"


def trec(offset: int, query_id: str | None, result: "Result") -> str:
    from asc_contract.answer import untied

    query_id = query_id or DEFAULT_QUERY_ID
    if result.missing_shards:  # a TREC run has no field for this, so warn instead
        click.echo(f"{query_id!r}: without shards {list(result.missing_shards)}", err=True)
    for id_ in (query_id, *result.ids):
        if " " in id_ or not id_.isprintable():
            raise click.ClickException(
                f"id {id_!r} has white space or a control character, which a TREC run cannot "
                "hold; use --format jsonl"
            )
    # Nine digits tell any two float32 apart.
    scores = untied(result.scores)
    return "".join(
        f"{query_id} Q0 {id_} {rank} {score:.9g} asc\n"
        for rank, (id_, score) in enumerate(zip(result.ids, scores, strict=True), offset + 1)
    )


def jsonl(topology: "Topology", query_id: str | None, result: "Result") -> str:
    line = {"query_id": query_id or DEFAULT_QUERY_ID, **result.to_dict()}
    if result.explanation:
        line["skipped"] = {name: total - done for name, done, total in work_done(topology, result)}
    return json.dumps(line) + "\n"


def work_done(topology: "Topology", result: "Result") -> list[tuple[str, int, int]]:
    """(name, scored, total) rows. Scored is capped, as a shard that is asked twice counts twice."""
    names = ("clusters", "segments", "documents")
    pairs = ((getattr(result.stats, f"{name}_scored"), getattr(topology, name)) for name in names)
    return [(name, min(pair), pair[1]) for name, pair in zip(names, pairs, strict=True)]


def stored_fields(hit: "Hit") -> dict[str, object]:
    fields = {"title": hit.title, "text": hit.text, "metadata": hit.metadata}
    return {name: value for name, value in fields.items() if value is not None}
