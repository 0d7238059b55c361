"""The process that runs one build for `builds.py`, under any release's interpreter."""

import os
import sys
from pathlib import Path

from calls import serve


class Service:
    def asc(self, corpus: Path, folder: Path, shards: int, store_fields: bool) -> int:
        """Returns the postings of the largest shard."""
        from asc_core import build

        manifest = build(corpus, folder, shards=shards, store_fields=store_fields, progress=False)
        return max(sum(part.postings for part in shard.parts) for shard in manifest.shards)

    def lucene(self, corpus: Path, folder: Path) -> None:
        from engines import lucene_process
        from records import read_records

        lines = (" ".join(text.split()) for _, text in read_records(corpus))
        lucene_process.build(os.environ, folder, "text", lines)


if __name__ == "__main__":
    serve(Service(), int(sys.argv[1]))
