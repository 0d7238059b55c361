"""The gRPC contract, and the plumbing that a daemon and its clients both need."""

# The trailing metadata that says which query of a batch was refused.
QUERY_INDEX_KEY = "asc-query-index"
TOKEN_KEY, TOKEN_PREFIX = "authorization", "Bearer "
# The trailing metadata that names a write's error, and that by which the writer makes itself known.
ERROR_KEY = "asc-error"
ROLE_KEY, WRITER_ROLE = "asc-role", "writer"
