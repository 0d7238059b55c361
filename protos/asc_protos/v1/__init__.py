"""asc.v1. `make protos` generates the stubs from search.proto."""
