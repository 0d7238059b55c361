"""Chooses the files of a folder that make up its corpus."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from asc_contract.errors import InputError
from asc_core.reading.files import BY_SUFFIX, Reader
from asc_core.reading.formats.documents import read_document
from asc_core.reading.formats.json_values import read_json
from asc_core.reading.source import log
from asc_core.reading.streams import suffix_of

README_NAMES = ("readme", "license", "licence")
# Test collections keep these beside their documents. `topics=law` is a Hive partition, so data.
NOT_DOCUMENTS = re.compile(r"(?:queries|qrels|topics)\b(?!=)", re.IGNORECASE)


def beir_file(folder: Path, stem: str) -> Path | None:
    """The path of the "corpus" or "queries" file, or None if the folder is no BEIR dataset."""
    found = {name: sorted(folder.glob(f"{name}.jsonl*")) for name in ("corpus", "queries")}
    # Not `is_dir`: if the folder is unreadable, that raises an error which blames "qrels".
    is_dataset = all(found.values()) or any(folder.glob("qrels/"))
    return found[stem][0] if is_dataset and found[stem] else None


def corpus_files(folder: Path, wanted: Reader | None) -> list[Path]:
    """Returns the files to read, which all have one format, and logs those that are left out."""
    if wanted in (None, read_json) and (corpus := beir_file(folder, "corpus")):
        return [corpus]
    found = list(_walk(folder))
    if not wanted and any(_underscore_name(folder, path) == "_delta_log" for path in found):
        raise InputError(
            f"{folder} holds a Delta Lake table, whose files keep rows that were deleted; export "
            "it, or pass --format parquet to read every file"
        )
    by_reader: dict[Reader, list[Path]] = {}
    for path in found:
        reader, top = BY_SUFFIX.get(suffix_of(path)), path.relative_to(folder).parts[0]
        is_data = not (NOT_DOCUMENTS.match(top) or _underscore_name(folder, path))
        if reader and (reader is read_document or is_data):
            by_reader.setdefault(reader, []).append(path)
    if wanted and wanted not in by_reader:  # no suffix matches --format, so take plain names
        by_reader[wanted] = [
            path
            for path in found
            if suffix_of(path) in ("", ".txt")
            and (wanted is read_document or not _underscore_name(folder, path))
        ]
    documents = by_reader.get(read_document, [])
    if len(by_reader) > 1 and all(path.stem.lower() in README_NAMES for path in documents):
        by_reader.pop(read_document, None)
    if not wanted and len(by_reader) > 1:
        raise InputError(
            f"{folder} holds files of several formats ({_tally(chain(*by_reader.values()))}); "
            "choose one with --format, or name the files"
        )
    chosen = by_reader.get(wanted or next(iter(by_reader), read_document))
    if not chosen:
        others = f", only {_tally(found, folder)}" if found else ""
        raise InputError(f"{folder} has no files to read{others}")
    if left_out := set(found).difference(chosen):
        log.warning("Left out of %r: %s.", str(folder), _tally(sorted(left_out), folder))
    return chosen


def _underscore_name(folder: Path, path: Path) -> str:
    """The path's first component that starts with an underscore, or "".

    Spark keeps _SUCCESS and the unfinished rows of _temporary beside its data, and pyarrow skips
    all such names. Text documents are not skipped: _drafts and _index.md are ordinary names there.
    """
    return next((name for name in path.relative_to(folder).parts if name.startswith("_")), "")


def _walk(folder: Path) -> Iterator[Path]:
    """Skips hidden files and ASC indexes. A folder that several links lead to is read once."""

    def refuse(error: OSError) -> None:
        raise InputError(f"cannot read {error.filename}: {error.strerror}")

    seen = set()
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        is_index = "manifest.json" in names and any(n.endswith(".postings") for n in names)
        if is_index or (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        yield from (Path(parent, name) for name in sorted(names) if not name.startswith("."))


def _tally(paths: Iterable[Path], left_out_of: Path | None = None) -> str:
    """Summarises files by suffix, or by name where the name is why they were left out."""
    counts = Counter(
        (left_out_of and _underscore_name(left_out_of, path))
        or (path.name if NOT_DOCUMENTS.match(path.name) else suffix_of(path) or path.name)
        for path in paths
    )
    return ", ".join(f"{count:,} {suffix!r}" for suffix, count in counts.most_common(8))
