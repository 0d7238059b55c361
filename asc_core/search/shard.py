"""One shard of one generation, open for search; or several, to be searched as one."""

from collections.abc import Sequence
from math import inf

from asc_contract.answer import Explanation
from asc_contract.errors import InvalidQueryError
from asc_contract.filter import Filter
from asc_contract.limits import MAX_EXPLAINED, MAX_PAGE_FIELDS
from asc_contract.options import DEFAULT_K, DEFAULT_OPTIONS, Options
from asc_contract.pages import SchemaPage
from asc_contract.query import QueryLike
from asc_core.analysis.words import STOP_MARK
from asc_core.caching import cached_property
from asc_core.deadlines import check_deadline, deadline_after
from asc_core.filtering.catalogue import Catalogue, read_catalogue
from asc_core.search.build_options import build_options
from asc_core.search.highlighting.highlighter import Highlighter
from asc_core.search.hits import Documents, Hits
from asc_core.search.planner import Plan, Planner
from asc_core.search.scanning import Scanner
from asc_core.search.searcher import Searcher, run
from asc_core.search.sharing import Workspace
from asc_core.search.synonyms import Synonyms, open_synonyms
from asc_core.search.terms import WeightedTerms
from asc_core.simd.dispatch import simd_path
from asc_core.storage.fields import Columns, read_keys
from asc_core.storage.manifest import Manifest
from asc_core.storage.place import Place
from asc_core.storage.shard import OpenFiles, StoredShard
from asc_core.storage.term_names import field_and_term


class Shards:
    """Threads may share shards. Each runs one search at a time, over all its generations.

    A search has three steps: `plan`, `run` and `complete`. A daemon takes them itself, so that it
    can run many plans at once.
    """

    def __init__(
        self,
        manifest: Manifest,
        catalogue: Catalogue,
        synonyms: Synonyms | None,
        stored: list[StoredShard],
        searchers: list[Searcher],
    ) -> None:
        self.manifest, self._catalogue, self._synonyms = manifest, catalogue, synonyms
        self._stored, self._searchers = stored, tuple(searchers)
        self._parts = [part for shard in stored for part in shard.parts]
        self._documents = Documents(self._parts)
        self._planner = Planner(manifest, stored, catalogue, synonyms)
        self._highlighter = Highlighter(manifest, stored)

    @staticmethod
    def joined(shards: Sequence["Shards"]) -> "Shards":
        """A search of these goes through them in turn, carrying its threshold along."""
        first, *others = shards
        stored = [each for shard in shards for each in shard._stored]
        searchers = [each for shard in shards for each in shard._searchers]
        shared = first.manifest, first._catalogue, first._synonyms
        return Shards(*shared, stored, searchers) if others else first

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
        plan = self.plan(query, k, threshold, options, deadline, terms)
        (hits,) = run(self._searchers, self._documents, (plan,), inf)
        if hits is None:
            raise TimeoutError
        if options is not DEFAULT_OPTIONS:
            self.complete(hits, options, deadline)
        return hits

    def search_many(
        self,
        queries: Sequence[QueryLike],
        k: int,
        thresholds: Sequence[float],
        options: Options,
        timeout: float,
        terms: Sequence[WeightedTerms | None],
    ) -> list[Hits]:
        """As `search`, a step at a time for all the queries. A refusal has a `query_index`."""
        deadline, plans, at = deadline_after(timeout), [], 0
        plan = self._planner.plan
        try:
            for at, query in enumerate(queries):
                check_deadline(deadline)
                plans.append(plan(query, k, thresholds[at], options, deadline, terms[at]))
            found = [hits for hits in self.run(tuple(plans), deadline) if hits is not None]
            if len(found) < len(plans):
                raise TimeoutError
            if options is not DEFAULT_OPTIONS:
                for at in range(len(found)):
                    self.complete(found[at], options, deadline)
        except InvalidQueryError as error:
            error.query_index = at
            raise
        return found

    def plan(
        self,
        query: QueryLike,
        k: int,
        threshold: float,
        options: Options,
        deadline: float,
        terms: WeightedTerms | None = None,
    ) -> Plan:
        return self._planner.plan(query, k, threshold, options, deadline, terms)

    def run(self, plans: tuple[Plan, ...], until: float) -> list[Hits | None]:
        """The hits of the plans that start before `until`, as `searcher.run` describes."""
        return run(self._searchers, self._documents, plans, until)

    def complete(self, hits: Hits, options: Options, deadline: float) -> None:
        """Adds the stored fields, facets, snippets and explanation that the options ask for."""
        if options.fields:
            hits.read_fields(options.fields, deadline)
        if options.facets:
            hits.rank_facets(options.facet_size, deadline)
        if options.highlight:
            hits.snippets = self._highlighter.snippets(hits, options.snippet_length, deadline)
        if options.explain:
            hits.explanation = self._explanation(hits, deadline)

    def get(
        self,
        ids: Sequence[str],
        fields: Sequence[str],
        filter_: Filter | None = None,
        timeout: float = inf,
    ) -> tuple[list[str], Columns]:
        """The ids that the shards hold and the filter admits, and their fields.

        Raises the same errors as `search`.
        """
        deadline = deadline_after(timeout)
        self._planner.check_stores_fields()
        selection, keys, first_part = self._planner.select(filter_, deadline), {}, 0
        for shard in self._stored:
            for id_ in ids:
                if id_ not in keys and (address := shard.find(id_)):
                    part, rank = first_part + address[0], address[1]
                    if not filter_ or selection.allows(
                        part, self._parts[part].slots_by_rank.item(rank)
                    ):
                        keys[id_] = part << 32 | rank
            first_part += len(shard.parts)
        by_part = [part.fields for part in self._parts]
        return list(keys), read_keys(by_part, list(keys.values()), tuple(fields), deadline)

    @cached_property
    def scanner(self) -> Scanner:
        return Scanner(self.manifest, self._parts, self._documents, self._planner)

    def schema_page(self, cursor: bytes) -> SchemaPage:
        fields, next_cursor = self._catalogue.fields_from(cursor, MAX_PAGE_FIELDS)
        unindexed, options = self.manifest.schema.unindexed_fields, build_options(self.manifest)
        return SchemaPage(fields, next_cursor, unindexed, options, bool(self._synonyms))

    def prepare(self, algorithm: str) -> None:
        """Derives now, for every term, the data that the algorithm would derive on first use."""
        for searcher in self._searchers:
            searcher.prepare(Options(algorithm).algorithm)

    def _explanation(self, hits: Hits, deadline: float) -> Explanation:
        positions, terms = hits.positions, hits.terms
        if (count := sum(map(len, positions))) * len(names := terms.names) > MAX_EXPLAINED:
            raise InvalidQueryError(
                f"to explain, hits times terms must not exceed {MAX_EXPLAINED:,}"
            )
        by_slot = []
        for part, by_rank in zip(self._parts, positions, strict=True):
            check_deadline(deadline)
            slots = part.slots_by_rank[list(by_rank)].tolist() if by_rank else []
            by_slot.append(dict(zip(slots, by_rank.values(), strict=True)))
        shares: list[dict[str, float]] = [{}] * count
        labels, fields = self._labels(names)
        live, matched, first_part = self._planner.live, set(), 0
        for searcher in self._searchers:
            matched |= searcher.add_shares(
                terms, labels, by_slot, live, first_part, shares, deadline
            )
            first_part += searcher.part_count
        unmatched = [label for label in labels.values() if label not in matched]
        return Explanation(list(labels.values()), unmatched, shares, fields)

    def _labels(self, names: list[bytes]) -> tuple[dict[bytes, str], list[str]]:
        """How an explanation shows each of these stored names, and the search field of each."""
        fields, labels, field_names = self.manifest.schema.fields, {}, []
        for name in names:
            number, term = field_and_term(name)
            field = fields[number]
            if field.kind == "text" and term.endswith(STOP_MARK):
                term = f"({term.removesuffix(STOP_MARK)})"
            labels[name] = f"{field.name}:{term}" if len(fields) > 1 else term
            field_names.append(field.name)
        return labels, field_names


class Shard(Shards):
    def __init__(
        self, place: Place, manifest: Manifest, number: int, known: OpenFiles, workspace: Workspace
    ) -> None:
        self.number, self.simd_path = number, simd_path()
        stored = StoredShard(place, manifest, number, known)
        searcher = Searcher(workspace.scratch, workspace.views(manifest, stored))
        catalogue, synonyms = read_catalogue(place, manifest), open_synonyms(place, manifest)
        super().__init__(manifest, catalogue, synonyms, [stored], [searcher])
