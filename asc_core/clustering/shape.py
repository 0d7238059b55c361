"""The sizes of clusters and segments, and the slots that follow from them."""

from dataclasses import dataclass
from numbers import Integral
from typing import Literal, get_args

import msgspec
import numpy as np
from numpy.typing import NDArray

from asc_contract.errors import InputError
from asc_contract.limits import MAX_CLUSTER_SIZE

OCTET = 8

Clustering = Literal["bisection", "kmeans"]
Segmentation = Literal["similar", "random"]


class Layout(msgspec.Struct, frozen=True):
    """The build options that decide where a document lies. None of them changes an exact answer."""

    cluster_size: int = 128
    segments: int = 16
    clustering: Clustering = "bisection"
    segmentation: Segmentation = "similar"
    seed: int = 0

    @staticmethod
    def of(
        cluster_size: int,
        segments: int | None,
        clustering: Clustering,
        segmentation: Segmentation,
        seed: int,
    ) -> "Layout":
        """Checks a user's options. By default a segment is one octet."""
        size = checked_integer("cluster_size", cluster_size, 1, MAX_CLUSTER_SIZE)
        segments = -(-size // OCTET) if segments is None else segments
        segments = checked_integer("segments", segments, 1, size)
        seed = checked_integer("seed", seed, 0, 2**63 - 1)
        return Layout(size, segments, clustering, segmentation, seed)

    def __post_init__(self) -> None:
        checked_integer("cluster_size", self.cluster_size, 1, MAX_CLUSTER_SIZE)
        checked_integer("segments", self.segments, 1, self.cluster_size)
        checked_integer("seed", self.seed, 0, 2**63 - 1)
        for name, choices in (("clustering", Clustering), ("segmentation", Segmentation)):
            if (value := getattr(self, name)) not in get_args(choices):
                raise InputError(f"{name} must be {' or '.join(get_args(choices))}, not {value!r}")


def checked_integer(name: str, value: object, least: int, most: int) -> int:
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        raise InputError(f"{name} must be an integer from {least} to {most}, not {value!r}")
    return int(value)


@dataclass(frozen=True)
class Shape:
    """A layout applied to a part. Each segment takes whole octets, so some slots stay empty."""

    layout: Layout
    documents: int

    @property
    def segment_size(self) -> int:
        return -(-self.layout.cluster_size // self.layout.segments)

    @property
    def octets_per_segment(self) -> int:
        return -(-self.segment_size // OCTET)

    @property
    def clusters(self) -> int:
        return -(-self.documents // self.layout.cluster_size)

    @property
    def segments(self) -> int:
        return self.clusters * self.layout.segments

    @property
    def octets(self) -> int:
        return self.segments * self.octets_per_segment

    @property
    def slots(self) -> int:
        return self.octets * OCTET

    def document_slots(self) -> NDArray[np.uint32]:
        """Each document's slot, in clustered order."""
        size, segments = self.layout.cluster_size, self.layout.segments
        positions = np.arange(self.documents)
        segment = positions * segments // size
        segment_start = -(-segment * size // segments)
        slots = segment * self.octets_per_segment * OCTET + positions - segment_start
        return slots.astype(np.uint32)
