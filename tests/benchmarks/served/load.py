"""What the driver and a load generator tell each other."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

Hit = tuple[str, float | None, str | None]  # id, score and text


@dataclass(frozen=True)
class Load:
    """Who calls what. Each caller makes its next call as soon as it has read the last answer."""

    is_vectors: bool = False  # on the second workload
    is_embedded: bool = False
    shards: int = 1
    tls: bool = False
    callers: int = 1
    # Threads that share one client, threads with a client each, or tasks of one AsyncClient.
    style: Literal["threads", "clients", "tasks"] = "threads"
    call: Literal["search", "search_batch", "get"] = "search"
    k: int = 10
    text: bool = True
    filter: Literal["repeated", "new"] | None = None
    fanout: str | None = None


class Target(NamedTuple):
    address: str  # of the servers, or the folder of an embedded index
    pid: int | None = None  # of the server, or of the daemons' parent
    certificate: str | None = None


class Condition(NamedTuple):
    """Admits the documents whose integer `field` is at most `limit`."""

    field: str
    limit: int


class Turn(NamedTuple):
    queries: int
    seconds: float
    client_cpu_seconds: float
    latencies: list[float]  # seconds, by call
    server_cpu_seconds: float = 0.0

    @property
    def rate(self) -> float:
        return self.queries / self.seconds
