"""One corpus from start to finish: build, sweep, race, and gather the figures."""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from engines import ENGINES, OURS
from engines.base import describe
from indexes import Indexes
from processes import CouldNotRunError
from race import Entry, Race
from results import Footprint, Measurement, Results, Table, describe_machine
from scan import Truth
from sweep import finalists
from workload import QuerySet

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    engines: list[str]
    ks: list[int]
    rounds: int
    lean: bool


class Benchmark:
    def __init__(self, name: str, indexes: Indexes, cache: Path, plan: Plan) -> None:
        self.indexes, self.cache, self.plan = indexes, cache, plan
        self.corpus, self.launcher = indexes.corpus, indexes.launcher
        size = len(self.corpus), len(self.corpus.terms)
        self.results = Results(name, *size, plan.rounds, plan.lean, describe_machine())

    def run(self, query_sets: list[QuerySet]) -> Results:
        depth = max(1000, *self.plan.ks)  # one scan serves all the usual values of k
        timed: list[Entry] = []
        for query_set in query_sets:
            cache = self.cache / query_set.key
            truth = Truth(self.corpus, query_set.queries, depth, cache / f"truth-{depth}.npz")
            for k in self.plan.ks:
                race = Race(self.launcher, self.corpus, query_set.queries, truth, k)
                timed += self._final(query_set, race, cache / f"sweeps-{k}")
        self._note_footprints(timed)
        return self.results

    def _final(self, query_set: QuerySet, race: Race, sweeps: Path) -> list[Entry]:
        entries = []
        for engine in self.plan.engines:
            candidates = self._candidates(engine, race.k)
            if candidates and engine != OURS:
                candidates = finalists(race, candidates, sweeps / engine)
            entries += candidates
        log.info("timing %d settings on %s at k=%d", len(entries), query_set.name, race.k)
        race.run([entry for entry in entries if not entry.error], self.plan.rounds)
        for entry in entries:
            if entry.error:
                self._note_failure(entry.index.engine, entry.label, entry.error)
        timed = [entry for entry in entries if not entry.error]
        table = Table(
            name=query_set.name,
            k=race.k,
            queries=len(query_set.queries),
            dropped_queries=query_set.dropped,
            mean_terms=float(np.mean([len(query.terms) for query in query_set.queries])),
            measurements=[Measurement.of(entry) for entry in timed],
        )
        self.results.tables.append(table)
        return timed

    def _candidates(self, engine: str, k: int) -> list[Entry]:
        """An entry for each of the engine's settings whose index can be built."""
        try:
            with self.launcher.start(engine) as worker:
                settings = worker.call("settings", self.corpus.kind, k)
        except CouldNotRunError as error:
            self._note_failure(engine, "any setting", str(error))
            return []
        entries = []
        for setting in settings:
            if self.plan.lean and setting.index != settings[0].index:
                continue
            try:
                entries.append(Entry(self.indexes.get(engine, setting.index), setting))
            except CouldNotRunError as error:
                self._note_failure(engine, describe(setting.index) or "default", str(error))
        return entries

    def _note_failure(self, engine: str, setting: str, reason: str) -> None:
        self.results.could_not_run[f"{ENGINES[engine].title}, {setting}"] = reason

    def _note_footprints(self, timed: list[Entry]) -> None:
        for index in {entry.index.folder: entry.index for entry in timed}.values():
            stale = index.engine != OURS and not np.array_equal(index.order, self.indexes.order)
            footprint = Footprint(
                engine=index.engine,
                setting=describe(index.options) or "default",
                search_peak_bytes=max(e.peak_bytes for e in timed if e.index == index),
                stale_order=stale,
                **index.figures,
            )
            self.results.footprints.append(footprint)
