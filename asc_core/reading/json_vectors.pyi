from msgspec import Raw

class JsonVectorPacker:
    def pack(self, json: Raw) -> tuple[bytes, bytes] | None: ...
