"""Files that are one document each."""

import json
from collections.abc import Iterator

from asc_contract.errors import InputError
from asc_contract.values import checked_id
from asc_core.reading.records import Record
from asc_core.reading.source import Source, log


def read_document(source: Source) -> Iterator[Record]:
    if "\0" in (text := source.whole_text()):
        raise InputError(f"{source.name} has NUL characters; if it is text, name its --encoding")
    try:
        id_, path, _ = source.parser.conventions.file_ids.name(source.path, source.folder)
        id_ = checked_id(id_)
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"{source.name}: its name cannot be an id: {error}") from error
    is_typed_path = not source.folder and path == source.path.as_posix() != id_
    if is_typed_path and "/" in id_ and not source.reading.id_root:
        log.warning("Its id is %r. To leave folders out of it, pass --id-root.", id_)
    yield Record(source.name, id_, "", text, json.dumps({"path": path}))
