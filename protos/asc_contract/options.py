"""How to search. docs/searching.md explains each option."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from numbers import Real
from operator import index
from reprlib import repr as brief
from typing import Any, Literal, TypedDict

import msgspec
from msgspec.structs import force_setattr

from asc_contract.errors import InvalidQueryError
from asc_contract.filter import Filter
from asc_contract.limits import (
    MAX_BOOST,
    MAX_FACETS,
    MAX_FIELD_BYTES,
    MAX_SNIPPET_LENGTH,
    MIN_BOOST,
)

DEFAULT_K = 10
DEFAULT_SNIPPET_LENGTH = 200
STORED_FIELDS = ("title", "text", "metadata")
# Each algorithm, with the options that it offers for trading exactness against time.
TRADE_OFFS: dict[str, tuple[str, ...]] = {
    "asc": ("mu", "eta", "time_budget", "cluster_budget"),
    "anytime": ("mu", "time_budget", "cluster_budget"),
    "maxscore": (),
    "wand": (),
    "bmw": (),
    "vbmw": (),
    "saat": ("postings_budget",),
    "daat": (),
    "taat": (),
}
ALGORITHMS = tuple(TRADE_OFFS)

MAX_SECONDS = 1e6  # gRPC takes a deadline that overflows as already passed
MAX_COUNT = 2**63  # more than any shard holds, and it fits the wire


class SearchOptions(TypedDict, total=False):
    """`Client.search`'s keywords. The last four are for the client; the rest become `Options`."""

    algorithm: str
    mu: float
    eta: float
    time_budget: float | None
    cluster_budget: int | None
    postings_budget: int | None
    fields: Sequence[str]
    explain: bool
    filter: Mapping[str, Any] | None
    boosts: Mapping[str, float] | None
    synonyms: bool
    offset: int
    collapse: str | None
    count: bool
    facets: Sequence[str]
    facet_size: int | None
    highlight: bool
    snippet_length: int
    generation: int | None  # search this commit, such as an earlier page's, and not the latest
    min_generation: int | None  # search this commit or a later one, such as another client's write
    fanout: Literal["quota", "chain", "broadcast"] | None
    timeout: float | None
    allow_partial: bool | None  # answer without a shard that is down, and name it


class Options(msgspec.Struct, frozen=True, gc=False):
    """The options that every shard follows. Raises InvalidQueryError.

    The constructor converts loose input, such as one name for `fields` or a dict for `filter`.
    """

    algorithm: str = "asc"
    mu: float = 1.0  # below 1, the i-th score is at least mu times the exact one
    eta: float = 1.0  # from mu to 1; below 1, single segments are skipped as well
    time_budget: float | None = None  # each of the three budgets ends a shard's search early
    cluster_budget: int | None = None
    postings_budget: int | None = None
    fields: Sequence[str] = ()  # the stored fields to return with each hit
    explain: bool = False  # whether to add each term's share of each score
    filter: Filter | None = None  # only the documents that pass it are hits
    boosts: tuple[tuple[str, float], ...] = ()  # by search field; one that is left out has 1
    synonyms: bool = True  # whether to apply those of the index
    offset: int = 0  # how many of the best hits to leave out
    collapse: str | None = None  # a metadata field; only the best hit of each value is kept
    count: bool = False  # whether to count all the documents that match
    facets: Sequence[str] = ()  # metadata fields, to count those documents by
    facet_size: int | None = None  # the most values that a facet lists
    highlight: bool = False  # whether to add a snippet to each hit
    snippet_length: int = DEFAULT_SNIPPET_LENGTH  # its most characters

    def __post_init__(self) -> None:
        if not (isinstance(self.algorithm, str) and self.algorithm in TRADE_OFFS):
            is_name = isinstance(self.algorithm, str) and self.algorithm.isprintable()
            wanted = f"one of {', '.join(ALGORITHMS)}" if is_name else "a name"
            raise InvalidQueryError(f"algorithm must be {wanted}, not {brief(self.algorithm)}")
        if not (type(self.mu) is type(self.eta) is float and self.mu == self.eta == 1):
            self._check_mu_and_eta()
        if not (self.time_budget is self.cluster_budget is self.postings_budget is None):
            self._check_budgets()
        if type(self.fields) is not tuple or self.fields:
            force_setattr(self, "fields", _checked_fields(self.fields))
        if self.explain is not False:
            force_setattr(self, "explain", bool(self.explain))
        if not (self.filter is None or isinstance(self.filter, Filter)):
            force_setattr(self, "filter", Filter(self.filter))
        if type(self.boosts) is not tuple or self.boosts:
            force_setattr(self, "boosts", _checked_boosts(self.boosts))
        if self.synonyms is not True:
            force_setattr(self, "synonyms", _checked_switch("synonyms", self.synonyms))
        if type(self.offset) is not int or self.offset:
            force_setattr(self, "offset", checked_count("offset", self.offset, least=0))
        if self.collapse is not None:
            force_setattr(self, "collapse", _checked_path("collapse", self.collapse))
        if type(self.facets) is not tuple or self.facets:
            force_setattr(self, "facets", _checked_facets(self.facets))
        if not (type(self.count) is type(self.highlight) is bool):
            for name in ("count", "highlight"):
                force_setattr(self, name, _checked_switch(name, getattr(self, name)))
        if not (self.facet_size is None and self.snippet_length is DEFAULT_SNIPPET_LENGTH):
            self._check_sizes()

    @staticmethod
    def of(keywords: dict[str, Any]) -> "Options":
        """As the constructor, with a TypeError that lists the options if one is misspelt."""
        try:
            return Options(**keywords)
        except TypeError:
            if not (unknown := keywords.keys() - Options.__struct_fields__):
                raise
        if clauses := unknown & {"must", "must_not", "min_match"}:
            raise TypeError(f"{min(clauses)} is part of the query: Query(text, {min(clauses)}=...)")
        known = ", ".join(["k", *SearchOptions.__annotations__])
        raise TypeError(f"there is no option {min(unknown)!r}; there are {known}")

    @property
    def has_budget(self) -> bool:
        return bool(self.time_budget or self.cluster_budget or self.postings_budget)

    def _check_mu_and_eta(self) -> None:
        mu, eta = self.mu, self.eta
        if not type(mu) is type(eta) is float:
            try:
                force_setattr(self, "mu", mu := float(mu))
                force_setattr(self, "eta", eta := float(eta))
            except (TypeError, ValueError, OverflowError):
                shown = f"{brief(mu)}, {brief(eta)}"
                raise InvalidQueryError(f"mu and eta must be numbers: {shown}") from None
        if mu != 1:
            self._check_offered("mu")
        if eta != 1:
            self._check_offered("eta")
        if not 0 < mu <= eta <= 1:
            raise InvalidQueryError(
                f"0 < mu <= eta <= 1 must hold, but mu is {mu} and eta is {eta}"
            )

    def _check_budgets(self) -> None:
        for name in ("time_budget", "cluster_budget", "postings_budget"):
            if (budget := getattr(self, name)) is not None:
                check = checked_seconds if name == "time_budget" else checked_count
                force_setattr(self, name, check(name, budget))
                self._check_offered(name)

    def _check_sizes(self) -> None:
        if self.facet_size is not None:
            force_setattr(self, "facet_size", checked_count("facet_size", self.facet_size))
        length = checked_count("snippet_length", self.snippet_length)
        if length > MAX_SNIPPET_LENGTH:
            raise InvalidQueryError(
                f"snippet_length is {length}; the limit is {MAX_SNIPPET_LENGTH}"
            )
        force_setattr(self, "snippet_length", length)

    def _check_offered(self, name: str) -> None:
        if name not in (offered := TRADE_OFFS[self.algorithm]):
            takes = f"it takes {', '.join(offered)}" if offered else "it is always exact"
            raise InvalidQueryError(f"{self.algorithm} cannot honour {name}: {takes}")


DEFAULT_OPTIONS = Options()


def checked_count(name: str, count: Any, least: int = 1) -> int:
    try:
        checked = index(count)
    except TypeError:
        raise InvalidQueryError(f"{name} must be an integer, not {brief(count)}") from None
    if checked < least:
        wanted = "above 0" if least else "0 or more"
        raise InvalidQueryError(f"{name} must be {wanted}, not {brief(count)}")
    return checked if checked < MAX_COUNT else MAX_COUNT


def checked_seconds(name: str, seconds: Any) -> float:
    is_number: bool = isinstance(seconds, (float, int, Real))
    if not (is_number and seconds > 0):
        raise InvalidQueryError(f"{name} must be a number of seconds above 0, not {brief(seconds)}")
    return float(min(seconds, MAX_SECONDS))


def _checked_switch(name: str, given: Any) -> bool:
    if given not in (True, False):
        raise InvalidQueryError(f"{name} must be True or False, not {brief(given)}")
    return bool(given)


def _checked_boosts(given: Any) -> tuple[tuple[str, float], ...]:
    """Sorted pairs, so that options can be hashed."""
    try:
        boosts = dict(() if given is None else given)
    except (TypeError, ValueError):
        example = "{'title': 2}"
        raise InvalidQueryError(f"boosts must be like {example}, not {brief(given)}") from None
    for name, boost in boosts.items():
        is_number = isinstance(boost, (float, int, Real))
        if not (isinstance(name, str) and name.isprintable()):
            raise InvalidQueryError(f"boosts: {brief(name)} is not the name of a search field")
        if not (is_number and (boost == 0 or MIN_BOOST <= boost <= MAX_BOOST)):
            raise InvalidQueryError(
                f"the boost of {brief(name)} is {brief(boost)}; a boost must be 0 or a number "
                f"from {MIN_BOOST:g} to {MAX_BOOST:g}"
            )
    return tuple(sorted([(name, float(boost)) for name, boost in boosts.items()]))


def _as_list(given: Any) -> Iterable[Any]:
    """One name stands for a list of one."""
    is_list = isinstance(given, (list, Iterable)) and not isinstance(given, str)
    return given if is_list else filter(None, [given])


def _checked_path(option: str, name: Any) -> str:
    with suppress(TypeError, UnicodeEncodeError):
        if 0 < len(str.encode(name)) <= MAX_FIELD_BYTES:
            return str.__str__(name)
    raise InvalidQueryError(f"{option}: {brief(name)} is not the name of a metadata field")


def _checked_facets(given: Any) -> tuple[str, ...]:
    if isinstance(given, Mapping):  # its values would be ignored
        raise InvalidQueryError(f"facets must be a list of metadata fields, not {brief(given)}")
    names = [_checked_path("facets", name) for name in islice(_as_list(given), MAX_FACETS + 1)]
    if len(names) > MAX_FACETS:
        raise InvalidQueryError(f"facets: the limit is {MAX_FACETS} fields")
    return tuple(dict.fromkeys(names))


def _checked_fields(given: Any) -> tuple[str, ...]:
    return _distinct_fields(tuple(map(str, _as_list(given))))


@lru_cache
def _distinct_fields(given: tuple[str, ...]) -> tuple[str, ...]:
    names = tuple(dict.fromkeys(given))
    for name in names:
        if name not in STORED_FIELDS:
            known = ", ".join(STORED_FIELDS)
            raise InvalidQueryError(f"a field must be one of {known}, not {brief(name)}")
    return names
