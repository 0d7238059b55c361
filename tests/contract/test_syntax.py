import pytest
from hypothesis import given
from hypothesis import strategies as st

from asc_client import InvalidQueryError, Query


@pytest.mark.parametrize(
    ("typed", "text", "must", "must_not"),
    [
        (
            'goodwill +"change in control" -"pro forma"',
            "goodwill change in control",
            ["change in control"],
            ["pro forma"],
        ),
        ('"net debt" +2018 -draft', "net debt 2018", ["net debt", "2018"], ["draft"]),
        ("\u201cnet debt\u201d \u00abratio\u00bb", "net debt ratio", ["net debt", "ratio"], []),
        ('rates "net debt', "rates net debt", ["net debt"], []),
        ('C++ e-mail 5" --force a - b +', 'C++ e-mail 5" --force a - b +', [], []),
        ('+C++ -"" +?', "C++ ?", ["C++"], []),
        ('cats AND dogs NOT "sea lions"', "cats dogs", ["cats", "dogs"], ["sea lions"]),
        ("cats AND NOT dogs", "cats", ["cats"], ["dogs"]),
        ("cats OR dogs and not birds", "cats dogs and not birds", [], []),
        ('("net debt") x', "net debt ) x", ["net debt"], []),
        ("Portland OR", "Portland OR", [], []),
        ("", "", [], []),
    ],
)
def test_syntax(typed, text, must, must_not):
    assert Query.parse(typed) == Query(text, must=must, must_not=must_not)


@pytest.mark.parametrize("typed", ['"net debt" OR loans', "a AND b OR c", "a OR NOT b"])
def test_an_or_that_clauses_cannot_express_is_refused(typed):
    with pytest.raises(InvalidQueryError, match="OR joins only plain words"):
        Query.parse(typed)


@given(st.lists(st.sampled_from([*'+-" a1\n', " AND ", " NOT "])).map("".join))
def test_anything_typed_parses_and_what_is_required_also_scores(typed):
    query = Query.parse(typed, min_match="all")
    assert all(clause in query.text for clause in query.must) and query.min_match == "all"
