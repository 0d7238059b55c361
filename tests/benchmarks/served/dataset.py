"""A corpus and its queries, as the served benchmark needs them."""

import random
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from statistics import median_low
from typing import Any

from records import Vector, as_vector, fingerprint, read_documents, read_records
from served.load import Condition

SAMPLE = 20_000  # documents read to choose a filter


@dataclass(frozen=True)
class Dataset:
    corpus: Path
    query_file: Path
    work: Path

    @cached_property
    def home(self) -> Path:
        """The folder of its indexes, which `compare.py` shares."""
        return self.work.absolute() / fingerprint(self.corpus)

    @cached_property
    def is_text(self) -> bool:
        return isinstance(next(read_records(self.corpus))[1], str)

    @cached_property
    def queries(self) -> list[str | Vector]:
        """Shuffled, so that a turn which gets through only some of them has a fair sample."""
        queries = [query for _, query in read_records(self.query_file)]
        random.Random(0).shuffle(queries)
        return queries if self.is_text else list(map(as_vector, queries))

    @cached_property
    def condition(self) -> Condition | None:
        """Admits about half of the documents, by the first integer field of their metadata."""
        values = defaultdict(list)
        for document in self.first(SAMPLE):
            for field, value in document.get("metadata", {}).items():
                if type(value) is int:
                    values[field].append(value)
        return next((Condition(field, median_low(each)) for field, each in values.items()), None)

    def first(self, count: int) -> list[dict[str, Any]]:
        return list(islice(read_documents(self.corpus), count))
