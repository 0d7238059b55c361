"""Adds, replaces and deletes documents."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from itertools import chain
from numbers import Integral
from pathlib import Path
from typing import Any, Self

from asc_contract.commit import Commit
from asc_contract.errors import InputError, InvalidQueryError, StorageError
from asc_contract.filter import Filter
from asc_contract.values import Id, listed_ids
from asc_core.caching import cached_property
from asc_core.encoder import Encoder
from asc_core.filtering.evaluation import FilterEvaluator
from asc_core.indexing.partition import shard_of
from asc_core.indexing.preparing import Preparer, synonyms_for
from asc_core.reading.corpus import Corpus, read_corpus
from asc_core.reading.options import Conventions, ReadOptions, listed
from asc_core.reading.records import checked_id
from asc_core.reading.source import log
from asc_core.reading.synonyms import SynonymSource
from asc_core.storage.folder import Folder
from asc_core.storage.manifest import Manifest
from asc_core.storage.place import GRACE_SECONDS, checked_grace
from asc_core.storage.publishing import staging
from asc_core.updating.additions import Additions
from asc_core.updating.contents import Contents
from asc_core.updating.generation import NextGeneration


class Writer:
    """Changes the index in a folder, which it locks until it is closed.

    Changes take effect in the order that they are made, and all at once, at `commit`. Leaving a
    `with` block commits, unless an exception leaves it. A generation that has been replaced is
    deleted by the first commit that comes `grace` seconds later.
    """

    def __init__(
        self, folder: str | os.PathLike[str], *, grace: float = GRACE_SECONDS, progress: bool = True
    ) -> None:
        self._folder = Folder(Path(folder))
        self._grace, self._progress = checked_grace(grace), progress
        self._folder.current()
        with ExitStack() as stack:
            self._stage = stack.enter_context(staging(Path(folder), overwrite=True))
            self._next = NextGeneration(self._stage, self._folder.current(), progress)
            self._cleanup: ExitStack | None = stack.pop_all()
        self._schema = self._next.last.schema
        self._additions = Additions(self._stage.path, len(self._next.last.shards))
        self._column_types: dict[str, str] = {}  # in the tables that this commit has read
        self._unchecked_filters: list[FilterEvaluator] = []
        self._report = Commit()
        self._published: Manifest | None = None  # the last commit, until it has been read back
        self._is_compacting = self._has_failed = False

    def add(self, source: Corpus, **options: Any) -> int:
        """Adds documents, each in place of any that has its id, and returns how many.

        The source and the options that say how to read it are those of `build`. If a record is
        bad or the source fails, none of them is added, and the writer can go on.
        """
        self._begin()
        reading, names = ReadOptions.of(options), self._schema.field_names
        searched = [field.name for field in self._schema.search_fields]
        if listed(reading.search_fields) not in ([], searched):
            raise InputError("an index's search fields are fixed when it is built")
        reading = replace(reading, search_fields=searched)
        contents = Contents(self._next, self._additions)
        file_ids = reading.with_defaults(names).file_ids(self._next.roots, contents)
        conventions = Conventions(names, dict(self._column_types), file_ids, contents)
        preparer = Preparer(self._schema, self._encoder)
        records = read_corpus(source, reading, self._progress, conventions)
        with self._stage.explaining_failures(), closing(records):
            spooled = self._additions.spool(preparer.prepare(records))
        with self._all_or_close():
            replaced = sum(map(self._delete, spooled))
            self._additions.admit(spooled)
            self._column_types, self._next.roots = conventions.column_types, file_ids.roots
            self._report.added += len(spooled) - replaced
            self._report.replaced += replaced
            self._next.pruned_postings += preparer.pruned_postings
        return len(spooled)

    def delete(
        self, ids: Iterable[Id] | Id = (), *, filter: Mapping[str, Any] | None = None
    ) -> int:
        """Deletes by ids, or else by a filter, and returns how many.

        Documents that are added later in this commit may be the first to have the filter's fields,
        so a misspelt field is reported by `commit`, which then changes nothing.
        """
        self._begin()
        if (checked := _checked_ids(ids)) and filter is not None:
            raise InputError(
                "cannot delete by ids and a filter at once: that could mean either or both"
            )
        parsed = None if filter is None else self._checked(filter)
        with self._all_or_close():
            unknown = [id_ for id_ in checked if not self._delete(id_)]
            deleted = self._next.delete_where(parsed) if parsed else len(checked) - len(unknown)
            self._report.unknown_ids += unknown
            self._report.deleted += deleted
        return deleted

    def set_synonyms(self, source: SynonymSource, *, encoding: str = "utf-8") -> int:
        """Replaces all the synonyms with those of a file, or of a list of its lines.

        Returns how many rules there are. An empty list leaves none.
        """
        self._begin()
        encoding = ReadOptions(encoding=encoding).encoding
        self._next.synonyms = rules = synonyms_for(self._schema, source, encoding)
        return len(rules)

    def compact(self) -> None:
        """Has the next commit cluster each shard anew, as one part with no deleted documents.

        That commit stores an index of an earlier format in the current one, even if it is compact.
        """
        self._begin()
        self._is_compacting = True

    def commit(self) -> Commit:
        """Once it returns, the changes outlast a crash. If it fails, the writer is closed."""
        self._begin()
        with self._all_or_close():
            self._settle_additions()
            while self._unchecked_filters:
                self._next.catalogue.check(self._unchecked_filters.pop(0))
            if manifest := self._next.write(self._is_compacting):
                self._stage.publish(manifest, self._grace)
                self._published = manifest
            else:
                self._folder.sweep(manifest := self._next.last, self._grace)
        self._next.synonyms = None
        report, self._report, self._is_compacting = self._report, Commit(), False
        report.generation, report.documents = manifest.generation, manifest.documents
        return report

    def close(self) -> None:
        """Drops what has not been committed, with a warning."""
        report, has_synonyms = self._report, self._next.synonyms is not None
        if self._cleanup and (report.added or report.replaced or report.deleted or has_synonyms):
            log.warning("The writer of %r was closed without a commit.", self._folder.name)
        self._release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        if (self._has_failed or (self._cleanup and not self._published)) and not error:
            self.commit()
        self._release()

    @cached_property
    def _encoder(self) -> Encoder | None:
        model = self._schema.document_model
        return Encoder.recorded(model, "document") if model else None

    def _checked(self, given: Mapping[str, Any]) -> FilterEvaluator:
        if (parsed := Filter(given)).has_empty_part:
            raise InvalidQueryError(
                "filter: it or a part of it is empty, which every document passes"
            )
        filter_ = FilterEvaluator(parsed)
        self._next.catalogue.check_is_indexed(filter_)
        with self._all_or_close():
            self._settle_additions()
        # An empty index takes any filter, as it does in a search.
        if self._next.last.documents or any(p.live.any() for p in chain(*self._next.shards)):
            self._unchecked_filters.append(filter_)
        return filter_

    def _delete(self, id_: str) -> bool:
        parts = self._next.shards[shard_of(id_, len(self._next.shards))]
        return self._additions.discard(id_) or any(part.delete(id_) for part in parts)

    def _settle_additions(self) -> None:
        for shard, records, count in self._additions.drain():
            self._next.add_part(shard, records, count)

    def _release(self) -> None:
        cleanup, self._cleanup = self._cleanup, None
        if cleanup:
            cleanup.close()

    def _begin(self) -> None:
        """Runs before each step. It loads the last commit now, so `commit` never fails on that."""
        if not self._cleanup:
            cause = ", as a step failed; its changes were not committed" * self._has_failed
            raise StorageError(f"the writer of {self._folder.name} is closed{cause}")
        with self._all_or_close():
            self._stage.check_base()
            if self._published:
                self._next.restart(self._published)
                self._column_types, self._published = {}, None

    @contextmanager
    def _all_or_close(self) -> Iterator[None]:
        """For a step that must never be committed half done, even after Ctrl-C."""
        try:
            with self._stage.explaining_failures():
                yield
        except BaseException:
            self._has_failed = True
            self._release()
            raise


def _checked_ids(ids: Any) -> list[str]:
    try:
        if isinstance(ids, Mapping | bytes):
            raise ValueError(f"expected ids, or filter=, and not a {type(ids).__name__}")
        listed = [ids] if isinstance(ids, Id | Integral) else listed_ids(ids)
        return list(dict.fromkeys(map(checked_id, listed)))
    except ValueError as error:
        raise InputError(f"cannot delete: {error}") from None
