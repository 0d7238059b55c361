from typing import ClassVar

from asc_core.search.part import Part

class Derivation:
    holds_bounds: ClassVar[bool]

class Derived:
    def __init__(self, part: Part, kind: type[Derivation]) -> None: ...
