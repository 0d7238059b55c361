"""Reciprocal rank fusion (Cormack, Clarke and Büttcher, 2009)."""

from collections.abc import Iterable, Mapping, Sequence, Set
from math import fsum, inf
from numbers import Integral
from reprlib import repr as brief
from typing import Any

from msgspec.structs import asdict, replace

from asc_contract.answer import Hit
from asc_contract.errors import InvalidQueryError
from asc_contract.options import checked_count


def fuse(
    *rankings: Iterable[Any],
    k: int | None = None,
    constant: float = 60,
    weights: Sequence[float] | None = None,
) -> list[Hit]:
    """The k best documents by the sum, over the rankings, of weight / (constant + rank).

    A ranking is a `Result`; or a list, best first, of ids, (id, score) pairs or objects with an
    `id`; or a mapping of ids to scores. Ranks count from 1, and ties go to the smaller id. A hit
    keeps the stored fields and the snippet that it came with, from the first ranking that has each.
    """
    weights = [1.0] * len(rankings) if weights is None else weights
    if len(weights) != len(rankings) or not all(0 <= x < inf for x in (*weights, constant)):
        raise InvalidQueryError("each ranking needs a weight; they and the constant are 0 or more")
    shares: dict[str, list[float]] = {}
    hits: dict[str, Hit] = {}
    for ranking, weight in zip(rankings, weights, strict=True):
        items = _best_first(ranking)
        for item in items:
            if isinstance(item, Hit):
                known = asdict(hits.get(item.id, item)).items()
                hits[item.id] = replace(item, **{k: v for k, v in known if v is not None})
        for rank, id_ in enumerate(dict.fromkeys(map(_id_of, items)), 1):
            shares.setdefault(id_, []).append(weight / (constant + rank))
    fused = sorted((-fsum(each), id_) for id_, each in shares.items())
    best = fused if k is None else fused[: checked_count("k", k)]
    return [replace(hits.get(id_) or Hit(id_, 0), score=-score) for score, id_ in best]


def _best_first(ranking: Iterable[Any]) -> list[Any]:
    if isinstance(ranking, Mapping):
        return sorted(ranking, key=lambda id_: (-ranking[id_], str(id_)))
    # Refuse pandas: a DataFrame iterates over column names, and a Series could hold ids or scores.
    if (
        isinstance(ranking, str | Set)
        or hasattr(ranking, "iloc")
        or not isinstance(ranking, Iterable)
    ):
        kind = type(ranking).__name__
        raise InvalidQueryError(f"a ranking must be a list, best first, and not a {kind}")
    return list(ranking)


def _id_of(item: Any) -> str:
    if isinstance(item, tuple | list) and len(item) == 2 and not isinstance(item[1], str):
        item = item[0]
    id_ = item.get("id") if isinstance(item, Mapping) else getattr(item, "id", item)
    if not isinstance(id_, str | Integral):
        raise InvalidQueryError(f"a ranking holds {brief(item)}, which has no id")
    return str(id_)
