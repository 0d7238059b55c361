"""The wire contract between ASC daemons and their clients."""

# The trailing metadata that says which query of a batch was refused.
QUERY_INDEX_KEY = "asc-query-index"
TOKEN_KEY, TOKEN_PREFIX = "authorization", "Bearer "
