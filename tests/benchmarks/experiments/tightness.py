"""How close a cluster's bounds come to its best score, computed in NumPy on unrounded maxima."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy.sparse import csc_array, vstack

from asc_core.clustering import Layout, Shape, arrange
from asc_core.clustering.features import Features
from asc_core.rows import Rows
from chart import PALETTE
from corpus import BenchmarkQuery
from experiments.lab import PAPER_SHAPE, Lab
from report import grid
from scan import scoring_blocks
from workload import resolve_queries

CLUSTER_SIZES = (16384, 4096, 1024, 256, 64)
QUERIES = 100
BINS = np.linspace(0, 1, 21)
LEAST_IN_A_BIN = 30


@dataclass(frozen=True)
class Bounds:
    """Bounds and best scores, for each query and each cluster that holds one of its matches."""

    clusters: int
    best: NDArray[np.float64]
    bound_sum: NDArray[np.float64]
    max_bound: NDArray[np.float64]
    mean_bound: NDArray[np.float64]

    def tightness(self, bound: NDArray[np.float64]) -> float:
        return float(np.mean(self.best / bound))


def run(lab: Lab) -> Iterator[str]:
    matrix = vstack([block.astype(np.float32) for _, block in scoring_blocks(lab.corpus)], "csr")
    arrays = matrix.indptr.astype(np.int64), matrix.indices.astype(np.uint32), matrix.data
    rows = Rows(*arrays, matrix.shape[1])
    features = Features([np.bincount(rows.columns, minlength=rows.width)], [rows.weights])
    heaviest = features.of([rows], [None])
    columns = matrix.tocsc()
    queries = resolve_queries(lab.queries.values(), lab.corpus)
    queries = queries[:: max(1, len(queries) // QUERIES)]

    by_size = {}
    for size in CLUSTER_SIZES:
        layout = Layout(size, PAPER_SHAPE["segments"], "kmeans", "random")
        order = arrange(features.piece([heaviest]), Shape(layout, len(lab.corpus)), lambda _: None)
        by_size[size] = _bounds(columns, order, layout, queries)
    ours = _bounds(columns, lab.indexes.order, Layout(), queries)

    _plot(by_size, ours).savefig(lab.out / "tightness.png", dpi=130)
    named = {f"k-means, {size}, 8 random": bounds for size, bounds in by_size.items()}
    rows = (
        [name, f"{b.clusters:,}", *(f"{b.tightness(x):.3f}" for x in (b.bound_sum, b.max_bound))]
        for name, b in (named | {"default": ours}).items()
    )
    yield "## A cluster's best score over its bound"
    yield grid(["Clustering, size, segments", "Clusters", "BoundSum", "MaxSBound"], rows)


def _bounds(
    columns: csc_array, order: NDArray, layout: Layout, queries: list[BenchmarkQuery]
) -> Bounds:
    clusters, places = -(-len(order) // layout.cluster_size), np.argsort(order)
    found = []
    for query in queries:
        shares = np.zeros((len(query.terms), clusters * layout.cluster_size), np.float32)
        for row, term, weight in zip(shares, query.terms, query.weights, strict=True):
            span = slice(*columns.indptr[term : term + 2])
            row[places[columns.indices[span]]] = weight * columns.data[span]
        maxima = shares.reshape(len(shares), clusters, layout.segments, -1).max(axis=3)
        segments = maxima.sum(axis=0)
        best = shares.sum(axis=0).reshape(clusters, -1).max(axis=1)
        bounds = maxima.max(axis=2).sum(axis=0), segments.max(axis=1), segments.mean(axis=1)
        found.append(np.stack([best, *bounds])[:, best > 0])
    return Bounds(clusters, *np.hstack(found).astype(float))


def _plot(by_size: dict[int, Bounds], ours: Bounds) -> Figure:
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    left, right = figure.subplots(1, 2, sharey=True)
    counts = [bounds.clusters for bounds in by_size.values()]
    for name, label, colour in (
        ("max_bound", "MaxSBound", PALETTE[0]),
        ("bound_sum", "BoundSum", PALETTE[1]),
    ):
        line = [bounds.tightness(getattr(bounds, name)) for bounds in by_size.values()]
        left.plot(counts, line, "o-", color=colour, label=f"{label}, k-means, 8 random segments")
        point = ours.clusters, ours.tightness(getattr(ours, name))
        left.plot(*point, "*", markersize=12, color=colour, label=f"{label}, default layout")
    left.set(xscale="log", xlabel="Clusters", ylabel="Best score / bound", ylim=(0, 1.02))
    layouts = {"The paper's shape": by_size[PAPER_SHAPE["cluster_size"]], "Default layout": ours}
    for (label, bounds), colour in zip(layouts.items(), PALETTE[2:4], strict=True):
        ratios = bounds.mean_bound / bounds.max_bound
        sizes, _ = np.histogram(ratios, BINS)
        sums, _ = np.histogram(ratios, BINS, weights=bounds.best / bounds.max_bound)
        kept, middles = sizes >= LEAST_IN_A_BIN, (BINS[1:] + BINS[:-1]) / 2
        right.plot(middles[kept], sums[kept] / sizes[kept], "o-", color=colour, label=label)
    right.set(xlabel="AvgSBound / MaxSBound", ylabel="Best score / MaxSBound", xlim=(0, 1))
    for axes in (left, right):
        axes.grid(color="#e8e8e8")
        axes.legend(fontsize=8, loc="lower right")
    return figure
