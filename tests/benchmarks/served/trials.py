"""Run one case: its contenders take short turns, so that all see the same drift of the machine."""

import logging
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial

from processes import HERE, Worker
from served.cases import Case
from served.contender import Contender
from served.dataset import Dataset
from served.load import Hit, Load, Target, Turn
from usage import cpu_seconds

log = logging.getLogger(__name__)

CHECKED = 200  # queries whose answers are compared


@dataclass
class Trial:
    """One contender under one load, and what was found."""

    contender: str
    load: Load
    overlap: float = 1.0  # with the case's first trial
    segments_scored: float | None = None
    turns: list[Turn] = field(default_factory=list)


def run(
    case: Case, contenders: list[Contender], dataset: Dataset, rounds: int, seconds: float
) -> list[Trial]:
    log.info("case %s", case.name)
    condition = dataset.condition if case.load.filter else None
    with ExitStack() as generators:
        trials, takers, expected = [], [], None
        for contender, load in _entrants(case, contenders):
            target = contender.target(dataset, load)
            command = [contender.python, HERE / "generator.py"]
            logs = dataset.home / "logs" / f"{contender.name}-generator.log"
            generator = generators.enter_context(Worker(command, contender.environment, logs))
            generator.call("open", contender.engine, target, load, dataset.queries, condition)
            answers = generator.call("answers", CHECKED)
            expected = expected or answers
            segments = generator.call("segments_scored") if load.fanout else None
            trials.append(Trial(contender.name, load, _overlap(answers, expected), segments))
            takers.append(partial(_take_turn, generator, target))
            contender.warm_up(target, takers[-1])
        order = list(zip(trials, takers, strict=True))
        for _ in range(rounds):
            for trial, take_turn in order:
                trial.turns.append(take_turn(seconds))
            order.reverse()  # so that a steady drift favours nobody
    return trials


def _entrants(case: Case, contenders: list[Contender]) -> list[tuple[Contender, Load]]:
    loads = [case.load, case.against] if isinstance(case.against, Load) else [case.load]
    able = [c for c in contenders if case.admits(c.name)]
    return [(contender, load) for contender in able for load in loads]


def _take_turn(generator: Worker, target: Target, seconds: float) -> Turn:
    if not target.pid:
        return generator.call("turn", seconds)
    before = cpu_seconds(target.pid)
    turn = generator.call("turn", seconds)
    return turn._replace(server_cpu_seconds=cpu_seconds(target.pid) - before)


def _overlap(answers: list[list[Hit]], expected: list[list[Hit]]) -> float:
    """The share of the expected hits that were returned, with the same text if both have one."""
    found = 0
    for hits, wanted in zip(answers, expected, strict=True):
        texts = {id_: text for id_, _, text in hits}
        found += sum(id_ in texts and texts[id_] in (text, None) for id_, _, text in wanted)
    return found / max(1, sum(map(len, expected)))
