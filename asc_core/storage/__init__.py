"""The files of an index, and how a folder changes from one index to the next."""
