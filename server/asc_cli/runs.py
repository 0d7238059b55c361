"""Machine-readable results: TREC runs and JSON Lines."""

import json
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from asc_client import Hit, Result, Topology

DEFAULT_QUERY_ID = "query"


def trec(query_id: str | None, result: "Result") -> str:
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
        for rank, (id_, score) in enumerate(zip(result.ids, scores, strict=True), 1)
    )


def jsonl(topology: "Topology", query_id: str | None, result: "Result") -> str:
    hits = [{"id": hit.id, "score": hit.score, **stored_fields(hit)} for hit in result]
    line = {
        "query_id": query_id or DEFAULT_QUERY_ID,
        "hits": hits,
        "generation": result.generation,
        "exact": result.exact,
        "missed_bound": None if result.missing_shards else result.missed_bound,  # JSON has no inf
        "missing_shards": result.missing_shards,
        "stats": {name: getattr(result.stats, name) for name in result.stats.__struct_fields__},
    }
    if explanation := result.explanation:
        all_shares = zip(explanation.shares, explanation.field_shares, strict=True)
        for hit, (shares, field_shares) in zip(hits, all_shares, strict=True):
            hit |= {"shares": shares, "field_shares": field_shares}
        skipped = {name: total - scored for name, scored, total in work_done(topology, result)}
        line |= {"terms": explanation.terms, "unmatched": explanation.unmatched, "skipped": skipped}
    return json.dumps(line) + "\n"


def work_done(topology: "Topology", result: "Result") -> list[tuple[str, int, int]]:
    """(name, scored, total) rows. Scored is capped, as a shard that is asked twice counts twice."""
    names = ("clusters", "segments", "documents")
    pairs = ((getattr(result.stats, f"{name}_scored"), getattr(topology, name)) for name in names)
    return [(name, min(pair), pair[1]) for name, pair in zip(names, pairs, strict=True)]


def stored_fields(hit: "Hit") -> dict[str, object]:
    fields = {"title": hit.title, "text": hit.text, "metadata": hit.metadata}
    return {name: value for name, value in fields.items() if value is not None}
