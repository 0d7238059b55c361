"""Searches an ASC index, in this process or through its daemons."""

from asc_client.api import SearchOptions
from asc_client.async_client import AsyncClient
from asc_client.client import Client
from asc_client.fusion import fuse
from asc_client.job import Query
from asc_client.results import Document, Explanation, Hit, Result, Stats
from asc_client.security import Tls
from asc_client.topology import Topology
from asc_contract.errors import (
    AscError,
    AuthenticationError,
    DeadlineExceededError,
    EncoderError,
    EvaluationError,
    IndexOpenError,
    InvalidQueryError,
    OverloadedError,
    ShardUnavailableError,
    TopologyError,
)

__all__ = [
    "AscError",
    "AsyncClient",
    "AuthenticationError",
    "Client",
    "DeadlineExceededError",
    "Document",
    "EncoderError",
    "EvaluationError",
    "Explanation",
    "Hit",
    "IndexOpenError",
    "InvalidQueryError",
    "OverloadedError",
    "Query",
    "Result",
    "SearchOptions",
    "ShardUnavailableError",
    "Stats",
    "Tls",
    "Topology",
    "TopologyError",
    "fuse",
]
