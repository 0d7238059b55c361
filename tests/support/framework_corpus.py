"""Metadata on which a framework's filters and ASC's own could disagree."""

from random import Random

VALUES = {
    "year": [2019, 2020, 2020.5, 2021, 0, 1],
    "name": ["", "a", "ab", "B", "é", "2024-13-45"],
    "flag": [True, False],
    "mixed": [1, 2, "a", "1", True],
    "day": ["2024-01-01", "2024-06-30", "2024-12-31"],
    "time": ["2024-01-01T09:30:00", "2024-06-30T00:00:01", "2024-06-30T23:59:59"],
    "tags": [[], ["a"], ["a", "ab"], ["ab", "a"], ["B"], [""], ["", "a"], [None], [None, "B"]],
    "sizes": [[], [1], [1, 2], [2020, 0]],
    "votes": [[True], [False, True], [1]],
    "author": [{"name": "a"}, {"name": "B", "age": 1}, {"name": None}, {}],
    "people": [[{"name": "a"}], []],
    "a.b": ["a", "B"],
    "id": ["a", "d1"],
    "$or": ["a", "B"],
}
SCALARS = [
    *(2020, 2020.5, 0, 1, 2, "", "a", "ab", "B", "1", "d1", "2024-13-45"),
    *("2024-06-30", "2024-01-01T09:30:00"),
]
LISTS = [
    *([], ["a"], ["a", "ab"], ["B", ""], [1], [1, 2], [2020, 0]),
    ["2024-06-30", "2024-01-01T09:30:00"],
]


def _metadata(random):
    """Each field may also be missing, or null."""
    drawn = {name: random.choice([*values, None, ...]) for name, values in VALUES.items()}
    return {name: value for name, value in drawn.items() if value is not ...}


_random = Random(0)
METADATA = {f"d{number}": _metadata(_random) for number in range(100)}
DOCUMENTS = [
    {"id": id_, "title": "Note", "text": "rates " * (1 + number % 7), "metadata": metadata}
    for number, (id_, metadata) in enumerate(METADATA.items())
]


def random_tree(random, leaves, join, depth=3):
    """`join` makes a group from a list of members, which may be empty."""
    if not depth or (depth < 3 and random.random() < 0.4):
        return random.choice(leaves)
    return join([random_tree(random, leaves, join, depth - 1) for _ in range(random.randrange(4))])
