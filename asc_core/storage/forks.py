"""Keeps a forked child from using an object store, where it would hang.

obstore starts its threads once, at a process's first request. A fork does not copy them, so every
request in the child would wait for ever, even through a new store object.
"""

import os

from asc_contract.errors import StorageError

_owner: int | None = None  # the id of the process that started obstore's threads


def claim_obstore(url: str) -> None:
    """Call before each request. Raises StorageError if the threads belong to a parent process."""
    global _owner
    _owner = _owner or os.getpid()
    if _owner != os.getpid():
        raise StorageError(
            f"{url} cannot be reached from this process, which was forked from one that had used "
            "an object store. Open stores only after forking, use multiprocessing's 'spawn' "
            "method, or copy the index to a folder with `asc pull`"
        )
