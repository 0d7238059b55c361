"""The file that holds an index's synonyms, as they were written: a search analyses them."""

from pathlib import Path

import msgspec

from asc_contract.limits import MAX_SYNONYM_CHARACTERS
from asc_core.reading.synonyms import Rule
from asc_core.storage.container import FileEntry, unpack, verifying, write_packed
from asc_core.storage.place import Place

MAX_BYTES = 8 * MAX_SYNONYM_CHARACTERS  # UTF-8, with MessagePack's headers


def write_synonyms(folder: Path, rules: list[Rule]) -> FileEntry | None:
    content = msgspec.msgpack.encode(rules)
    return write_packed(folder, "index", "synonyms", content) if rules else None


def load_synonyms(place: Place, file: FileEntry | None) -> list[Rule]:
    if not file:
        return []
    packed = place.load(file)["packed"]
    with verifying(f"{place.name}/{file.name}"):
        return msgspec.msgpack.decode(unpack(packed, MAX_BYTES), type=list[Rule])
