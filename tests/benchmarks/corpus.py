"""A corpus as memory-mapped arrays: the form that the peers, the scan and `grow.py` read."""

import json
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

Kind = Literal["text", "vectors"]
Row = tuple[NDArray[np.int32], NDArray[np.float32]]

K1, B = 1.5, 0.75  # ASC's BM25 defaults, also given to the scan and to configurable peers


class BenchmarkQuery(NamedTuple):
    """One query, both as the user wrote it (for ASC) and resolved to columns (for the rest)."""

    raw: str | dict[str, float]
    terms: list[int]  # ascending
    weights: list[float]


class Corpus:
    """A document-by-term CSR matrix in a folder. For text, the weights are term frequencies."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        about = json.loads((folder / "about.json").read_bytes())
        self.kind: Kind = about["kind"]
        self.source = Path(about["source"])
        self.width: int = about["width"]
        self.largest_weight: float = about["largest_weight"]
        self.integral: bool = about["integral"]
        self.offsets = np.load(folder / "offsets.npy")
        self.terms = np.asarray(np.memmap(folder / "terms.i32", np.int32, "r"))
        self.weights = np.asarray(np.memmap(folder / "weights.f32", np.float32, "r"))

    @staticmethod
    def exists(folder: Path) -> bool:
        return (folder / "about.json").exists()

    @classmethod
    def write(cls, folder: Path, rows: Iterable[Row], kind: Kind, source: Path) -> "Corpus":
        """Stream rows to disk, so that no corpus is too large for memory."""
        folder.mkdir(parents=True, exist_ok=True)
        offsets = [0]
        with (folder / "terms.i32").open("wb") as terms, (folder / "weights.f32").open("wb") as out:
            for row_terms, row_weights in rows:
                terms.write(row_terms.tobytes())
                out.write(row_weights.tobytes())
                offsets.append(offsets[-1] + len(row_terms))
        if not offsets[-1]:
            raise SystemExit(f"{source} has no postings")
        np.save(folder / "offsets.npy", offsets)
        weights = np.memmap(folder / "weights.f32", np.float32, "r")
        pieces = np.array_split(weights, 1 + len(weights) // 10_000_000)
        about = {
            "kind": kind,
            "source": str(source),
            "width": int(np.memmap(folder / "terms.i32", np.int32, "r").max()) + 1,
            "largest_weight": float(weights.max()),
            "integral": all(np.array_equal(piece, np.rint(piece)) for piece in pieces),
        }
        (folder / "about.json").write_text(json.dumps(about))  # written last: it marks completion
        return cls(folder)

    def moved_to(self, source: Path) -> "Corpus":
        """Record where the source file now is: caches go by its content, not its path."""
        path = self.folder / "about.json"
        if source != self.source:
            path.write_text(json.dumps(json.loads(path.read_bytes()) | {"source": str(source)}))
        return Corpus(self.folder)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __iter__(self) -> Iterator[Row]:
        return map(self.row, range(len(self)))

    def row(self, number: int) -> Row:
        span = slice(self.offsets[number], self.offsets[number + 1])
        return self.terms[span], self.weights[span]

    def blocks(self, size: int = 16_384) -> Iterator[tuple[int, csr_array]]:
        """Yield float64 copies of `size` rows at a time, each with the number of its first row."""
        for first in range(0, len(self), size):
            offsets = self.offsets[first : first + size + 1]
            span = slice(offsets[0], offsets[-1])
            arrays = self.weights[span].astype(float), self.terms[span], offsets - offsets[0]
            yield first, csr_array(arrays, shape=(len(offsets) - 1, self.width))

    @cached_property
    def lengths(self) -> NDArray[np.int64]:
        """BM25's. They are under the rows' sums, as a word such as node.js has several terms."""
        return np.load(self.folder / "lengths.npy")

    @cached_property
    def ids(self) -> list[str]:
        return self._names()["ids"]

    @cached_property
    def vocabulary(self) -> list[str]:
        return self._names()["vocabulary"]

    @cached_property
    def row_of(self) -> dict[str, int]:
        return {id_: row for row, id_ in enumerate(self.ids)}

    def _names(self) -> Any:
        return json.loads((self.folder / "names.json").read_bytes())
