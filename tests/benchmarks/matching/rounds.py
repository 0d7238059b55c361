"""Time the contenders on one form of query, in turns, so that all see the same machine noise."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

from matching.contenders import Contender


@dataclass
class Outcome:
    contender: str
    answers: list[Any]  # by query
    rounds: list[list[int]] = field(default_factory=list)  # nanoseconds, by round and query


Turn = tuple[Outcome, Callable[[], list[int]]]  # with the call that times one pass for it


def race(
    contenders: list[Contender], form: str, texts: list[str], k: int, rounds: int
) -> list[Outcome]:
    with ExitStack() as processes:
        outcomes, turns = [], []
        for contender in contenders:
            answers, time = contender.prepare(form, texts, k, processes)
            outcomes.append(Outcome(contender.name, answers))
            turns.append((outcomes[-1], time))
        take_turns(turns, rounds)
    return outcomes


def take_turns(turns: list[Turn], rounds: int) -> None:
    """Add this many timed passes to each outcome."""
    for _ in range(rounds):
        for outcome, time in turns:
            time()  # this pass finds the CPU caches filled by another contender
            outcome.rounds.append(time())
        turns = turns[::-1]  # so that a steady drift favours nobody
