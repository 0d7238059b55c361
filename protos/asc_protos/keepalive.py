"""How both ends of a connection notice that the other has fallen silent, in about 20 seconds."""

KEEPALIVE_OPTIONS = (
    ("grpc.keepalive_time_ms", 10_000),  # the silence after which a ping is sent
    ("grpc.keepalive_permit_without_calls", 1),
    # gRPC documents the first as the wait for a ping's answer, but goes by the second (60 s).
    ("grpc.keepalive_timeout_ms", 10_000),
    ("grpc.http2.ping_timeout_ms", 10_000),
)
