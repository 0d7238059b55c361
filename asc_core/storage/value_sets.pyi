from asc_core.storage.part import StoredPart

class ValueSets:
    def __init__(self, part: StoredPart, path: str) -> None: ...
