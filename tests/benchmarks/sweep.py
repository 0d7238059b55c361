"""Try all of a peer's settings on a sample of the queries, and keep its best for the final race."""

import hashlib
import json
import logging
from pathlib import Path

from race import Entry, Race

log = logging.getLogger(__name__)

SAMPLE = 200
ROUNDS = 2
# Speed-ups are quoted at 0.95. A sample's recall is off by about 0.01, so keep 0.94 and 0.96 too.
RECALLS = (0.8, 0.9, 0.94, 0.95, 0.96, 0.99)


def finalists(race: Race, entries: list[Entry], cache: Path) -> list[Entry]:
    """The fastest safe entries, the fastest at each level of recall, and any that failed."""
    trials = [Entry(entry.index, entry.setting) for entry in entries]
    # A build's figures identify it, so a new build or a new setting means a new sweep.
    key = repr([(entry.setting, entry.index.figures) for entry in entries])
    path = cache / f"{hashlib.sha256(key.encode()).hexdigest()[:12]}.json"
    if path.exists():
        points = json.loads(path.read_bytes())
    else:
        log.info("sweeping %d settings of %s", len(entries), entries[0].index.engine)
        race.run(trials, ROUNDS, passes=1, stride=max(1, len(race.queries) // SAMPLE))
        points = [_point(trial) for trial in trials]
        if not any(trial.error for trial in trials):
            cache.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(points, indent=1))

    ran = [number for number, point in enumerate(points) if point]
    ran.sort(key=lambda number: points[number]["mean_us"])
    safe = [number for number in ran if entries[number].setting.safe]
    groups = [
        *([n for n in safe if entries[n].setting.batch == batch] for batch in (False, True)),
        *([n for n in ran if points[n]["recall"] >= recall] for recall in RECALLS),
    ]
    if not safe:  # show how far an approximate engine gets, even if it reaches no level
        groups.append(sorted(ran, key=lambda number: -points[number]["recall"]))
    chosen = sorted({group[0] for group in groups if group})
    return [entries[number] for number in chosen] + [trial for trial in trials if trial.error]


def _point(trial: Entry) -> dict[str, object] | None:
    if trial.error:
        return None
    return {
        "setting": trial.label,
        "batch": trial.setting.batch,
        "mean_us": trial.latencies.mean(),
        "recall": trial.recall,
    }
