"""The daemon: one shard behind asc.v1."""
