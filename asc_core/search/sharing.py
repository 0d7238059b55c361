"""What the generations of a shard share, so that a commit costs memory only for what it changes.

Scratch space depends on a part alone, and so does all that is derived from vectors. BM25's impacts
also depend on the collection's mean length, which nearly every commit moves a little. But they only
rise with that mean. So bounds are derived for a mean that is rounded up, and hold for every
generation whose mean rounds to the same value. Scores always use the true mean.
"""

from collections.abc import Callable, MutableMapping
from functools import partial
from math import ceil, frexp, ldexp
from weakref import WeakValueDictionary

from asc_core.bm25 import Bm25, bound_stretch
from asc_core.search.derived import Derivation, Derived
from asc_core.search.part import Part
from asc_core.search.scratch import PartScratch, Scratch
from asc_core.storage.frequencies import Frequencies
from asc_core.storage.manifest import Manifest
from asc_core.storage.part import StoredPart
from asc_core.storage.shard import StoredShard

# The rounded mean keeps this many significant bits, which loosens a bound by under 0.8%.
MEAN_BITS = 8
# One for the generation in service, and one for the generation that is about to replace it.
MEANS_KEPT = 2
NO_COLLECTION = None, 0, 0.0  # for a part that weighs no term by its frequency

Means = tuple[float, ...]  # each search field's mean length


class Basis:
    """What has been derived from one part for one set of mean lengths."""

    def __init__(self, make_part: Callable[[], Part]) -> None:
        self.generation = 0  # the latest generation that uses this basis
        self._make_part = make_part
        self._by_kind: dict[type[Derivation], Derived] = {}

    def derived(self, kind: type[Derivation]) -> Derived:
        return self._by_kind.get(kind) or self._by_kind.setdefault(
            kind, Derived(self._make_part(), kind)
        )

    def forget(self) -> None:
        """A search that is under way keeps its data, and a later one derives what it needs."""
        self._by_kind = {}


Bases = MutableMapping[tuple[Bm25 | None, Means], Basis]


class SharedPart:
    """One part's scratch space and derived data, kept while any open generation has the part."""

    def __init__(self, stored: StoredPart, scratch: Scratch) -> None:
        self.scratch = PartScratch(Part(stored), scratch)
        self._stored = stored
        self._for_bounds: Bases = WeakValueDictionary()
        self._for_scores: Bases = WeakValueDictionary()

    def bases(self, manifest: Manifest) -> tuple[Basis, Basis | None]:
        """A generation's bases for bounds and for scores. Vectors need none for scores."""
        means = manifest.mean_lengths
        for_bounds = self._basis(self._for_bounds, manifest, tuple(map(_rounded_up, means)))
        if not manifest.schema.bm25:
            return for_bounds, None
        return for_bounds, self._basis(self._for_scores, manifest, means)

    def _basis(self, known: Bases, manifest: Manifest, means: Means) -> Basis:
        make_part = partial(_searchable, self._stored, means)
        basis = known.setdefault((manifest.schema.bm25, means), Basis(make_part))
        basis.generation = max(basis.generation, manifest.generation)
        for earlier in sorted(known.values(), key=lambda each: each.generation)[:-MEANS_KEPT]:
            earlier.forget()
        return basis


class PartView:
    """A part as one generation searches it."""

    def __init__(self, part: Part, shared: SharedPart, manifest: Manifest) -> None:
        self.part, self.scratch = part, shared.scratch
        self._shared = shared  # the workspace refers to it weakly, so a view must keep it alive
        self._for_bounds, self._for_scores = shared.bases(manifest)

    def derived(self, kind: type[Derivation]) -> Derived | None:
        basis = self._for_bounds if kind.holds_bounds else self._for_scores
        return basis.derived(kind) if basis else None


class Workspace:
    """All that one shard's generations share. Their searches take turns with it."""

    def __init__(self) -> None:
        self.scratch = Scratch()
        self._parts: WeakValueDictionary[StoredPart, SharedPart] = WeakValueDictionary()

    def views(self, manifest: Manifest, shard: StoredShard) -> list[PartView]:
        bm25, means = manifest.schema.bm25, manifest.mean_lengths
        views = []
        for number, stored in enumerate(shard.parts):
            collection = (
                (shard.frequencies[number], manifest.documents, bm25.k1) if bm25 else NO_COLLECTION
            )
            shared = self._parts.get(stored) or SharedPart(stored, self.scratch)
            self._parts[stored] = shared
            views.append(PartView(_searchable(stored, means, collection), shared, manifest))
        return views


def _searchable(
    stored: StoredPart,
    means: Means,
    collection: tuple[Frequencies | None, int, float] = NO_COLLECTION,
) -> Part:
    stretches = list(map(bound_stretch, means, stored.mean_lengths))
    return Part(stored, stored.norms(means), stretches, collection)


def _rounded_up(mean: float) -> float:
    fraction, exponent = frexp(mean)
    return ldexp(ceil(ldexp(fraction, MEAN_BITS)), exponent - MEAN_BITS)
