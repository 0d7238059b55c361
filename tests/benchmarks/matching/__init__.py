"""The parts of `clauses.py`, which times queries that restrict what may match."""
