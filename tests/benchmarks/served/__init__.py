"""The parts of `serving.py`. The load generator imports only `load` and the callers."""
