"""Random metadata and filters, and a plain reference implementation of filtering."""

import operator
from datetime import UTC, datetime

ORDERS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}
VALUES = {
    "n": [-1e300, -3, -0.5, 0, -0.0, 1, 1.0, 2.5, 2020, 2**53, 2**53 + 1, 2**63 - 1],
    "s": ["", "a", "a\0", "ab", "B", "é", "\U0001f600", "\uffef", "x" * 128],
    "flag": [True, False],
    "at": [
        *("2024-12-30", "2024-12-31", "2025-01-01", "2024-12-31T23:59:59.5", "2024-12-31 00:00"),
        *("2024-12-31T20:00:00-05:00", "2025-01-01T00:00Z", "1969-07-20"),
    ],
}
LONG = ["x" * 129, "x" * 200 + "a", "x" * 200 + "b"]


def pick(random, choices):
    return choices[random.integers(len(choices))]


def metadata(random, with_times=True):
    fields = {name: pick(random, values) for name, values in VALUES.items()}
    fields["s"] = pick(random, VALUES["s"] + LONG)
    fields["tags"] = [pick(random, VALUES["s"][:4]) for _ in range(random.integers(4))]
    fields["mixed"] = pick(random, [None, 1, True, "a", [1, "a", None], {"n": 1}])
    fields["by"] = pick(random, [{"n": fields["n"]}, [{"n": 1}, {"n": pick(random, VALUES["n"])}]])
    return {k: v for k, v in fields.items() if random.random() < 0.8 and (with_times or k != "at")}


def anchors():
    """Documents that give each field each of its types, so that no random filter is refused."""
    rest = {"n": 1, "s": "a", "flag": True, "at": "2024-01-01", "tags": ["a"], "by": {"n": 1}}
    return [rest | {"mixed": [1, "a", True]}]


def draw(random, ids, with_times=True, depth=0):
    form = random.integers(10 if depth < 2 else 7)
    if form >= 7:
        inner = [draw(random, ids, with_times, depth + 1) for _ in range(random.integers(1, 4))]
        return {"$not": inner[0]} if form == 9 else {("$and", "$or")[form - 7]: inner}
    pools = VALUES | {"tags": VALUES["s"], "by.n": VALUES["n"], "mixed": [1, True, "a"], "id": ids}
    names = [name for name in pools if with_times or name != "at"]
    chosen = dict.fromkeys(pick(random, names) for _ in range(1 + (form == 0)))
    return {name: _condition(random, name, pools[name]) for name in chosen}


def _condition(random, name, pool):
    extra = {"s": [*LONG, None], "tags": [[], ["a"], ["a", "ab"]], "n": [None], "mixed": [None]}
    equal = pool + extra.get(name, [])
    forms = [
        pick(random, equal),
        {"$ne": pick(random, equal)},
        {pick(random, ["$in", "$nin"]): [pick(random, equal) for _ in range(random.integers(4))]},
        {pick(random, list(ORDERS)): pick(random, pool) for _ in range(2)},
        {"$not": {pick(random, list(ORDERS)): pick(random, pool)}},
        {"$exists": bool(random.integers(2))},
    ]
    return pick(random, forms)


def passes(document, filter_):
    """`document` is a document's metadata plus its id."""
    return all(_clause(document, key, value) for key, value in filter_.items())


def _clause(document, key, given):
    if key in ("$and", "$or"):
        return (all if key == "$and" else any)(passes(document, each) for each in given)
    if key == "$not":
        return not passes(document, given)
    found = [document]
    for name in key.split("."):
        objects = [o for each in found for o in (each if isinstance(each, list) else [each])]
        found = [each[name] for each in objects if isinstance(each, dict) and name in each]
    found += [item for each in found if isinstance(each, list) for item in each]
    operations = given if isinstance(given, dict) else {"$eq": given}
    return all(_holds(found, *operation, key == "at") for operation in operations.items())


def _holds(found, name, operand, is_time):
    if name == "$not":
        return not all(_holds(found, *operation, is_time) for operation in operand.items())
    if name in ("$ne", "$nin"):
        return not _holds(found, {"$ne": "$eq", "$nin": "$in"}[name], operand, is_time)
    if name == "$in":
        return any(_holds(found, "$eq", each, is_time) for each in operand)
    if name == "$exists":
        return bool(found) == operand
    if operand is None:
        return not found or None in found
    if is_time:
        found, operand = [_time(each, operand) for each in found], _time(operand, operand)
    compare = ORDERS.get(name, operator.eq)
    return any(_type(each) is _type(operand) and compare(each, operand) for each in found)


def _type(value):
    return float if type(value) is int else type(value)


def _time(text, operand):
    moment = datetime.fromisoformat(text)
    moment = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    return moment.date() if len(operand) == 10 else moment
