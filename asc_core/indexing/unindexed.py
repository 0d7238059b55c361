"""Checks the names of the metadata fields that a build is to store without indexing them."""

from collections.abc import Iterable, Iterator, Sequence
from reprlib import repr as brief

import msgspec

from asc_contract.errors import InputError
from asc_contract.limits import MAX_FIELD_BYTES
from asc_core.metadata_paths import EVERY_FIELD, ancestry, paths_in
from asc_core.reading.names import shown
from asc_core.reading.options import listed
from asc_core.reading.records import Record


def unindexed_paths(given: str | Sequence[str] | None) -> tuple[str, ...]:
    """The names as a schema keeps them. As in a filter, one may start with "metadata."."""
    names = listed(given)
    for name in names:
        is_name = isinstance(name, str) and name.isprintable() and name
        if not is_name or len(name.encode()) > MAX_FIELD_BYTES:
            raise InputError(f"an unindexed field's name must be text, not {brief(name)}")
    return tuple(sorted({name.removeprefix("metadata.") for name in names}))


def require_paths(records: Iterable[Record], paths: Sequence[str]) -> Iterator[Record]:
    """Raises InputError at the end for a path that no record has, which is most likely misspelt."""
    unseen, last = set(paths) - {EVERY_FIELD}, list[str]()
    for record in records:
        if unseen and record.metadata != "{}":
            last = list(paths_in(msgspec.json.decode(record.metadata)))
            unseen.difference_update(last, *(ancestry(path) for path in last if "." in path))
        yield record
    if unseen:
        known = shown(list(dict.fromkeys(last)))
        raise InputError(
            f"no record has the unindexed field {min(unseen)!r}. It must be a field of the "
            "metadata, in the same letter case; "
            + (f"the last record with metadata has {known}" if last else "the records have none")
        )
