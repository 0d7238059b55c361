"""Applies a filter to a part."""

from math import inf

from asc_core.deadlines import check_deadline
from asc_core.filtering.filter import All, Match, Node, Not
from asc_core.storage.keys import SEPARATOR
from asc_core.storage.part import Bitmap, StoredPart

RANGES_AT_ONCE = 4096  # so many take a few milliseconds to look up


def admitted(node: Node, part: StoredPart, among: Bitmap, deadline: float = inf) -> Bitmap:
    """Those of `among` that pass, which is not changed. Raises TimeoutError."""
    check_deadline(deadline)
    if isinstance(node, Match):
        found = _matching(node, part, deadline)
        if among is not part.occupied:
            found &= among
        return found
    if isinstance(node, Not):
        return among ^ admitted(node.node, part, among, deadline)
    if isinstance(node, All):
        for each in node.nodes:
            among = admitted(each, part, among, deadline)
        return among
    found = part.empty_bitmap()
    for each in node.nodes:
        found |= admitted(each, part, among, deadline)
    return found


def _matching(match: Match, part: StoredPart, deadline: float) -> Bitmap:
    found = part.empty_bitmap()
    if match.path is None:
        column, prefix = part.id_column, b""
    elif part.attributes:
        column, prefix = part.attributes.column, match.path.encode() + SEPARATOR
    else:
        return found
    for first in range(0, len(match.ranges), RANGES_AT_ONCE):
        if first:
            check_deadline(deadline)
        column.mark(prefix, match.ranges[first : first + RANGES_AT_ONCE], found)
    return found
