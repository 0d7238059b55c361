"""Reads a corpus from any mix of files, folders and Python objects."""

import os
from collections.abc import Generator, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from asc_contract.errors import InputError
from asc_core.progress import progress_bar
from asc_core.reading.files import named_reader, read_file
from asc_core.reading.folders import corpus_files
from asc_core.reading.hive import partition_values
from asc_core.reading.names import DOCUMENT_NAMES
from asc_core.reading.objects import items_of
from asc_core.reading.options import Conventions, ReadOptions
from asc_core.reading.records import Record, RecordParser
from asc_core.reading.source import log
from asc_core.reading.streams import name_of
from asc_core.workers import Workers

File = str | os.PathLike[str]
# `Any` stands for a SciPy matrix, or a pandas or Arrow table.
Corpus = File | Iterable[File | Mapping[str, Any]] | Any


def read_corpus(
    corpus: Corpus, reading: ReadOptions, progress: bool, conventions: Conventions | None = None
) -> Generator[Record, None, None]:
    """Close it if it is not read to its end, which stops its worker processes."""
    parser = RecordParser(DOCUMENT_NAMES, reading, conventions)
    items = [corpus] if isinstance(corpus, str | os.PathLike) else items_of(corpus, parser)
    with progress_bar("reading", progress, unit=" records", delay=1) as bar, Workers() as workers:
        for number, item in enumerate(items, 1):
            if isinstance(item, str | os.PathLike):
                yield from _read_path(Path(item), reading, parser, workers, progress)
            else:
                bar.update()
                yield parser.parse(f"record {number}", item)
    if reading.title_field and not parser.has_seen_title:
        raise InputError(f"no record has the field {reading.title_field!r}, for --title-field")


def _read_path(
    path: Path, reading: ReadOptions, parser: RecordParser, workers: Workers, progress: bool
) -> Iterator[Record]:
    try:
        folder = path if path.is_dir() else None
        files = corpus_files(path, named_reader(reading.format)) if folder else [path]
        size = sum(file.stat().st_size for file in files if file.is_file()) or None
    except OSError as error:
        raise InputError(f"cannot read {error.filename!r:.200}: {error.strerror}") from error
    partitions = partition_values(folder or path.parent, files, reading, parser.conventions)
    label = f"reading {name_of(Path(path.name))!r}"
    with progress_bar(label, progress, total=size, unit="B", position=0) as bar:
        for file in files:
            record, parser.partition = None, partitions.get(file, {})
            for record in read_file(file, reading, parser, workers, bar.update, folder):
                yield record
            if record is None:
                log.warning("%r has no records.", name_of(file))
    parser.partition = {}
