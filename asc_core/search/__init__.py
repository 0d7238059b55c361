"""Answers a query from one shard."""
