"""Decides which commit a generation's number stands for, the same way embedded and in a daemon."""

from collections.abc import Callable, Sequence
from typing import Generic, NamedTuple, TypeVar

from asc_contract.errors import CoreError, GenerationNotFoundError, StorageError
from asc_core.search.recent import Recent
from asc_core.storage.manifest import Manifest
from asc_core.storage.place import Place

Opened = TypeVar("Opened")

# Generations that calls have named stay open, this many and for this long after their last use.
NUMBERED_KEPT = 8
NUMBERED_SECONDS = 60.0


def find_generation(place: Place, number: int, held: Sequence[Manifest]) -> Manifest:
    """Looks in the place, and among the manifests that are `held` in memory, the latest last.

    Numbers repeat if an index is built anew or restored from a backup. A number then stands for the
    current generation if it can, never for one of an index that has been replaced, and for neither
    of two earlier commits that share it. Raises GenerationNotFoundError.
    """
    known, current, failure = list(held), held[-1], None
    try:
        current = place.current()
        if current.generation != number:
            known += place.retired_with(number)
    except (StorageError, OSError) as error:  # what is in memory can be served without the place
        failure = str(error)
    if current.generation == number:
        return current
    numbered = [each for each in known if each.generation == number]
    found = {each.generation_id: each for each in numbered if each.index_id == current.index_id}
    if len(found) == 1:
        return found.popitem()[1]
    if failure:
        raise unopenable(number, failure)
    if found:
        problem = "is ambiguous: the index was restored, and several commits have had that number"
    elif numbered:
        problem = "has gone: it belonged to an index that has been replaced"
    elif number > current.generation:
        problem = "does not exist"
    else:
        problem = "has gone: a replaced generation is kept only for its grace period"
    raise GenerationNotFoundError(
        f"generation {number} {problem}. The latest is {current.generation}"
    )


def unopenable(number: int, cause: object) -> GenerationNotFoundError:
    return GenerationNotFoundError(f"generation {number} cannot be opened: {cause}")


class _Kept(NamedTuple, Generic[Opened]):
    manifest: Manifest
    opened: Opened
    found_under: Manifest  # the current one then. A later commit could give the number anew.


class NumberedCache(Generic[Opened]):
    """The generations that an embedded client has been asked for by number, in any open form.

    Each method takes the generation that the client is on now, as a manifest and in that form.
    """

    def __init__(self, place: Place) -> None:
        self._place = place
        self._kept = Recent[int, _Kept[Opened]](NUMBERED_KEPT, NUMBERED_SECONDS)

    def at_hand(self, number: int, manifest: Manifest, current: Opened) -> Opened | None:
        """The generation, if that takes no reading of files."""
        if number == manifest.generation:
            self._kept.put(number, _Kept(manifest, current, manifest))
            return current
        if (kept := self._kept.get(number)) and kept.found_under is manifest:
            self._kept.put(number, kept)
            return kept.opened
        return None

    def find(
        self, number: int, manifest: Manifest, current: Opened, open_: Callable[[Manifest], Opened]
    ) -> Opened:
        """Raises GenerationNotFoundError."""
        held = [*self._kept.values(), _Kept(manifest, current, manifest)]
        found = find_generation(self._place, number, [each.manifest for each in held])
        same = [each for each in held if each.manifest.generation_id == found.generation_id]
        try:
            opened = same[0].opened if same else open_(found)
        except CoreError as error:
            raise unopenable(number, error) from error
        self._kept.put(number, _Kept(found, opened, manifest))
        return opened

    def clear(self) -> None:
        self._kept.clear()
