SEPARATOR: bytes
BOOLEAN: bytes
EMBEDDING: bytes
LIST: bytes
NUMBER: bytes
OBJECT: bytes
STRING: bytes
TIME: bytes
NONE: bytes
SCALAR_KINDS: tuple[bytes, ...]
KIND_NAMES: dict[bytes, str]

def value_key(value: object) -> bytes: ...
def time_key(moment: int) -> bytes: ...
def microseconds(text: str) -> int | None: ...
