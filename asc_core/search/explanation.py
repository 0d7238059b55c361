"""Why a shard's hits score what they do."""

import msgspec


class Explanation(msgspec.Struct):
    terms: list[str]  # the query's, after any analysis
    unmatched: list[str]  # those that no document of the shard has
    shares: list[dict[str, float]]  # for each hit, what each of its terms adds to its score
