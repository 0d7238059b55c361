from collections.abc import Collection, Sequence
from typing import NamedTuple

from asc_core.storage.container import Arrays

class AttributeBatch(NamedTuple):
    documents: int
    arrays: Arrays

def attribute_batch(metadata: Sequence[str], unindexed: Collection[str]) -> AttributeBatch: ...
