"""The piece of a hit's text that shows why it matched."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING

import click

from asc_cli.output import printable, width

if TYPE_CHECKING:
    from asc_client import Topology

Span = tuple[int, int]

SCANNED_CHARACTERS = 100_000  # how far into a long text to look for the first match
LEAD_IN = 20


class Marker:
    """Makes snippets, with matches in bold on a terminal and otherwise between asterisks."""

    def __init__(self, topology: "Topology", in_bold: bool) -> None:
        import regex

        from asc_contract.schema import Analysis
        from asc_core.analysis import Analyser
        from asc_core.analysis.tokenisers import TOKENISERS
        from asc_core.analysis.unspaced import CHARACTER, UNSPACED
        from asc_core.analysis.words import STOP_MARK

        # An index of a model's vectors has no analysis. Its terms are mostly words, so match those,
        # by the first revision's rules, which keep accents as a model's terms may.
        analysis = topology.analysis
        analyser = Analyser(analysis or Analysis("words", "none", (), revision=1))

        @cache
        def terms_of(text: str) -> set[str]:
            # A snippet shows a line break as a space.
            words = analyser.words(text.replace("- ", "-\n").replace("\xad ", "-\n"))
            terms = {term for word in words for term, _, _ in word.tokens}
            if analyser.scores_stop_words:
                return {term.removesuffix(STOP_MARK) for term in terms}
            return terms

        self._terms_of: Callable[[str], set[str]] = terms_of
        self._scored_terms_of: Callable[[str], list[str]] = cache(analyser.terms)
        # These patterns read text that is not normalised, so they are looser than the analyser's.
        letter = rf"[[\w\p{{Cf}}\p{{No}}]--{UNSPACED}--_]"
        inside = r"['\u2019]|(?<=\d)[.,\u066b\u066c](?=\d)"
        piece = rf"{letter}(?:\+\+|#)(?!\p{{L}})|{letter}+(?:(?:{inside}){letter}+)*"
        joiner = r"(?:\.?[-\u2010\u2011] ?|(?<=\xad) |__?|[.&\xb7])"
        word = rf"(?:{piece})(?:{joiner}(?:{piece}))*"
        # In scripts without spaces, try each character both alone and paired with the next.
        pattern = rf"(?P<one>{CHARACTER.pattern})(?=(?P<next>{CHARACTER.pattern})?)|{word}"
        self._words = regex.compile(pattern, regex.V1)
        self._pieces = regex.compile(piece, regex.V1)
        if analysis and analysis.tokeniser != "words":
            self._words = self._pieces = TOKENISERS[analysis.tokeniser].word
        self._in_bold = in_bold

    def snippet(self, text: str, terms: Sequence[str], room: int) -> str:
        text = " ".join(text[:SCANNED_CHARACTERS].split())
        wanted = {term.lstrip("\u0120\u2581") for term in terms}  # word-start markers of BPE models
        first = next(self._matches(text, wanted), (0, 0))
        start = 0
        if width(text[: first[1]]) > room - 3:
            lead = max(0, first[0] - min(LEAD_IN, room // 4))
            start = text.find(" ", lead, first[0]) + 1 or lead
        end = start + _fitting(text[start : start + room + 1], room - 3 * bool(start))
        shown = text[start : start + 2 * room]
        marked, at = [], 0
        for left, right in _joined(self._matches(shown, wanted), end - start):
            marked += [printable(shown[at:left]), self._mark(printable(shown[left:right]))]
            at = right
        rest = printable(shown[at : end - start])
        return "..." * bool(start) + "".join(marked) + rest + "..." * (end < len(text))

    def _matches(self, text: str, wanted: set[str]) -> Iterator[Span]:
        for word in self._words.finditer(text):
            following = word.groupdict().get("next")
            if following and not wanted.isdisjoint(self._scored_terms_of(word[0] + following)):
                yield word.start(), word.end("next")
            elif found := wanted & self._terms_of(word[0]):
                # Mark only "term" in "long-term", unless the query asked for the compound too.
                pieces = {
                    piece.span(): terms
                    for piece in self._pieces.finditer(text, *word.span())
                    if (terms := found & self._terms_of(piece[0]))
                }
                yield from pieces if found == set().union(*pieces.values()) else [word.span()]

    def _mark(self, word: str) -> str:
        return click.style(word, bold=True) if self._in_bold else f"*{word}*"


def _joined(spans: Iterator[Span], end: int) -> list[Span]:
    joined: list[Span] = []
    for left, right in spans:
        if joined and left <= joined[-1][1]:
            left = joined.pop()[0]
        if left < end:
            joined.append((left, min(right, end)))
    return joined


def _fitting(text: str, room: int) -> int:
    """How many characters fit in `room`, leaving space for "..." if the text is cut."""
    if width(text) <= room:
        return len(text)
    return max((n for n in range(len(text)) if width(text[:n]) <= room - 3), default=0)
