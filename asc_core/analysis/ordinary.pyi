from collections.abc import Callable

def ordinary_words(
    chunks: list[str],
    fold: Callable[[str], str],
    stop_words: frozenset[str],
    keeps_apostrophes: bool,
) -> list[str | None]: ...
