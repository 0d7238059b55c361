"""Finds the fastest mu and eta within a quality budget, and checks them on held-out queries."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from math import sqrt
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from asc_client.client import Client
from asc_client.evaluation.timing import Advance, race
from asc_contract.errors import EvaluationError
from asc_contract.query import QueryLike

if TYPE_CHECKING:
    from asc_client.evaluation.measures import Judge, Search

LEAST_QUERIES = 20
ROUNDS = 3
# A smaller gain is within the noise of timing, and no reason to give up the exact answer.
MIN_SPEED_UP = 1.05
# Settings within this factor of the fastest count as tied, and the highest mu among them wins.
TIE_FACTOR = 1.02

Values = NDArray[np.float64]


class Setting(NamedTuple):
    mu: float
    eta: float


EXACT = Setting(1.0, 1.0)
MUS = (0.99, 0.975, 0.95, 0.925, 0.9, 0.85, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3)


class Quality(Protocol):
    """Measures each query's quality. The budget is a share of the exact search's mean quality."""

    name: str

    def __call__(self, search: "Search", query_ids: Sequence[str], k: int) -> Values: ...


class Judged:
    def __init__(self, judge: "Judge", measure: str) -> None:
        self._judge, self.name = judge, measure

    def __call__(self, search: "Search", query_ids: Sequence[str], k: int) -> Values:
        values = self._judge.by_query(self._judge.rankings(query_ids, k, search))[self.name]
        return np.array([values.get(id_, 0.0) for id_ in query_ids])


def overlap(exact: frozenset[str], ids: Sequence[str]) -> float:
    return len(exact.intersection(ids)) / len(exact) if exact else 1.0


@dataclass(frozen=True)
class Trial:
    """The measurements of one setting on one set of queries."""

    setting: Setting
    overlap: float  # with the exact top k
    quality: float
    kept: float  # `quality` as a share of the exact search's
    error: float  # the standard error of `kept`
    seconds: float  # mean per query
    speed_up: float  # over the exact search


@dataclass(frozen=True)
class Tuning:
    quality_name: str
    wanted: float  # the share of quality to keep
    trials: list[Trial]  # on the first half of the queries, the exact search first
    held_out: list[Trial]  # on the second half: the exact search, then the best setting if faster
    queries: tuple[int, int]  # the number of queries in each half

    @property
    def is_within_budget(self) -> bool:
        return self.held_out[-1].kept >= self.wanted

    @property
    def choice(self) -> Setting:
        """The exact search, unless the held-out queries confirm both the quality and a gain."""
        best = self.held_out[-1]
        return best.setting if self.is_within_budget and best.speed_up >= MIN_SPEED_UP else EXACT


@dataclass(frozen=True)
class Tuner:
    client: Client
    queries: Mapping[str, QueryLike]
    quality: Quality | None = None  # by default, the overlap with the exact top k
    k: int = 10
    algorithm: str = "asc"
    boosts: Mapping[str, float] | None = None

    @property
    def settings(self) -> list[Setting]:
        def etas(mu: float) -> Sequence[float]:
            return (1.0, round((1 + mu) / 2, 4), mu) if self.algorithm == "asc" else (1.0,)

        return [EXACT, *(Setting(mu, eta) for mu in MUS for eta in etas(mu))]

    @property
    def searches(self) -> int:
        """Roughly how many searches `tune` makes, for a progress bar."""
        return (len(self.settings) + 2) * (ROUNDS + 1) * len(self.queries) // 2

    def tune(self, wanted: float, advance: Advance = lambda _: None) -> Tuning:
        """`wanted` is the share of the exact search's quality to keep."""
        if not 0 < wanted <= 1:
            raise EvaluationError(f"the share of quality to keep must be up to 1, not {wanted}")
        if len(self.queries) < LEAST_QUERIES:
            raise EvaluationError(
                f"tuning needs {LEAST_QUERIES} queries or more, and has {len(self.queries)}"
            )
        ids = sorted(self.queries)
        ids = [ids[i] for i in np.random.default_rng(0).permutation(len(ids))]
        first, held_out = ids[::2], ids[1::2]
        trials = self._try(self.settings, first, advance)
        # Without a margin, a setting at the budget's edge would fail the held-out check half the
        # time.
        within = [trial for trial in trials if trial.kept - trial.error >= wanted]
        fastest = min(trial.seconds for trial in within)
        tied = (trial for trial in within if trial.seconds <= TIE_FACTOR * fastest)
        best = max(tied, key=lambda trial: trial.setting)
        finalists = [EXACT, best.setting] if best.speed_up >= MIN_SPEED_UP else [EXACT]
        confirmation = self._try(finalists, held_out, advance)
        return Tuning(self._quality_name, wanted, trials, confirmation, (len(first), len(held_out)))

    @property
    def _quality_name(self) -> str:
        return self.quality.name if self.quality else f"overlap with the exact top {self.k}"

    def _try(self, settings: list[Setting], ids: list[str], advance: Advance) -> list[Trial]:
        truths = [frozenset(self._ids(EXACT, id_, self.k)) for id_ in ids]
        overlaps, qualities = [], []
        for setting in settings:
            ranked = cache(partial(self._ids, setting))
            found = (ranked(id_, self.k) for id_ in ids)
            overlaps.append(np.array(list(map(overlap, truths, found))))
            qualities.append(self.quality(ranked, ids, self.k) if self.quality else overlaps[-1])
            advance(len(ids))
        exact = qualities[0]
        if not exact.mean() > 0:
            raise EvaluationError(
                f"the exact search's {self._quality_name} is 0; are the judgments for this corpus?"
            )
        search = partial(self.client.search, k=self.k, algorithm=self.algorithm, boosts=self.boosts)
        timed = [partial(search, mu=mu, eta=eta) for mu, eta in settings]
        seconds = race(timed, [self.queries[id_] for id_ in ids], ROUNDS, advance).mean(axis=1)
        return [
            Trial(
                setting,
                overlap=float(shares.mean()),
                quality=float(values.mean()),
                kept=float(values.mean() / exact.mean()),
                error=float(np.std(values - exact, ddof=1) / sqrt(len(ids)) / exact.mean()),
                seconds=float(time),
                speed_up=float(seconds[0] / time),
            )
            for setting, shares, values, time in zip(
                settings, overlaps, qualities, seconds, strict=True
            )
        ]

    def _ids(self, setting: Setting, query_id: str, k: int) -> list[str]:
        query, (mu, eta) = self.queries[query_id], setting
        return self.client.search(
            query, k, mu=mu, eta=eta, algorithm=self.algorithm, boosts=self.boosts
        ).ids
