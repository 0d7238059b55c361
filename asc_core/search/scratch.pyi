from asc_core.search.part import Part

ALGORITHMS: tuple[str, ...]

class Scratch: ...

class PartScratch:
    def __init__(self, part: Part, scratch: Scratch) -> None: ...
