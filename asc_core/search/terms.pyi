class WeightedTerms:
    names: list[str]
