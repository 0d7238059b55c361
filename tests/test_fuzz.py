"""The first cases of each fuzzer. `make fuzz` runs them for minutes, under the sanitizers."""

from collections import Counter
from random import Random

import pytest

from fuzz import gateway, readers, requests, shards, writes


@pytest.mark.parametrize(
    "fuzzer", [gateway, readers, requests, shards, writes], ids=lambda each: each.__name__
)
def test_nothing_crashes_and_not_everything_is_refused(fuzzer, tmp_path):
    with fuzzer.cases(tmp_path) as run:
        outcomes = Counter(run(Random(seed)) for seed in range(300))
    assert len(outcomes) > 1 and max(outcomes.values()) < 270, outcomes
