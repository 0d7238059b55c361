"""Turn corpus and query files into arrays, and derive copies with fractional weights."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import msgspec
import numpy as np

from corpus import BenchmarkQuery, Corpus, Kind, Row
from records import Vector, as_vector, fingerprint, read_records, write_vectors


@dataclass(frozen=True)
class QuerySet:
    name: str
    key: str  # for caches
    queries: list[BenchmarkQuery]
    dropped: int  # queries with no term in the corpus, which some peers crash on


def load_corpus(source: Path, folder: Path) -> Corpus:
    """Parse `source` into `folder`, unless that has been done."""
    if Corpus.exists(folder):
        return Corpus(folder).moved_to(source.resolve())
    _, first = next(read_records(source), ("", {}))
    kind: Kind = "text" if isinstance(first, str) else "vectors"
    index = _text_indexer() if kind == "text" else lambda vector: (as_vector(vector), 0)
    column: dict[str, int] = defaultdict(itertools.count().__next__)
    ids, lengths = [], []

    def rows() -> Iterator[Row]:
        for id_, content in read_records(source):
            vector, length = index(content)
            lengths.append(length)
            terms = np.fromiter(map(column.__getitem__, vector), np.int32, len(vector))
            weights = np.fromiter(vector.values(), np.float32, len(vector))
            order = terms.argsort()
            order = order[weights[order] > 0]
            ids.append(id_)
            yield terms[order], weights[order]
        np.save(folder / "lengths.npy", lengths)
        names = {"ids": ids, "vocabulary": list(column)}
        (folder / "names.json").write_bytes(msgspec.json.encode(names))

    return Corpus.write(folder, rows(), kind, source.resolve())


def load_queries(path: Path, corpus: Corpus) -> QuerySet:
    contents = [content for _, content in read_records(path)]
    if corpus.kind == "text" and not all(isinstance(content, str) for content in contents):
        raise SystemExit(f"{path} holds vectors, but the corpus is text")
    usable = resolve_queries(contents, corpus)
    if not usable:
        raise SystemExit(f"no query in {path} shares a term with the corpus")
    name = path.name.removesuffix(".gz").removesuffix(".jsonl").removesuffix(".tsv")
    return QuerySet(name, fingerprint(path), usable, len(contents) - len(usable))


def resolve_queries(contents: Iterable[str | Vector], corpus: Corpus) -> list[BenchmarkQuery]:
    """The queries that share a term with the corpus, with their terms as column numbers."""
    vectorise = _vectoriser(corpus.kind)
    column = {term: number for number, term in enumerate(corpus.vocabulary[: corpus.width])}
    queries = []
    for content in contents:
        vector = vectorise(content)
        known = {column[term]: w for term, w in vector.items() if w > 0 and term in column}
        terms = sorted(known)
        raw = content if corpus.kind == "text" else vector
        queries.append(BenchmarkQuery(raw, terms, [float(known[term]) for term in terms]))
    return [query for query in queries if query.terms]


def fractional_twin(source: Path, folder: Path) -> Path:
    """Copy a file of integer impacts, undoing `round(100 * weight)` with seeded uniform noise.

    Dividing alone would leave a few hundred distinct values, which an engine could store in a byte
    or two. The noise fills the mantissa, as an encoder's own output does.
    """
    target = folder / fingerprint(source) / source.name.removesuffix(".gz")
    target = target.with_suffix(".jsonl")
    random = np.random.default_rng(0)

    def jitter(vector: Vector) -> Vector:
        impacts = np.fromiter(vector.values(), float, len(vector))
        if not np.array_equal(impacts, np.rint(impacts)):
            return vector
        noise = random.uniform(-0.5, 0.5, len(impacts)) * (impacts > 0)
        return dict(zip(vector, ((impacts + noise) / 100).astype("f4").tolist(), strict=True))

    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        write_vectors(target, ((id_, jitter(as_vector(c))) for id_, c in read_records(source)))
    return target


def _text_indexer() -> Callable[[str], tuple[Vector, int]]:
    """Gives a document's term frequencies and its length. The peers get no stop words."""
    from asc_core.analysis import Analyser  # here, so that `grow.py` runs without ASC
    from asc_core.analysis.words import STOP_MARK

    analyser = Analyser()
    words_of = lru_cache(1 << 18)(analyser.words)

    def index(text: str) -> tuple[Vector, int]:
        words = [word for chunk in analyser.unwrapped(text).split(" ") for word in words_of(chunk)]
        terms = [term for word in words for term, _, _ in word.tokens]
        frequencies = Counter([term for term in terms if not term.endswith(STOP_MARK)])
        return frequencies, sum([word.length for word in words])

    return index


def _vectoriser(kind: Kind) -> Callable[[str | Vector], Vector]:
    if kind == "vectors":
        return as_vector
    from asc_core.analysis import Analyser  # here, so that `grow.py` runs without ASC

    analyser = Analyser()
    return lambda text: Counter(analyser.terms(text))
