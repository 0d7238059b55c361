"""One shard of one generation, open for search."""

from collections.abc import Sequence
from math import inf

from asc_contract.answer import Explanation
from asc_contract.errors import InvalidQueryError, OptionError
from asc_contract.filter import Filter
from asc_contract.limits import MAX_ANSWER_CHARACTERS, MAX_EXPLAINED
from asc_contract.options import DEFAULT_K, DEFAULT_OPTIONS, STORED_FIELDS, Options
from asc_contract.query import QueryLike
from asc_core.deadlines import check_deadline, deadline_after
from asc_core.filtering.catalogue import read_catalogue
from asc_core.search.hits import Hits
from asc_core.search.planner import Planner
from asc_core.search.searcher import Searcher
from asc_core.search.sharing import Workspace
from asc_core.search.terms import WeightedTerms
from asc_core.simd.dispatch import simd_path
from asc_core.storage.manifest import Manifest
from asc_core.storage.place import Place
from asc_core.storage.shard import OpenParts, StoredShard

# Where some listed documents are: for each part, a dict from rank there to position in the list.
Positions = list[dict[int, int]]


class Shard:
    """Threads may share a shard. Its searches run one at a time, over all its generations."""

    def __init__(
        self, place: Place, manifest: Manifest, number: int, known: OpenParts, workspace: Workspace
    ) -> None:
        self.manifest, self.number, self.simd_path = manifest, number, simd_path()
        self._stored = stored = StoredShard(place, manifest, number, known)
        views = workspace.views(manifest, stored)
        self._searcher = Searcher(workspace.scratch, views, [part.ids for part in stored.parts])
        self._planner = Planner(manifest, stored, read_catalogue(place, manifest))

    def search(
        self,
        query: QueryLike,
        k: int = DEFAULT_K,
        threshold: float = 0.0,
        options: Options = DEFAULT_OPTIONS,
        timeout: float = inf,
        terms: WeightedTerms | None = None,
    ) -> Hits:
        """The best k of the documents that score `threshold` or more.

        If another shard of this generation has run the query, its `hits.terms` spare the analysis.
        A threshold must be the k-th score among real hits, or the floor under `mu` is lost.
        A long search is abandoned, with TimeoutError, soon after `timeout` seconds.
        Raises OptionError if the options are at fault, and otherwise InvalidQueryError.
        """
        deadline = deadline_after(timeout)
        if options.fields:
            self._check_stores_fields()
        hits = self._searcher.run(self._planner.plan(query, k, threshold, options, deadline, terms))
        if options.fields:
            hits.fields = self._fields(hits.positions, options.fields, deadline)
        if options.explain:
            hits.explanation = self._explanation(hits.terms, hits.positions, deadline)
        return hits

    def get(
        self,
        ids: Sequence[str],
        fields: Sequence[str],
        filter_: Filter | None = None,
        timeout: float = inf,
    ) -> tuple[list[str], dict[str, list[str]]]:
        """The ids that the shard holds and the filter admits, and a column for each field.

        Raises the same errors as `search`.
        """
        deadline = deadline_after(timeout)
        self._check_stores_fields()
        selection = self._planner.select(filter_, deadline)
        parts, found = self._stored.parts, list[str]()
        positions: Positions = [{} for _ in parts]
        for id_ in dict.fromkeys(ids):
            if address := self._stored.find(id_):
                part, rank = address
                if selection.allows(part, parts[part].slots_by_rank.item(rank)):
                    positions[part][rank] = len(found)
                    found.append(id_)
        return found, self._fields(positions, fields, deadline)

    def prepare(self, algorithm: str) -> None:
        """Derives now, for every term, the data that the algorithm would derive on first use."""
        self._searcher.prepare(Options(algorithm).algorithm)

    def _check_stores_fields(self) -> None:
        if not self.manifest.schema.store_fields:
            raise OptionError("this index was built without stored fields")

    def _fields(
        self, positions: Positions, names: Sequence[str], deadline: float
    ) -> dict[str, list[str]]:
        columns = {name: [""] * sum(map(len, positions)) for name in names}
        wanted, size = [(STORED_FIELDS.index(name), column) for name, column in columns.items()], 0
        for part, by_rank in zip(self._stored.parts, positions, strict=True):
            if not (part.fields and by_rank):
                continue
            check_deadline(deadline)
            for rank, document in part.fields.read(list(by_rank)):
                check_deadline(deadline)
                for field, column in wanted:
                    column[by_rank[rank]] = document[field]
                    size += len(document[field])
                if size > MAX_ANSWER_CHARACTERS:
                    raise InvalidQueryError(
                        f"the fields asked for exceed {MAX_ANSWER_CHARACTERS:,} characters"
                    )
        return columns

    def _explanation(
        self, terms: WeightedTerms, positions: Positions, deadline: float
    ) -> Explanation:
        if sum(map(len, positions)) * len(names := terms.names) > MAX_EXPLAINED:
            raise InvalidQueryError(
                f"to explain, hits times terms must not exceed {MAX_EXPLAINED:,}"
            )
        by_slot = []
        for part, by_rank in zip(self._stored.parts, positions, strict=True):
            check_deadline(deadline)
            slots = part.slots_by_rank[list(by_rank)].tolist() if by_rank else []
            by_slot.append(dict(zip(slots, by_rank.values(), strict=True)))
        matched, shares = self._searcher.shares(terms, by_slot, self._planner.live, deadline)
        return Explanation(list(names), [name for name in names if name not in matched], shares)
