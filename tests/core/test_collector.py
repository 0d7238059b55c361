"""The threshold lives in the collector alone, so what holds here holds for every algorithm."""

import os
import re
import shutil
import subprocess
import sys
from importlib import import_module
from itertools import pairwise, product
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

HERE = Path(__file__).parent
ROOT = HERE.parents[1]


@pytest.fixture(scope="module")
def probe(tmp_path_factory):
    folder = tmp_path_factory.mktemp("probe")
    source = shutil.copy(HERE / "collector_probe.pyx", folder)
    script = (
        "import sys; from Cython.Build import cythonize; from setuptools import setup; setup("
        "ext_modules=cythonize(sys.argv[1], include_path=sys.argv[2:]), "
        "script_args=['build_ext', '--inplace'])"
    )
    # `make test-checked` sets these for our code, and they would slow Cython and the compiler.
    plain = {k: v for k, v in os.environ.items() if k not in ("LD_PRELOAD", "PYTHONMALLOC")}
    subprocess.run([sys.executable, "-c", script, source, ROOT], cwd=folder, check=True, env=plain)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        return import_module("collector_probe")


@given(
    k=st.integers(1, 20),
    carried=st.integers(0, 25),
    scores=st.lists(st.integers(1, 30), min_size=10, max_size=150),
    closely=st.booleans(),
)
def test_the_threshold_never_falls_or_passes_the_kth_score(probe, k, carried, scores, closely):
    seen = probe.thresholds(k, carried, scores, closely)
    assert [carried, *seen] == sorted([carried, *seen])
    for count, threshold in enumerate(seen, 1):
        kth = sorted(scores[:count] + [0] * k, reverse=True)[k - 1]
        assert threshold <= max(kth, carried)
    assert seen[-1] == max(kth, carried)


SCORES = {
    "spread": lambda random, count: random.lognormal(0, 3, count),
    "rising": lambda random, count: np.sort(random.uniform(1, 9, count)),
    "within one bin": lambda random, count: random.uniform(1, 1.001, count),
    "tied": lambda random, count: random.integers(1, 4, count),
    "extreme": lambda random, count: random.choice([2e-38, 1, 3e38, np.inf], count),
}


@pytest.mark.parametrize("draw", SCORES.values(), ids=SCORES)
def test_batches_give_the_top_k_and_a_threshold_close_under_the_kth_score(probe, draw):
    random, collector = np.random.default_rng(0), probe.new_collector()  # every search reuses it
    for k, count, carries in product((64, 5, 300, 63), (40, 300, 4000), (False, True)):
        scores, ranks = draw(random, count).astype("f4"), random.permutation(count).astype("u4")
        carried = float(np.sort(scores)[count // 2]) if carries else 0
        ends = [*range(0, count, 500), count]
        batches = [[(scores[slot], slot) for slot in range(*each)] for each in pairwise(ends)]
        seen, hits = probe.collect_batches(collector, k, carried, batches, ranks.tobytes())
        ranking = sorted(zip(scores, ranks, strict=True), key=lambda hit: (-hit[0], hit[1]))
        assert hits == [hit for hit in ranking if hit[0] >= carried][:k]
        assert [carried, *seen] == sorted([carried, *seen])
        for end, threshold in zip(ends[1:], seen, strict=True):
            kth = max(sorted([*scores[:end], *[0] * k], reverse=True)[k - 1], carried)
            assert threshold <= kth
            assert k < 64 or threshold >= 0.996 * kth


def test_nothing_else_sets_the_threshold():
    sources = [*(ROOT / "asc_core").rglob("*.pyx"), *(ROOT / "asc_core").rglob("*.pxd")]
    setters = [s.name for s in sources if re.search(r"\.threshold *[-+*/]?= ", s.read_text())]
    assert setters == ["collector.pyx"]
