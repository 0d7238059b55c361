"""Puts a part's documents in an order that is then cut into clusters and segments."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from asc_core.clustering.bisection import Bisector
from asc_core.clustering.pairing import Pairer
from asc_core.clustering.piece import Piece
from asc_core.clustering.shape import Shape
from asc_core.cores import in_threads

# Bisection stops at this many documents, and pairing orders them. Pairing finds tighter segments
# than bisection does, but its cost per document grows with this number.
NEIGHBOURHOOD = 1024

Order = NDArray[np.uint32]


def arrange(whole: Piece, shape: Shape, advance: Callable[[float], object]) -> Order:
    """Returns the rows in clustered order. Calls `advance` with each fraction of the work done.

    Threads work on disjoint pieces, so the result does not depend on how many there are.
    """
    layout, order = shape.layout, whole.documents
    random = np.random.default_rng(layout.seed)
    lots = random.permutation(shape.documents)  # a split starts with the lowest on its left
    kmeans = layout.clustering == "kmeans"
    # A piece is cut at a multiple of the first of these sizes that it exceeds.
    units = [layout.cluster_size, shape.segment_size] if kmeans else [NEIGHBOURHOOD]

    def refine(piece: Piece) -> list[Piece]:
        """Reorders a piece in place, and returns the halves that need more work."""
        for unit in units:
            if len(piece) > unit:
                cut, drawn = -(-len(piece) // unit) // 2 * unit, lots[piece.documents]
                return Bisector(piece, drawn < np.partition(drawn, cut)[cut], kmeans).split()
        if not kmeans:
            Pairer(piece).arrange()
        return []

    levels = max(1, shape.documents // units[-1]).bit_length() + 1
    pieces = [whole] if len(whole) else []
    while pieces:
        parents, pieces = pieces, []
        for parent, halves in zip(parents, in_threads(refine, parents), strict=True):
            pieces += halves
            advance(len(parent) / len(order) / levels)
    if layout.segmentation == "random":
        for start in range(0, len(order), layout.cluster_size):
            random.shuffle(order[start : start + layout.cluster_size])
    return order
