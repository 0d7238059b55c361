"""Which documents share a cluster and a segment."""

from asc_core.clustering.arrange import arrange
from asc_core.clustering.shape import Layout, Shape

__all__ = ["Layout", "Shape", "arrange"]
