"""Formats a search result as aligned columns, for people to read."""

import json
import shutil
import sys
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

from asc_cli.output import columns, counted, printable, width
from asc_cli.runs import stored_fields, work_done
from asc_cli.snippets import Passage, fitted

if TYPE_CHECKING:
    from asc_client import Explanation, Hit, Result, Snippet, Topology
    from asc_contract.facets import Facet

MIN_SNIPPET_WIDTH = 30
RANK_AND_SCORE_WIDTH = 16


def snippet_length_in_table() -> int:
    return max(MIN_SNIPPET_WIDTH, shutil.get_terminal_size().columns - RANK_AND_SCORE_WIDTH)


class ResultFormatter:
    """Marks the matching words if the result has snippets."""

    def __init__(
        self,
        topology: "Topology",
        explains: bool = False,
        is_brief: bool = False,
        offset: int = 0,
        facet_size: int | None = None,
    ) -> None:
        self._topology, self._explains, self._offset = topology, explains, offset
        self._is_brief = is_brief  # show the title and the text in one column
        self._facet_size = facet_size  # a facet with more values than this ends with dots
        self._in_bold = sys.stdout.isatty()

    def __call__(self, query_id: str | None, result: "Result") -> str:
        lines = [] if query_id is None else [f"query {printable(query_id)}"]
        heading, *hits = columns(self._rows(result)).split("\n") if result else ["no hits"]
        lines.append(heading)
        if self._explains and result.explanation:
            shares = _shares(result.explanation, result.scores, len(self._topology.search_fields))
            hits = list(map("\n".join, zip(hits, shares, strict=True)))
        lines += hits
        if result.count is not None:
            lines += ["", f"{counted(result.count, 'document')} in all"]
        for field, facet in result.facets.items():
            lines += ["", _facet_table(field, facet, self._facet_size)]
        if self._explains:
            lines += ["", _explanation(self._topology, result)]
        if result.missing_shards:
            lines.append(f"partial: without shards {list(result.missing_shards)}")
        elif not result.exact:
            lines.append(f"approximate: a missed document scores at most {result.missed_bound:.4g}")
        return "\n".join(lines) + ("\n" if query_id is None else "\n\n")

    def _rows(self, result: "Result") -> list[tuple[str, ...]]:
        names = list(stored_fields(result[0]))
        if self._is_brief:
            has_text = any(hit.title or (hit.snippet and hit.snippet.text) for hit in result)
            names = ["text"] if has_text else []
        taken = RANK_AND_SCORE_WIDTH + max(map(len, result.ids)) + 2 * len(names)
        free = shutil.get_terminal_size().columns - taken
        room = max(MIN_SNIPPET_WIDTH, free // (len(names) or 1))
        rows = [("rank", "score", "id", *names)]
        for rank, hit in enumerate(result, self._offset + 1):
            cells = (self._cell(hit, name, room) for name in names)
            rows.append((str(rank), _score(hit.score), printable(hit.id), *cells))
        return rows

    def _cell(self, hit: "Hit", name: str, room: int) -> str:
        if not self._is_brief:
            return fitted(_passage(hit, name), room, self._in_bold)
        title, body = _passage(hit, "title"), _passage(hit, "text")
        if hit.snippet and hit.snippet.field not in ("title", "text"):
            body = _passage_of(hit.snippet)
        if not (title.text and body.text):
            return fitted(title if title.text else body, room, self._in_bold)
        # The title has less room if it is the body that shows why the hit matched.
        start = fitted(title, room // 3 if body.matches else room * 2 // 3, self._in_bold) + " | "
        return start + fitted(body, room - width(start), self._in_bold)


def _passage(hit: "Hit", name: str) -> Passage:
    """What to show of a stored field: the snippet if it is from there, and otherwise its start."""
    snippet = hit.snippet
    if name == "title":
        return Passage(hit.title or "", snippet.title_matches if snippet else ())
    if name == "metadata":
        return Passage(json.dumps(hit.metadata, ensure_ascii=False))
    return _passage_of(snippet) if snippet and snippet.field == "text" else Passage(hit.text or "")


def _passage_of(snippet: "Snippet") -> Passage:
    return Passage(snippet.text, snippet.matches, snippet.cut_before, snippet.cut_after)


def _facet_table(field: str, facet: "Facet", size: int | None) -> str:
    """Strings are quoted if one could be taken for a number, a boolean or a blank."""
    is_plain = all(isinstance(value, str) and value.strip() == value != "" for value in facet)
    show = str if is_plain else partial(json.dumps, ensure_ascii=False)
    rows = [
        (_shortened(printable(show(value))), f"{count:,}")
        for value, count in islice(facet.items(), size)
    ]
    table = columns([(printable(field), "documents"), *rows])
    return table if len(rows) == len(facet) else f"{table}\n..."


def _shortened(text: str) -> str:
    room = snippet_length_in_table()
    return text if width(text) <= room else fitted(Passage(text), room, in_bold=False)


def _score(score: float) -> str:
    return f"{score:.3f}" if 0.01 <= score < 1e9 else f"{score:.3e}"


def _shares(explanation: "Explanation", scores: list[float], fields: int) -> Iterator[str]:
    """For each hit, a line for each term. Among several fields, they come under their field's."""
    field_of = dict(zip(explanation.terms, explanation.fields, strict=True))
    all_shares = zip(explanation.shares, explanation.field_shares, scores, strict=True)
    for by_term, by_field, score in all_shares:
        rows = []
        for field, total in _ranked(by_field):
            terms = [pair for pair in _ranked(by_term) if field_of[pair[0]] == field]
            if fields > 1:
                terms = [(field, total), *((f"  {t[len(field) + 1 :]}", n) for t, n in terms)]
            rows += terms
        yield "\n".join(
            f"{'':6}{share / score:4.0%}  {_score(share):>9}  {printable(name)}"
            for name, share in rows
        )


def _ranked(shares: dict[str, float]) -> list[tuple[str, float]]:
    return sorted(shares.items(), key=lambda item: -item[1])


def _explanation(topology: "Topology", result: "Result") -> str:
    assert result.explanation
    rows = [
        ("terms", printable(" ".join(result.explanation.terms)) or "none"),
        ("matched nothing", printable(" ".join(result.explanation.unmatched)) or "none"),
    ]
    if topology.pruning:
        rows.append(("the index keeps only", printable(topology.pruning)))
    for name, scored, total in work_done(topology, result):
        skipped = total - scored
        rows.append((f"{name} skipped", f"{skipped:,} of {total:,} ({skipped / (total or 1):.1%})"))
    return columns(rows)
