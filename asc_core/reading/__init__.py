"""Turns users' files and Python objects into checked records."""
