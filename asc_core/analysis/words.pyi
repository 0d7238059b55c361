from typing import TypeAlias

STOP_MARK: str
MAX_SPAN: int

_Token: TypeAlias = tuple[str, int, int]
_Spellings: TypeAlias = tuple[tuple[str, ...], ...]

class Word:
    tokens: tuple[_Token, ...]
    width: int
    length: int
    terms: tuple[str, ...]
    spellings: _Spellings
    is_stop_word: bool
    is_tail: bool
    def __init__(
        self,
        tokens: tuple[_Token, ...],
        width: int,
        length: int,
        terms: tuple[str, ...],
        spellings: _Spellings,
        is_stop_word: bool = False,
    ) -> None: ...
    def as_name(self) -> Word: ...
    def loose_spellings(self) -> _Spellings: ...

def single_word(term: str, is_stop_word: bool) -> Word: ...
