"""The errors of the SDK and the core. An error is the same embedded and through daemons."""


class AscError(Exception):
    """The base of all the errors below."""


class CoreError(AscError):
    """The base of the errors about documents, queries and stored indexes."""


class InputError(CoreError, ValueError):
    """A record or a build option is unusable. The message says which and where."""


class EncoderError(InputError):
    """A model cannot be loaded, has changed since the build, or lacks the caller's consent."""


class InvalidQueryError(CoreError, ValueError):
    """A query, an option or a filter is unusable. Trying again will not help."""

    def __init__(self, cause: str, query_index: int | None = None) -> None:
        super().__init__(cause if query_index is None else f"queries[{query_index}]: {cause}")
        self.cause = cause
        self.query_index = query_index  # which query of a batch is at fault


class OptionError(InvalidQueryError):
    """An option or a filter does not suit this index, so no single query of a batch is at fault."""


class StorageError(CoreError):
    """An index's folder or store cannot be read or written as asked."""


class LockedError(StorageError):
    """Another writer holds the folder's lock."""


class OvertakenError(StorageError):
    """The index was changed after this writer had read it, so its commit was refused."""


class IndexOpenError(StorageError):
    """A folder or store is not an index, is damaged, or has another format version."""


class CorruptIndexError(IndexOpenError):
    """A file of an index is missing, cut short or altered."""


class IndexVersionError(IndexOpenError):
    """An index has a format version that this release does not read."""


class GenerationNotFoundError(AscError, LookupError):
    """The generation that a call names has gone, or never existed. Start again without it."""


class DocumentNotFoundError(CoreError, LookupError):
    """No document has the id that an update names."""


class KeyReusedError(CoreError, ValueError):
    """An earlier write had the same idempotency key, and other content."""


class ReadOnlyError(AscError):
    """None of the client's addresses is a writer's."""


class WriterUnavailableError(AscError, ConnectionError):
    """The writer cannot be reached, or is too busy. The write may or may not have been made."""


class DeadlineExceededError(AscError, TimeoutError):
    """A shard or the writer did not answer in time. A write may or may not have been made."""


class ShardUnavailableError(AscError, ConnectionError):
    """No daemon of a shard can be reached, or all of them failed."""


class OverloadedError(ShardUnavailableError):
    """A shard's daemons refused the call because their queues are full. Try again later."""


class AuthenticationError(AscError):
    """A daemon or the writer refused the client, or the credentials cannot be used safely."""


class TopologyError(AscError):
    """The daemons do not add up to one whole index."""


class EvaluationError(AscError, ValueError):
    """A measure is unknown, or the queries and judgments cannot give what is asked."""
