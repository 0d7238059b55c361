"""One shard of one generation, open for search."""

from collections.abc import Sequence
from math import inf
from reprlib import repr as brief

from asc_contract.errors import InvalidQueryError, OptionError
from asc_contract.limits import MAX_ANSWER_CHARACTERS, MAX_EXPLAINED
from asc_core.deadlines import TimedLock, check_deadline, deadline_after
from asc_core.filtering.catalogue import read_catalogue
from asc_core.filtering.evaluation import admitted
from asc_core.filtering.filter import Filter
from asc_core.search.answer import Answer
from asc_core.search.explanation import Explanation
from asc_core.search.options import Options
from asc_core.search.searcher import Searcher, Selection
from asc_core.search.sharing import Workspace
from asc_core.search.weights import Query, Weigher
from asc_core.simd.dispatch import simd_path
from asc_core.storage.fields import FIELDS
from asc_core.storage.manifest import Manifest
from asc_core.storage.place import Place
from asc_core.storage.shard import OpenParts, StoredShard

# For each part, its documents' places in a list, by their ranks in the part.
Places = list[dict[int, int]]

FILTERS_KEPT = 64  # each takes a bit a document
_DEFAULTS = Options()


class Shard:
    """Threads may share one. Searches take turns, with those of its other generations too."""

    def __init__(
        self, place: Place, manifest: Manifest, number: int, known: OpenParts, workspace: Workspace
    ) -> None:
        self.manifest, self.number, self.simd_path = manifest, number, simd_path()
        self._stored = stored = StoredShard(place, manifest, number, known)
        views = workspace.views(manifest, stored)
        parts = [view.part for view in views]
        self._searcher = Searcher(workspace.scratch, views, [part.ids for part in stored.parts])
        self._weigher = Weigher(manifest.schema)
        live = [None if gone is None else stored.live(n) for n, gone in enumerate(stored.deleted)]
        self._live = Selection(parts, live)
        self._parts, self._catalogue = parts, read_catalogue(place, manifest)
        self._selections: dict[bytes, Selection] = {}  # by filter, the least recently used first
        self._selecting = TimedLock()

    def search(
        self,
        query: Query,
        k: int = 10,
        threshold: float = 0.0,
        options: Options = _DEFAULTS,
        timeout: float = inf,
    ) -> Answer:
        """The best k of the documents that score `threshold` or more.

        A threshold must be the k-th score among real hits, or the floor under `mu` is lost.
        A long search is abandoned, with TimeoutError, soon after `timeout` seconds.
        Raises OptionError if the options are at fault, and otherwise InvalidQueryError.
        """
        deadline = deadline_after(timeout)
        try:
            if k < 1:
                raise ValueError(f"k must be 1 or more, not {k}")
            if not threshold >= 0:
                raise ValueError(f"threshold must be 0 or more, not {threshold}")
            if options.fields:
                self._check_fields(options.fields)
            selection = self._select(options.filter, deadline) if options.filter else self._live
            weights = self._weigher.weights(query, deadline)
            answer = self._searcher.search(weights, k, threshold, options, selection, deadline)
        except OptionError:
            raise
        except ValueError as error:
            raise InvalidQueryError(str(error)) from None
        if options.fields:
            answer.fields = self._fields(answer.places, options.fields, deadline)
        if options.explain:
            answer.explanation = self._explanation(weights, answer.places, deadline)
        return answer

    def get(
        self,
        ids: Sequence[str],
        fields: Sequence[str],
        filter_: Filter | None = None,
        timeout: float = inf,
    ) -> tuple[list[str], dict[str, list[str]]]:
        """Those of the ids that the shard holds and the filter admits, and a column for each field.

        Raises what `search` does.
        """
        deadline = deadline_after(timeout)
        self._check_fields(fields)
        selection = self._select(filter_, deadline) if filter_ else self._live
        parts, found = self._stored.parts, list[str]()
        places: Places = [{} for _ in parts]
        for id_ in dict.fromkeys(ids):
            if address := self._stored.find(id_):
                part, rank = address
                if selection.allows(part, parts[part].slots_by_rank.item(rank)):
                    places[part][rank] = len(found)
                    found.append(id_)
        return found, self._fields(places, fields, deadline)

    def prepare(self, algorithm: str) -> None:
        """Derives for all terms now what an algorithm's searches would derive as they go."""
        self._searcher.prepare(algorithm)

    def _select(self, filter_: Filter, deadline: float) -> Selection:
        self._selecting.acquire(deadline)
        try:
            if (selection := self._selections.pop(filter_.digest, None)) is None:
                if self.manifest.documents:  # or every field would be unknown
                    self._catalogue.check(filter_)
                stored, parts = self._stored, enumerate(self._stored.parts)
                bitmaps = [
                    admitted(filter_.root, part, stored.live(n), deadline) for n, part in parts
                ]
                selection = Selection(self._parts, bitmaps)
            self._selections[filter_.digest] = selection
            if len(self._selections) > FILTERS_KEPT:
                del self._selections[next(iter(self._selections))]
            return selection
        except InvalidQueryError as error:
            raise OptionError(str(error)) from None
        finally:
            self._selecting.release()

    def _check_fields(self, fields: Sequence[str]) -> None:
        if not self.manifest.schema.store_fields:
            raise OptionError("this index was built without stored fields")
        for name in fields:
            if name not in FIELDS:
                raise OptionError(f"a field must be one of {', '.join(FIELDS)}, not {brief(name)}")

    def _fields(
        self, places: Places, names: Sequence[str], deadline: float
    ) -> dict[str, list[str]]:
        columns = {name: [""] * sum(map(len, places)) for name in names}
        wanted, size = [(FIELDS.index(name), column) for name, column in columns.items()], 0
        for part, by_rank in zip(self._stored.parts, places, strict=True):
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
        self, weights: dict[str, float], places: Places, deadline: float
    ) -> Explanation:
        terms = [term for term, weight in weights.items() if weight]
        if sum(map(len, places)) * len(terms) > MAX_EXPLAINED:
            raise InvalidQueryError(
                f"to explain, hits times terms must not exceed {MAX_EXPLAINED:,}"
            )
        by_slot = []
        for part, by_rank in zip(self._stored.parts, places, strict=True):
            check_deadline(deadline)
            slots = part.slots_by_rank[list(by_rank)].tolist() if by_rank else []
            by_slot.append(dict(zip(slots, by_rank.values(), strict=True)))
        matched, shares = self._searcher.shares(weights, by_slot, self._live, deadline)
        return Explanation(terms, [term for term in terms if term not in matched], shares)
