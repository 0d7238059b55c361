class WeightedTerms:
    names: list[bytes]
