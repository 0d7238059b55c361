class WeightedTerms:
    names: tuple[str, ...]
