"""Keeps a forked child from using an object store, where it would hang.

obstore starts its threads with the first request of a process, and never again. A child inherits
none of them, so each of its requests would wait for ever, even through a new store.
"""

import os

from asc_contract.errors import StorageError

_owner: int | None = None  # the process that has the threads


def claim_obstore(url: str) -> None:
    """Call it before each request."""
    global _owner
    _owner = _owner or os.getpid()
    if _owner != os.getpid():
        raise StorageError(
            f"{url} cannot be reached from this process, which was forked from one that had used "
            "an object store. Open stores only after forking, use multiprocessing's 'spawn' "
            "method, or copy the index to a folder with `asc pull`"
        )
