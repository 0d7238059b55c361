"""The parts of `pages.py`, which times what a page of results adds to a search."""
