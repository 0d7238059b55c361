"""Which generations belong to one index, and which of them to search."""

from collections.abc import Sequence
from typing import NamedTuple

from asc_protos.v1 import search_pb2 as pb

Held = dict[str, pb.Generation]  # one daemon's, by id, the latest last


class Identity(NamedTuple):
    """Which index a generation belongs to. search.proto explains the two fields."""

    index_id: str
    lineage: str

    @staticmethod
    def of(generation: pb.Generation) -> "Identity":
        return Identity(generation.index_id, generation.lineage)

    def __str__(self) -> str:
        return f"{self.index_id} (lineage {self.lineage})" if self.lineage else self.index_id


def follows(daemon: pb.DescribeResponse, generation: pb.Generation) -> bool:
    """Whether the daemon serves that generation's index, or whatever has replaced it since.

    Say an index is copied at generation 2, and both then get a generation 3. The copy's daemon may
    still hold 2, and so follows it. It does not follow the original's 3.
    """
    if any(held.id == generation.id for held in daemon.generations):
        return True
    index, latest = Identity.of(generation), Identity.of(daemon.generations[-1])
    relatives = [held for held in daemon.generations if held.index_id == index.index_id]
    if any(held.number == generation.number for held in relatives):
        return False  # it has another generation of that number
    if index.index_id == latest.index_id and "" in (index.lineage, latest.lineage):
        return True
    return index == latest or any(
        held.lineage == index.lineage and held.number > generation.number for held in relatives
    )


def latest_in_common(by_shard: Sequence[Sequence[Held]]) -> pb.Generation | None:
    """Of those that some daemon of every shard holds, one that no daemon lists before another.

    Numbers alone would not do, as an index can be restored from a backup or built from nothing.
    """
    daemons = [held for shard in by_shard for held in shard]
    common = {
        id_: generation
        for held in daemons
        for id_, generation in held.items()
        if all(any(id_ in other for other in shard) for shard in by_shard)
    }
    orders = [[id_ for id_ in held if id_ in common] for held in daemons]
    replaced = {id_ for order in orders for id_ in order[:-1]}
    return max(common.values(), key=lambda g: (g.id not in replaced, g.number), default=None)


def next_in_reach(by_shard: Sequence[Sequence[Held]]) -> pb.Generation:
    """The latest of the shard that is furthest behind. The others can load it, if they lack it."""

    def number(generation: pb.Generation) -> int:
        return generation.number

    latest = ([next(reversed(held.values())) for held in shard] for shard in by_shard)
    return min((max(each, key=number) for each in latest), key=number)
