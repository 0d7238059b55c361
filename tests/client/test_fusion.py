import numpy as np
import pandas as pd
import pytest

from asc_client import Client, Hit, InvalidQueryError, fuse
from asc_core import build


@pytest.mark.parametrize(
    "other",
    [
        ["3", "2", "3"],
        np.array([3, 2]),
        [("3", 0.1), ("2", 0.7)],
        {"2": 0.1, "3": 0.7},
        [{"id": 3}, Hit("2", 0)],
    ],
)
def test_ranks_are_summed_and_fields_are_kept(other, tmp_path):
    build([{"id": i, "text": f"t{i}", "vector": {"x": 3 - i}} for i in (1, 2)], tmp_path)
    result = Client.open(tmp_path).search({"x": 1}, fields=["text"])
    assert fuse(result, other) == [
        Hit("2", 2 / 62, text="t2"),
        Hit("1", 1 / 61, text="t1"),
        Hit("3", 1 / 61),
    ]
    assert fuse(result, other, k=1, constant=0, weights=[1, 3]) == [Hit("3", 3)]


@pytest.mark.parametrize(
    ("rankings", "options"),
    [
        (["ab"], {}),
        ([{"a"}], {}),
        ([pd.DataFrame({"docno": ["a"]})], {}),
        ([[0.5]], {}),
        ([[]], {"weights": [1, 1]}),
        ([[]], {"constant": -1}),
    ],
)
def test_bad_arguments(rankings, options):
    with pytest.raises(InvalidQueryError):
        fuse(*rankings, **options)


def test_a_hit_keeps_what_any_ranking_gave_it():
    first, second = Hit("1", 9, title="first"), Hit("1", 8, title="second", text="only")
    assert fuse([first], [second], constant=0) == [Hit("1", 2, title="first", text="only")]
