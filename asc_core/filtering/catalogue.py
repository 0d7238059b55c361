"""The metadata fields and types that an index has had since its build, over all its shards.

An entry is a column's name: a field's path, SEPARATOR and a kind. Entries are never removed, so a
filter that works goes on working when the last document with its field is deleted.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import lru_cache
from heapq import merge, nsmallest
from itertools import chain, groupby, islice
from pathlib import Path
from reprlib import repr as brief
from weakref import WeakValueDictionary

import msgspec

from asc_contract.errors import InvalidQueryError, OptionError
from asc_contract.options import STORED_FIELDS
from asc_core.caching import cached_property
from asc_core.filtering.evaluation import FilterEvaluator, Lookup
from asc_core.schema import Schema
from asc_core.storage.container import FileEntry, unpack, verifying, write_packed
from asc_core.storage.keys import KIND_NAMES, LIST, NONE, SCALAR_KINDS, SEPARATOR, TIME
from asc_core.storage.manifest import Manifest
from asc_core.storage.place import Place

MAX_CATALOGUE_BYTES = 1 << 30
# A commit that adds a field rewrites the last file if that has at most this many entries, which
# takes a millisecond. A larger file is kept until the files after it reach half its size.
SMALL_RUN = 4096
SUGGESTED_AMONG = 1000
SHOWN = 100
DATE_ADVICE = "; in documents and in filters, dates are written as 2024-12-31"


@dataclass(eq=False)
class _Run:
    """The sorted entries of one file."""

    file: FileEntry
    entries: list[bytes]

    def __contains__(self, entry: bytes) -> bool:
        at = bisect_left(self.entries, entry)
        return self.entries[at : at + 1] == [entry]

    @cached_property
    def spellings(self) -> dict[str, str]:
        return {path.casefold(): path for path in map(_path_of, self.entries)}


# A file is named after its content, so all the shards and generations that have it share its run.
_open_runs: WeakValueDictionary[FileEntry, _Run] = WeakValueDictionary()


class Catalogue:
    def __init__(self, runs: list[_Run], schema: Schema) -> None:
        self._runs, self._schema = runs, schema
        self._unwritten: list[bytes] = []  # sorted, and distinct

    def add(self, entries: Iterable[bytes]) -> None:
        for run in self._runs:
            entries = [entry for entry in entries if entry not in run]
        # Each part's entries arrive in order, which makes this sort a merge.
        self._unwritten = [entry for entry, _ in groupby(sorted([*self._unwritten, *entries]))]

    def with_entries(self, additions: Iterable[Iterable[bytes]]) -> "Catalogue":
        """A copy that has these too."""
        extended = Catalogue(self._runs[:], self._schema)
        extended.add(chain(self._unwritten, *additions))
        return extended

    def write(self, folder: Path) -> list[FileEntry]:
        """Writes what has been added, and returns all the catalogue's files, the largest first."""
        if entries := self._unwritten:
            while self._runs and len(self._runs[-1].entries) <= max(SMALL_RUN, 2 * len(entries)):
                entries = sorted(self._runs.pop().entries + entries)
            file = write_packed(folder, "index", "catalogue", msgspec.msgpack.encode(entries))
            self._runs.append(_open_runs.setdefault(file, _Run(file, entries)))
            self._unwritten = []
        return [run.file for run in self._runs]

    def kinds(self, path: str) -> set[bytes]:
        start, kinds = path.encode() + SEPARATOR, set[bytes]()
        for entries in self._entry_lists():
            first = bisect_left(entries, start)
            near = entries[first : first + len(KIND_NAMES)]
            kinds.update(entry[len(start) :] for entry in near if entry.startswith(start))
        return kinds

    def spelling(self, name: str) -> str:
        """The index's own spelling of a field, ignoring case. An unknown name is unchanged."""
        if self.kinds(name) or name in self._schema.unindexed_fields:
            return name
        others = (*self._schema.unindexed_fields, *map(_path_of, self._unwritten))
        known = ({path.casefold(): path for path in others}, *(run.spellings for run in self._runs))
        return next(filter(None, (each.get(name.casefold()) for each in known)), name)

    def check_is_indexed(self, filter_: FilterEvaluator) -> None:
        """Raises InvalidQueryError for a field that no document of this index can be found by."""
        for lookup in filter_.lookups:
            if lookup.path is None or self._schema.can_filter_on(lookup.path):
                continue
            if not self._schema.store_fields:
                raise InvalidQueryError(
                    "filter: with no stored fields, only the id can be filtered on"
                )
            raise InvalidQueryError(f"filter: {self._exclusion(lookup.path, 'filter on')}")

    def check(self, filter_: FilterEvaluator) -> None:
        """Raises InvalidQueryError for a field or a type that the index has never had."""
        for lookup in filter_.lookups:
            if lookup.path is None:
                continue
            if not (kinds := self.kinds(lookup.path)):
                raise InvalidQueryError(f"filter: {self._absence(lookup.path, 'id')}")
            _check_kinds(lookup, kinds)

    def check_has_values(self, option: str, path: str | None, is_empty: bool) -> None:
        """Raises OptionError unless the field can be counted and collapsed.

        In an index that `is_empty`, every field would be unknown, so any is accepted.
        """
        if path is None:
            problem = "each document has its own id; for a metadata field, write 'metadata.id'"
        elif not self._schema.store_fields:
            problem = "this index was built without stored fields, so it has no metadata"
        elif not self._schema.can_filter_on(path):
            problem = self._exclusion(path, "use")
        elif not ((kinds := self.kinds(path)) or is_empty):
            problem = self._absence(path)
            if path in STORED_FIELDS:
                problem = f"it takes a field of the metadata, and {brief(path)} is not one"
        elif kinds.isdisjoint(SCALAR_KINDS) and not kinds <= {LIST, NONE}:
            problem = (
                f"the field {brief(path)} holds {_names(kinds)}, not strings, numbers or booleans"
            )
        else:
            return
        raise OptionError(f"{option}: {problem}")

    def fields_from(self, cursor: bytes, most: int) -> tuple[dict[str, tuple[str, ...]], bytes]:
        """The types of the next `most` fields, and the cursor for the rest, if there are more."""
        tails = (
            map(entries.__getitem__, range(bisect_left(entries, cursor), len(entries)))
            for entries in self._entry_lists()
        )
        fields: dict[str, tuple[str, ...]] = {}
        for path, entries in groupby(merge(*tails), _path_of):
            if len(fields) == most:
                return fields, next(entries)
            fields[path] = _type_names(
                frozenset([each.partition(SEPARATOR)[2] for each in entries])
            )
        return fields, b""

    def __str__(self) -> str:
        first, _ = self.fields_from(b"", SHOWN)
        return fields_summary(first, sum(1 for _ in self._paths()), self._schema.unindexed_fields)

    def _entry_lists(self) -> list[list[bytes]]:
        return [self._unwritten, *(run.entries for run in self._runs)]

    def _paths(self) -> Iterator[str]:
        return (path for path, _ in groupby(merge(*self._entry_lists()), _path_of))

    def _exclusion(self, path: str, use: str) -> str:
        return (
            f"the field {brief(path)} is not indexed, as the index was built with "
            f"--unindexed-field (unindexed_fields=) {brief(list(self._schema.unindexed_fields))}; "
            f"to {use} it, build it again"
        )

    def _absence(self, path: str, *others: str) -> str:
        known = {name.casefold(): name for name in islice(self._paths(), SUGGESTED_AMONG)}
        close = get_close_matches(path.casefold()[:100], known, 1)
        advice = f"did you mean {brief(known[close[0]])}?" if close else ""
        advice = advice or f"the fields are {brief([*others, *known.values()])}"
        return f"no document has the field {brief(path)}; {advice}"


def read_catalogue(place: Place, manifest: Manifest) -> Catalogue:
    runs = []
    for file in manifest.catalogue_files:
        packed = place.load(file)["packed"]  # loading verifies it, even if its run is already open
        if not (run := _open_runs.get(file)):
            with verifying(f"{place.name}/{file.name}"):
                content = unpack(packed, MAX_CATALOGUE_BYTES)
                run = _Run(file, msgspec.msgpack.decode(content, type=list[bytes]))
            _open_runs[file] = run
        runs.append(run)
    return Catalogue(runs, manifest.schema)


def fields_summary(
    types_by_path: Mapping[str, Sequence[str]], count: int, unindexed_fields: Sequence[str]
) -> str:
    """Lists the first of an index's `count` fields, for a person to read."""
    first = nsmallest(SHOWN, types_by_path, key=lambda path: path.encode() + SEPARATOR)
    shown = [f"{path} ({' and '.join(types_by_path[path])})" for path in first]
    indexed = ", ".join(shown + [f"and {count - SHOWN:,} more"] * (count > SHOWN))
    unindexed = ", ".join(unindexed_fields)
    return "; ".join(filter(None, (indexed, unindexed and f"unindexed: {unindexed}"))) or "none"


def _path_of(entry: bytes) -> str:
    return entry.partition(SEPARATOR)[0].decode(errors="replace")


def _check_kinds(lookup: Lookup, held: set[bytes]) -> None:
    for kind, example in lookup.operands_by_kind.items():
        is_untyped = held <= {LIST, NONE}  # nothing but nulls and empty lists
        if kind != NONE and not (kind in held or is_untyped):
            advice = DATE_ADVICE if TIME in (kind, *held) else ""
            raise InvalidQueryError(
                f"filter: the field {brief(lookup.path)} holds {_names(held)}, which do not "
                f"compare with {brief(example)}{advice}"
            )


def _names(kinds: set[bytes]) -> str:
    return " and ".join(_type_names(frozenset(kinds)))


@lru_cache
def _type_names(kinds: frozenset[bytes]) -> tuple[str, ...]:
    return tuple(KIND_NAMES.get(kind, "others") for kind in sorted(kinds - {NONE} or kinds))
