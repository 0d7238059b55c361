"""Static pruning: drops a vector's lightest terms before it is indexed."""

from collections.abc import Iterable, Iterator
from itertools import compress
from numbers import Real

import msgspec
import numpy as np

from asc_contract.errors import InputError
from asc_contract.limits import MAX_WEIGHT
from asc_core.clustering.shape import checked_integer
from asc_core.reading.records import Content, Record
from asc_core.reading.weights import join_terms, split_terms

ONLY_VECTORS = (
    "this is text, and only vectors can be pruned: a BM25 weight depends on the whole collection"
)
WEIGHT_BYTES = 4
ROUNDING = 1 - 2e-7  # float32 tolerance: a weight of 0.7, in a sum of 1, must meet mass=0.7


class StaticPruning(msgspec.Struct, frozen=True, omit_defaults=True):
    """A term stays if every rule that is set keeps it. Each rule sees the whole vector."""

    min_weight: float | None = None
    top_terms: int | None = None
    mass: float | None = None  # the fewest heaviest terms that hold this share of the weights' sum

    @staticmethod
    def of(
        min_weight: float | None, top_terms: int | None, mass: float | None
    ) -> "StaticPruning | None":
        """Checks a user's options. Returns None if no rule is set."""
        rules = StaticPruning(
            None if min_weight is None else _checked("min_weight", min_weight, MAX_WEIGHT),
            None if top_terms is None else checked_integer("top_terms", top_terms, 1, 2**32),
            None if mass is None else _checked("mass", mass, 1),
        )
        return None if rules == StaticPruning() else rules

    def __post_init__(self) -> None:
        if not all(
            rule is None or 0 < rule <= MAX_WEIGHT for rule in msgspec.structs.astuple(self)
        ):
            raise InputError("a rule of static pruning is out of range")

    def apply(self, terms: bytes, weights: bytes) -> tuple[bytes, bytes]:
        """Applies the rules to a packed vector. Among equal weights, the smaller term is kept."""
        values = np.frombuffer(weights, np.float32)
        descending = np.sort(values)[::-1]
        count = min(len(values), self.top_terms or len(values))
        if self.min_weight:
            count = min(count, int(np.count_nonzero(values >= np.float32(self.min_weight))))
        if self.mass and self.mass < 1 and count:
            sums = np.cumsum(descending, dtype=np.float64)
            count = min(count, int(sums.searchsorted(self.mass * ROUNDING * sums[-1])) + 1)
        if count in (0, len(values)):
            return (terms, weights) if count else (b"", b"")
        names, lightest = split_terms(terms), descending[count - 1]
        kept = values > lightest
        tied = sorted(np.flatnonzero(values == lightest).tolist(), key=names.__getitem__)
        kept[tied[: count - np.count_nonzero(kept)]] = True
        return join_terms(compress(names, kept.tolist())), values[kept].tobytes()

    def __str__(self) -> str:
        rules = (
            self.min_weight and f"weights of {self.min_weight:g} or more",
            self.top_terms and f"each document's top {self.top_terms} terms",
            self.mass and f"{self.mass * 100:g}% of each document's mass",
        )
        return ", ".join(rule for rule in rules if rule)


class StaticPruner:
    """Applies static pruning to a stream of records, and counts the postings that it drops."""

    def __init__(self, rules: StaticPruning) -> None:
        self._rules = rules
        self.dropped = self._kept = 0  # postings

    def prune(self, records: Iterable[Record], allows_text: bool = False) -> Iterator[Record]:
        for record in records:
            if record.kind == "text" and not allows_text:
                raise record.error(ONLY_VECTORS)
            vectors: list[Record | Content] = [record, *record.contents.values()]
            for vector in vectors:
                if vector.terms is not None:
                    before = len(vector.weights) // WEIGHT_BYTES
                    vector.terms, vector.weights = self._rules.apply(vector.terms, vector.weights)
                    self._kept += (after := len(vector.weights) // WEIGHT_BYTES)
                    self.dropped += before - after
            yield record

    def check_some_are_left(self) -> None:
        if self.dropped and not self._kept:
            raise InputError(f"to keep only {self._rules} would leave no posting at all")


def _checked(name: str, value: object, most: float) -> float:
    if not (isinstance(value, Real) and 0 < float(value) <= most):
        raise InputError(f"{name} must be a number above 0 and up to {most:g}, not {value!r}")
    return float(value)
