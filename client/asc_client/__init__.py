"""Searches an ASC index, in this process or through its daemons."""

from asc_client.client import AsyncClient, Client
from asc_client.connection import Tls
from asc_client.fusion import fuse
from asc_client.scanning import AsyncScan, Scan
from asc_contract.answer import Document, Explanation, Hit, Result, Snippet, Stats, VectorDocument
from asc_contract.errors import (
    AscError,
    AuthenticationError,
    DeadlineExceededError,
    EncoderError,
    EvaluationError,
    GenerationNotFoundError,
    IndexOpenError,
    InvalidQueryError,
    OverloadedError,
    ShardUnavailableError,
    TopologyError,
)
from asc_contract.options import SearchOptions
from asc_contract.query import Query
from asc_contract.schema import IndexSchema, SearchField, Topology

__all__ = [
    "AscError",
    "AsyncClient",
    "AsyncScan",
    "AuthenticationError",
    "Client",
    "DeadlineExceededError",
    "Document",
    "EncoderError",
    "EvaluationError",
    "Explanation",
    "GenerationNotFoundError",
    "Hit",
    "IndexOpenError",
    "IndexSchema",
    "InvalidQueryError",
    "OverloadedError",
    "Query",
    "Result",
    "Scan",
    "SearchField",
    "SearchOptions",
    "ShardUnavailableError",
    "Snippet",
    "Stats",
    "Tls",
    "Topology",
    "TopologyError",
    "VectorDocument",
    "fuse",
]
