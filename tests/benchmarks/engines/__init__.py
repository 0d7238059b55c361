"""The engines under test, a module each. Only a worker imports them, since any may be missing."""

from typing import NamedTuple


class Listing(NamedTuple):
    title: str
    package: str | None  # on PyPI, if it is there
    kinds: tuple[str, ...]


OURS = "asc"
ENGINES = {
    OURS: Listing("ASC", "asc-search", ("vectors", "text")),
    "sindi": Listing("SINDI", "pyvsag", ("vectors",)),
    "seismic": Listing("Seismic", "pyseismic-lsr", ("vectors",)),
    "bmp": Listing("BMP", "bmp", ("vectors",)),
    "pisa": Listing("PISA", "pyterrier-pisa", ("vectors", "text")),
    "bm25s": Listing("bm25s", "bm25s", ("text",)),
    "tantivy": Listing("Tantivy", "tantivy", ("text",)),
    "lucene": Listing("Lucene", None, ("text",)),
}
