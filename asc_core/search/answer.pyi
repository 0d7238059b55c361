class Answer:
    missed_bound: float
    clusters_scored: int
    segments_scored: int
    documents_scored: int
    ranks: bytes
    fields: dict[str, list[str]]
    @property
    def ids(self) -> list[str]: ...
    @property
    def scores(self) -> list[float]: ...
