"""The syntax of a search box: "a phrase", +required, -excluded, and AND, OR and NOT."""

import re
from itertools import compress
from reprlib import repr as brief

import msgspec

from asc_contract.errors import InvalidQueryError

QUOTES = '"\u201c\u201d\u201e\u00ab\u00bb\uff02'  # phones and word processors curl them
# A sign or a quotation mark counts only at the start of an item: C++, e-mail and 5" are plain.
ITEM = re.compile(
    rf"(?P<sign>[-+](?![-+]))?(?:\(?[{QUOTES}](?P<phrase>[^{QUOTES}]*)[{QUOTES}]?|(?P<word>\S+))"
)
OPERATORS = ("NOT", "AND", "OR")  # in the order that they apply
HAS_A_WORD = re.compile(r"[^\W_]")


class _Item(msgspec.Struct, gc=False):
    text: str
    sign: str  # "+", "-" or ""
    is_operator: bool


def parse_syntax(typed: str) -> tuple[str, list[str], list[str]]:
    """The text to score, and what a hit must and must not have. Raises InvalidQueryError."""
    items = list(map(_item, ITEM.finditer(typed)))
    if "AND" in typed or "OR" in typed or "NOT" in typed:
        items = _without_operators(items)
    scored: list[str] = []
    clauses: dict[str, list[str]] = {"+": [], "-": []}
    for item in items:
        if item.text and item.sign != "-":
            scored.append(item.text)
        if item.sign and HAS_A_WORD.search(item.text):
            clauses[item.sign].append(item.text)
    return " ".join(scored), clauses["+"], clauses["-"]


def _without_operators(items: list[_Item]) -> list[_Item]:
    """Turns the operators into signs on their neighbours."""
    for at, item in enumerate(items):
        # With nothing on one side to join, an operator is a word, as in "Portland OR".
        item.is_operator &= at + 1 < len(items) and (at > 0 or item.text == "NOT")
    for operator in OPERATORS:
        marks = [item.is_operator and item.text == operator for item in items]
        for at in compress(range(len(items) - 1), marks):
            _apply(operator, items[max(0, at - 1)], items[at + 1])
        items = [item for item, is_applied in zip(items, marks, strict=True) if not is_applied]
    return items


def _item(match: re.Match[str]) -> _Item:
    sign, phrase, word = match.groups()
    if phrase is not None:
        return _Item(phrase.strip(), sign or "+", False)
    return _Item(word, sign or "", not sign and word in OPERATORS)


def _apply(operator: str, left: _Item, right: _Item) -> None:
    if operator == "NOT":
        right.sign = "-"
    elif operator == "AND":
        left.sign, right.sign = left.sign or "+", right.sign or "+"
    elif required := [item.text for item in (left, right) if item.sign]:
        raise InvalidQueryError(
            f"OR joins only plain words, and {brief(required[0])} is required or excluded"
        )
