"""Which files of a folder hold its corpus."""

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

ABOUT_THE_DATA = ("readme", "license", "licence")
# A test collection keeps these beside its documents. A folder such as topics=law is a partition.
NOT_DOCUMENTS = re.compile(r"(?:queries|qrels|topics)\b(?!=)", re.IGNORECASE)


def beir_file(folder: Path, stem: str) -> Path | None:
    """A BEIR dataset's "corpus" or "queries", if the folder is one."""
    found = {name: sorted(folder.glob(f"{name}.jsonl*")) for name in ("corpus", "queries")}
    # In a folder that may not be entered, `is_dir` would raise an error that blames "qrels".
    is_dataset = all(found.values()) or any(folder.glob("qrels/"))
    return found[stem][0] if is_dataset and found[stem] else None


def corpus_files(folder: Path, wanted: Reader | None) -> list[Path]:
    """They are all of one format. What is left out is logged."""
    if wanted in (None, read_json) and (corpus := beir_file(folder, "corpus")):
        return [corpus]
    found = list(_walk(folder))
    if not wanted and any(_bookkeeping(folder, path) == "_delta_log" for path in found):
        raise InputError(
            f"{folder} holds a Delta Lake table, whose files keep rows that were deleted; export "
            "it, or pass --format parquet to read every file"
        )
    by_reader: dict[Reader, list[Path]] = {}
    for path in found:
        reader, top = BY_SUFFIX.get(suffix_of(path)), path.relative_to(folder).parts[0]
        is_data = not (NOT_DOCUMENTS.match(top) or _bookkeeping(folder, path))
        if reader and (reader is read_document or is_data):
            by_reader.setdefault(reader, []).append(path)
    if wanted and wanted not in by_reader:  # then the names do not tell the format
        by_reader[wanted] = [
            path
            for path in found
            if suffix_of(path) in ("", ".txt")
            and (wanted is read_document or not _bookkeeping(folder, path))
        ]
    notes = by_reader.get(read_document, [])
    if len(by_reader) > 1 and all(path.stem.lower() in ABOUT_THE_DATA for path in notes):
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


def _bookkeeping(folder: Path, path: Path) -> str:
    """The first name in the path that starts with an underscore, if there is one.

    Spark keeps _SUCCESS and the unfinished rows of _temporary beside its data, and pyarrow passes
    over all such names. Among notes, _drafts and _index.md are ordinary names.
    """
    return next((name for name in path.relative_to(folder).parts if name.startswith("_")), "")


def _walk(folder: Path) -> Iterator[Path]:
    """Hidden files and indexes are passed over. A folder that is linked twice is read once."""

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
    """Counts files by their suffix or, where a name is why they were left out, by that name."""
    counts = Counter(
        (left_out_of and _bookkeeping(left_out_of, path))
        or (path.name if NOT_DOCUMENTS.match(path.name) else suffix_of(path) or path.name)
        for path in paths
    )
    return ", ".join(f"{count:,} {suffix!r}" for suffix, count in counts.most_common(8))
