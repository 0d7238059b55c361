"""Checks the `generation` that a call names."""

from reprlib import repr as brief
from time import monotonic
from typing import Any

from asc_contract.errors import GenerationNotFoundError, InvalidQueryError
from asc_contract.options import checked_count
from asc_contract.schema import Topology

NUMBERS_KEPT = 1024
DOUBT_SECONDS = 300.0  # the usual grace period, after which nobody expects a generation to last


def checked_generation(given: Any, name: str = "generation") -> int | None:
    if isinstance(given, bool):
        raise InvalidQueryError(f"{name} must be an integer, not {brief(given)}")
    return None if given is None else checked_count(name, given)


def replaced(number: int) -> GenerationNotFoundError:
    return GenerationNotFoundError(
        f"generation {number} has gone: the index has been replaced or restored, and another "
        "commit has that number now"
    )


class UsedNumbers:
    """Which commit each number stood for when this client last answered from it.

    Numbers repeat if an index is built anew or restored. A caller with a page of the old commit
    must not get the new one, so the client refuses the number until it has itself given out a
    first page of the new commit, or DOUBT_SECONDS have passed.
    """

    def __init__(self) -> None:
        self.latest: Topology | None = None  # a call on this one need not `note` it again
        self._ids: dict[int, str] = {}
        self._doubted_until: dict[int, float] = {}

    def note(self, topology: Topology) -> None:
        """For a call that named no generation."""
        self._remember(topology)
        self.latest = topology

    def check(self, topology: Topology) -> None:
        """For a call that named this generation's number. Raises GenerationNotFoundError."""
        number, now = topology.generation, monotonic()
        is_another = self._ids.get(number, topology.generation_id) != topology.generation_id
        if is_another and now < self._doubted_until.setdefault(number, now + DOUBT_SECONDS):
            raise replaced(number)
        self._remember(topology)

    def _remember(self, topology: Topology) -> None:
        self._ids[topology.generation] = topology.generation_id
        self._doubted_until.pop(topology.generation, None)
        if len(self._ids) > NUMBERS_KEPT:  # a copy, as other threads may be adding to it
            self._ids = dict(list(self._ids.copy().items())[-NUMBERS_KEPT // 2 :])
