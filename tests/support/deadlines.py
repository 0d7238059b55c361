"""Ways to watch deadlines and derived data that do not depend on how fast the machine is."""

from contextlib import suppress

from asc_core import Options

INSTANT = 1e-9  # a timeout that has passed by the first time that anything reads the clock


def tries_to_derive(shard, query, algorithm):
    """Counts the chunks of the query's lists not yet derived: each timed-out search derives one."""
    # With this threshold and budget, the search itself ends before it reads the clock.
    options = Options(algorithm, postings_budget=1 if algorithm == "saat" else None)
    terms = shard.search(query, 1).terms  # analysis may read the clock too
    for tries in range(100):
        with suppress(TimeoutError):
            shard.search(query, 1, 1e30, options, INSTANT, terms)
            return tries
    raise AssertionError("the tries gain no ground")
