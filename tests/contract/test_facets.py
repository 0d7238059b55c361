from collections import Counter

from hypothesis import event, given, settings
from hypothesis import strategies as st

from asc_contract.facets import ranked, summed

COUNTS = st.dictionaries(st.sampled_from("abcdefg"), st.sampled_from([1, 2, 3, 9, 40]))


@settings(max_examples=400)
@given(st.lists(COUNTS, max_size=3), st.integers(1, 3), st.integers(1, 3))
def test_the_sum_of_cut_facets_is_exact_or_in_doubt(shards, size, surplus):
    total = sum(map(Counter, shards), Counter())
    expected = sorted(total.items(), key=lambda pair: (-pair[1], pair[0]))[:size]
    cut = [ranked(list(counts.items()), size + surplus) for counts in shards]
    facet = summed("f", cut, size, size + surplus)
    event("in doubt" if facet is None else "proved")
    assert facet is None or list(facet.items()) == expected
    assert list(summed("f", shards, size).items()) == expected


def test_a_clear_lead_is_proved_and_a_close_one_is_not():
    assert summed("f", [{"a": 9, "b": 2}, {"a": 8, "c": 1}], 1, 2) == {"a": 17}
    assert summed("f", [{"a": 9, "b": 2}, {"b": 3, "c": 1}], 1, 2) is None  # "a" has 9 or 10
    assert summed("f", [{"b": 2, "c": 2}, {"b": 2, "d": 2}], 1, 2) is None  # any value may have 4
