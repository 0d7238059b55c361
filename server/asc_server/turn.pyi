from asc_server.calls import Call
from asc_server.generations import Generations

class Turn:
    pace: float
    queries: int
    segments_scored: int
    segments_skipped: int
    postponed: list[Call]
    def __init__(self, generations: Generations, overrun: float) -> None: ...
    def take(self, calls: list[Call], seconds: float, may_block: bool) -> None: ...
