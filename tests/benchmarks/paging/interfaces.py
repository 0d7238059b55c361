"""The ways in which `pages.py` calls ASC."""

from typing import Literal, NamedTuple

TASKS = 16
BATCH = 100


class Interface(NamedTuple):
    title: str
    is_embedded: bool = False
    shards: int = 1
    style: Literal["calls", "tasks", "batches"] = "calls"


INTERFACES = {
    "embedded": Interface("Embedded", is_embedded=True),
    "daemon": Interface("One daemon"),
    "daemons": Interface("Four daemons", shards=4),
    "async": Interface(f"AsyncClient, {TASKS} tasks", style="tasks"),
    "batch": Interface(f"Batches of {BATCH}", style="batches"),
}
