"""Searches an ASC index, in this process or through its daemons."""

from asc_client.client import AsyncClient, Client
from asc_client.connection import Tls
from asc_client.fusion import fuse
from asc_client.scanning import AsyncScan, Scan
from asc_contract.answer import Document, Explanation, Hit, Result, Snippet, Stats, VectorDocument
from asc_contract.commit import Commit
from asc_contract.errors import (
    AscError,
    AuthenticationError,
    DeadlineExceededError,
    DocumentNotFoundError,
    EncoderError,
    EvaluationError,
    GenerationNotFoundError,
    IndexOpenError,
    InputError,
    InvalidQueryError,
    KeyReusedError,
    OverloadedError,
    ReadOnlyError,
    ShardUnavailableError,
    StorageError,
    TopologyError,
    WriterUnavailableError,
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
    "Commit",
    "DeadlineExceededError",
    "Document",
    "DocumentNotFoundError",
    "EncoderError",
    "EvaluationError",
    "Explanation",
    "GenerationNotFoundError",
    "Hit",
    "IndexOpenError",
    "IndexSchema",
    "InputError",
    "InvalidQueryError",
    "KeyReusedError",
    "OverloadedError",
    "Query",
    "ReadOnlyError",
    "Result",
    "Scan",
    "SearchField",
    "SearchOptions",
    "ShardUnavailableError",
    "Snippet",
    "Stats",
    "StorageError",
    "Tls",
    "Topology",
    "TopologyError",
    "VectorDocument",
    "WriterUnavailableError",
    "fuse",
]
