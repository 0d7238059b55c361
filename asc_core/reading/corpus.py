"""A corpus, from any mix of files and Python mappings."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from asc_core.errors import InputError
from asc_core.progress import progress_bar
from asc_core.reading.jsonl import read_jsonl
from asc_core.reading.records import Record, parse_record

File = str | os.PathLike[str]
Corpus = File | Iterable[File | Mapping[str, Any]]


def read_corpus(corpus: Corpus, progress: bool) -> Iterator[Record]:
    if isinstance(corpus, Mapping):
        raise InputError("a corpus is a file or an iterable of records, not one mapping")
    items = [corpus] if isinstance(corpus, str | os.PathLike) else corpus
    with progress_bar("reading", progress, unit=" records", delay=1) as bar:
        for number, item in enumerate(items, 1):
            if isinstance(item, str | os.PathLike):
                yield from _read_file(Path(item), progress)
            else:
                bar.update()
                yield parse_record(f"record {number}", item)


def _read_file(path: Path, progress: bool) -> Iterator[Record]:
    size = path.stat().st_size if path.is_file() else None
    with progress_bar(f"reading {path.name}", progress, total=size, unit="B", position=0) as bar:
        for place, value in read_jsonl(path, bar.update):
            yield parse_record(place, value)
