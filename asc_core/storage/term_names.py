"""A part has one vocabulary. A term's stored name says which search field it belongs to."""

# No UTF-8 has this byte, and it sorts after all that do. So each field's terms lie together, in the
# fields' order, and the first field's need no prefix. postings.pxd reads the same prefix.
FIELD_MARK = b"\xfe"


def field_prefix(field: int) -> bytes:
    return FIELD_MARK + bytes([field]) if field else b""


def field_and_term(name: bytes) -> tuple[int, str]:
    return (name[1], name[2:].decode()) if name.startswith(FIELD_MARK) else (0, name.decode())
