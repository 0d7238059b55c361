"""What a caller can ask of ASC and what it gets back, shared by the core, the daemon and the SDK.

Each value checks itself when it is made, so code that is handed one does not check it again.
`wire` maps the values to and from protobuf. The package is pure Python and needs no NumPy.
"""
