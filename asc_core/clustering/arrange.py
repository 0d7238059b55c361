"""Puts a part's documents in an order that is then cut into clusters and segments."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

from asc_core.clustering.bisection import Bisector
from asc_core.clustering.features import Features
from asc_core.clustering.pairing import Pairer
from asc_core.clustering.shape import Shape

# Bisection stops at this many documents, and pairing orders them. Pairing finds tighter segments
# than bisection does, but its cost per document grows with this number.
NEIGHBOURHOOD = 1024
# Caps memory: each thread has arrays as long as the vocabulary.
MAX_THREADS = 8

Order = NDArray[np.uint32]


def arrange(features: Features, shape: Shape, advance: Callable[[float], object]) -> Order:
    """Returns the rows in clustered order. Calls `advance` with each fraction of the work done.

    Threads work on disjoint slices, so the result does not depend on how many there are.
    """
    layout = shape.layout
    random = np.random.default_rng(layout.seed)
    order = random.permutation(shape.documents).astype(np.uint32)
    arranger = _Arranger(features, shape)
    levels = max(1, shape.documents // arranger.units[-1]).bit_length() + 1
    with ThreadPoolExecutor(min(os.cpu_count() or 1, MAX_THREADS)) as pool:
        pieces = [order] if len(order) else []
        while pieces:
            parents, pieces = pieces, []
            for parent, halves in zip(parents, pool.map(arranger.refine, parents), strict=True):
                pieces += halves
                advance(len(parent) / len(order) / levels)
    if layout.segmentation == "random":
        for start in range(0, len(order), layout.cluster_size):
            random.shuffle(order[start : start + layout.cluster_size])
    return order


class _Arranger(threading.local):
    def __init__(self, features: Features, shape: Shape) -> None:
        kmeans = shape.layout.clustering == "kmeans"
        self.bisector = Bisector(features, kmeans)
        self.pairer = None if kmeans else Pairer(features)
        # A piece is cut at a multiple of the first of these sizes that it exceeds.
        self.units = [shape.layout.cluster_size, shape.segment_size] if kmeans else [NEIGHBOURHOOD]

    def refine(self, piece: Order) -> list[Order]:
        """Reorders a piece in place, and returns the halves that need more work."""
        for unit in self.units:
            if len(piece) > unit:
                cut = -(-len(piece) // unit) // 2 * unit
                self.bisector.split(piece, cut)
                return [piece[:cut], piece[cut:]]
        if self.pairer:
            self.pairer.arrange(piece)
        return []
