"""What a run measured, in the shape of `results.json`."""

import os
import platform
import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from race import Entry


@dataclass(frozen=True)
class Measurement:
    engine: str
    setting: str
    safe: bool
    batch: bool
    recall: float
    mean_us: float
    p99_us: float | None  # unknown in a batch
    pass_means_us: list[float]  # the raw figures, which show how noisy the machine was
    segments_scored: float | None

    @classmethod
    def of(cls, entry: Entry) -> "Measurement":
        batch = entry.setting.batch
        return cls(
            engine=entry.index.engine,
            setting=entry.label,
            safe=entry.setting.safe,
            batch=batch,
            recall=entry.recall,
            mean_us=float(entry.latencies.mean()),
            p99_us=None if batch else float(np.percentile(entry.latencies, 99)),
            pass_means_us=np.mean(entry.passes, axis=1).tolist(),
            segments_scored=entry.segments_scored,
        )


@dataclass(frozen=True)
class Footprint:
    engine: str
    setting: str
    version: str
    index_bytes: int
    build_seconds: float
    build_cpu_seconds: float
    build_peak_bytes: int
    search_peak_bytes: int
    stale_order: bool  # built in a document order that ASC has since changed


@dataclass(frozen=True)
class Table:
    """One query set at one k."""

    name: str
    k: int
    queries: int
    dropped_queries: int
    mean_terms: float
    measurements: list[Measurement]


@dataclass
class Results:
    corpus: str
    documents: int
    postings: int
    rounds: int
    lean: bool
    machine: str
    tables: list[Table] = field(default_factory=list)
    footprints: list[Footprint] = field(default_factory=list)
    could_not_run: dict[str, str] = field(default_factory=dict)


def describe_machine() -> str:
    import asc_core

    models = re.findall(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    return (
        f"{models[0] if models else platform.machine()}, {len(os.sched_getaffinity(0))} cores, "
        f"Python {platform.python_version()}, ASC's {asc_core.simd_path()} path"
    )
