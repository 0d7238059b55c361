"""Time the contenders on one form of query, in turns, so that all see the same machine noise."""

from contextlib import ExitStack
from dataclasses import dataclass, field

from matching.contenders import Contender


@dataclass
class Outcome:
    contender: str
    answers: list[list[str]]
    rounds: list[list[int]] = field(default_factory=list)  # nanoseconds, by round and query


def race(
    contenders: list[Contender], form: str, texts: list[str], k: int, rounds: int
) -> list[Outcome]:
    with ExitStack() as processes:
        outcomes, turns = [], []
        for contender in contenders:
            answers, time = contender.prepare(form, texts, k, processes)
            outcomes.append(Outcome(contender.name, answers))
            turns.append((outcomes[-1], time))
        for _ in range(rounds):
            for outcome, time in turns:
                time()  # this pass finds the CPU caches filled by another contender
                outcome.rounds.append(time())
            turns.reverse()  # so that a steady drift favours nobody
    return outcomes
