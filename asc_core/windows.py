"""Cuts a text into windows: pieces that fit a model, cut between words wherever that is possible.

`tokenizer` is one from Transformers, and `room` is the number of tokens that a window may have.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import regex

PLAIN = {"add_special_tokens": False, "verbose": False}
OUTSIDE_A_WORD = regex.compile(r"(?<!\w)|(?!\w)")


def count_tokens(tokenizer: Any, text: str) -> int:
    return len(tokenizer(text, **PLAIN)["input_ids"])


def windows(tokenizer: Any, text: str, room: int) -> Iterator[str]:
    """A text with no tokens has no window."""
    if not text.strip():
        return iter(())
    # Only the tokenizers that are written in Rust say where in the text each token lies.
    cut = _by_offsets if getattr(tokenizer, "is_fast", False) else _by_counting
    return cut(tokenizer, text, room)


def _by_offsets(tokenizer: Any, text: str, room: int) -> Iterator[str]:
    spans = tokenizer(text, return_offsets_mapping=True, **PLAIN)["offset_mapping"]
    if 0 < len(spans) <= room:
        yield text
        return
    first = 0
    while first < len(spans):
        end = min(first + room, len(spans))
        if end < len(spans):
            cuts = range(end, (first + end) // 2, -1)
            end = next((i for i in cuts if _starts_a_word(text, spans[i][0])), end)
        # Half a word can take more tokens than it did within the word, so check the piece again.
        piece = text[spans[first][0] : spans[end - 1][1]]
        yield from windows(tokenizer, piece, room) if len(piece) < len(text) else [piece]
        first = end


def _starts_a_word(text: str, at: int) -> bool:
    return not text[at - 1 : at + 1].isalnum()


def _by_counting(tokenizer: Any, text: str, room: int) -> Iterator[str]:
    start = 0
    while start < len(text):
        piece = _next_window(tokenizer, text, start, room)
        if piece.strip() and count_tokens(tokenizer, piece):
            yield piece
        start += len(piece)


def _next_window(tokenizer: Any, text: str, start: int, room: int) -> str:
    # Looking only a little further than a window keeps the cost linear in the text's length.
    reach = room
    while count_tokens(tokenizer, ahead := text[start : start + reach]) <= room:
        if start + reach >= len(text):
            return ahead
        reach *= 2

    def count(end: int) -> int:
        return count_tokens(tokenizer, ahead[:end])

    end = _last_that_fits([gap.start() for gap in OUTSIDE_A_WORD.finditer(ahead)], count, room)
    if count(end) <= room // 2:  # a very long word comes next, or a script without spaces
        end = _last_that_fits(range(end, len(ahead)), count, room)
    return ahead[: max(1, end)]


def _last_that_fits(ends: Sequence[int], count: Callable[[int], int], room: int) -> int:
    """Bisects for an end that fits. ends[0] must fit; token counts need not be monotonic."""
    low, high = 0, len(ends)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if count(ends[middle]) <= room else (low, middle)
    return ends[low]
