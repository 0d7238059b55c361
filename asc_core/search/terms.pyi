from collections.abc import Mapping

class WeightedTerms:
    names: list[str]
    def __init__(self, weights: Mapping[str, float]) -> None: ...
