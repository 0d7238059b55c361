"""Limits on input. docs/limits.md lists them, and search.proto repeats those of a call."""

# Between these two, any sum of products of weights is a normal float32.
MIN_WEIGHT = 1e-15
MAX_WEIGHT = 1e15

MAX_ID_BYTES = 1024
MAX_TERM_BYTES = 1024
MAX_RECORD_SIZE = 64_000_000  # characters
MAX_METADATA_DEPTH = 100
MAX_DOCUMENTS = 4_000_000_000  # in all the shards together
MAX_SHARDS = 1024
MAX_SEARCH_FIELDS = 64
MAX_CLUSTER_SIZE = 1 << 20

# A bound is a 16-bit sum to which each term adds at least 1, so it is loose long before 65,535.
MAX_QUERY_TERMS = 10_000
MAX_QUERY_CHARACTERS = 250_000
MAX_CLAUSES = 1000
MAX_CLAUSE_TERMS = 10_000  # in all the clauses of a query, with every spelling and synonym
MIN_BOOST = 1e-6
MAX_BOOST = 1e6

MAX_SYNONYM_CHARACTERS = 8_000_000
MAX_SYNONYM_WORDS = 64  # in a script without spaces, each character counts

MAX_FILTER_DEPTH = 16
MAX_FILTER_CONDITIONS = 1000
MAX_FILTER_VALUES = 100_000
MAX_FIELD_BYTES = 1024  # a field with a longer path is stored, but cannot be filtered on
MAX_ORDERED_BYTES = 128  # a longer string can be compared for equality only

MAX_FACETS = 32
MAX_FACET_VALUES = 1_000_000  # distinct values of one field, among a query's matching documents
MAX_SNIPPET_LENGTH = 100_000

MAX_ANSWER_CHARACTERS = 256_000_000  # in the stored fields that one shard returns for one query
MAX_EXPLAINED = 10_000_000  # hits times terms

MAX_PAGE_BYTES = 1 << 20  # of a scan, unless the page is one larger document
MAX_PAGE_DOCUMENTS = 4096
MAX_PAGE_FIELDS = 512  # of the metadata, in a page of the schema

# These apply only to a call to a daemon.
MAX_K = 100_000  # with the offset
MAX_VECTOR_ENTRIES = 300_000  # zeros included: room for a dense row over any model's vocabulary
MAX_BATCH_QUERIES = 1024
MAX_BATCH_HITS = 1_000_000
MAX_GET_IDS = 1024
MAX_MESSAGE_CALLS = 1024  # in one message of a stream
MAX_REQUEST_BYTES = 16 << 20
MAX_RESPONSE_BYTES = 1 << 30
MAX_OPEN_RPCS = 16_384  # at one daemon, beyond those in its queue; each client holds one open

MAX_KEY_BYTES = 256  # of a write's idempotency key
KEYS_KEPT = 100_000  # an index knows the keys of at least this many of its latest writes
MAX_WRITE_MESSAGE_BYTES = 256 << 20  # room for the longest record
MAX_WAITING_WRITES = 1024  # at the writer
MAX_STREAMED_WRITES = 64  # of more than one message, at the writer
MAX_STREAM_IDLE_SECONDS = 300.0  # between two messages of one
