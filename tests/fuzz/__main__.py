"""python -m fuzz shards|readers|requests|writes|gateway [--seconds N] [--seed N], from tests/."""

import argparse
import faulthandler
import logging
import tempfile
import traceback
from collections import Counter
from importlib import import_module
from itertools import count
from pathlib import Path
from random import Random
from time import monotonic

SECONDS_PER_CASE = 60

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("target", choices=["shards", "readers", "requests", "writes", "gateway"])
parser.add_argument("--seconds", type=float, default=600)
parser.add_argument("--seed", type=int, default=0, help="the first case's seed; it counts up")
arguments = parser.parse_args()
logging.disable()
outcomes, failures = Counter(), set()
with (
    tempfile.TemporaryDirectory() as scratch,
    import_module(f"fuzz.{arguments.target}").cases(Path(scratch)) as run,
):
    end = monotonic() + arguments.seconds
    print(f"If it crashes or hangs, {scratch}/seed names the case.", flush=True)
    for seed in count(arguments.seed):
        Path(scratch, "seed").write_text(str(seed))
        faulthandler.dump_traceback_later(SECONDS_PER_CASE, exit=True)
        try:
            outcomes[run(Random(seed))] += 1
        except Exception as error:
            outcomes["FAILED"] += 1
            if (
                kind := (type(error), str(traceback.extract_tb(error.__traceback__)[-1]))
            ) not in failures:
                failures.add(kind)
                print(f"Seed {seed}:", *traceback.format_exception(error, limit=-4), flush=True)
        if monotonic() > end:
            break
print(f"{arguments.target}: {outcomes.total():,} cases: {dict(outcomes)}")
raise SystemExit(bool(failures))
