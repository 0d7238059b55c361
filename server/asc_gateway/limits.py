"""The gateway's own limits. docs/limits.md lists them. Those on a call are the daemons'."""

from asc_contract.limits import MAX_OPEN_RPCS, MAX_REQUEST_BYTES

MAX_HEAD_BYTES = 64 << 10  # the request line and the headers
MAX_BODY_BYTES = MAX_REQUEST_BYTES  # or one line of NDJSON
MAX_HELD_BYTES = 256 << 20  # of all the bodies that are arriving or being answered
MAX_DEPTH = 128  # room for the deepest metadata, within a document, within a list
MAX_CONNECTIONS = MAX_OPEN_RPCS

# The longest wait for a request's head, for more of its body, or for a caller to read.
PATIENCE_SECONDS = 20.0
MIN_BYTES_PER_SECOND = 1024  # of a body, or a trickle could hold its place for good
# A load balancer must be the one to close an idle connection, and most do so after 60 s.
IDLE_SECONDS = 75
