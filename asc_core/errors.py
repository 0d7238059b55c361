"""Everything that the core raises on purpose."""

import errno

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)  # a full disk, or a quota or size limit


class CoreError(Exception):
    """The base of the errors below."""


class InputError(CoreError, ValueError):
    """A record or a build option is unusable. The message says which and where."""


class QueryError(CoreError, ValueError):
    """A query or a search option is unusable."""


class OptionError(QueryError):
    """An option or a filter is unusable whatever the query, so no query of a batch is to blame."""


class StorageError(CoreError):
    """An index folder cannot be read or written as asked."""


class CorruptIndexError(StorageError):
    """A file of an index is missing, cut short or altered."""


class IndexVersionError(StorageError):
    """An index has a format version that this release does not read."""
