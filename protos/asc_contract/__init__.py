"""What a caller can ask of ASC and what it gets back, shared by the core, the daemon and the SDK.

Queries, options and filters are checked as they are made, and not again by the code they reach.
`wire` maps the values to and from protobuf. The package is pure Python and needs no NumPy.
"""
