"""How a daemon is run. It holds no secret, so it can pass to a child on its command line."""

import msgspec

MAX_PORT = 65535


class ServeError(OSError):
    """A daemon cannot start, or has died."""


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    """docs/operations.md explains each setting. A port of 0 means any free port."""

    host: str = "127.0.0.1"
    port: int = 0
    health_port: int | None = None
    metrics_port: int | None = None
    queue: int = 64
    poll: float = 1.0
    grace: float = 300.0
    prepare: tuple[str, ...] = ()
    tls_cert: str | None = None
    tls_key: str | None = None
    tls_client_ca: str | None = None
    token_file: str | None = None
    writable: bool = False
    write_token_file: str | None = None
    write_cert_names: tuple[str, ...] = ()
    insecure: bool = False
    log_level: str = "warning"

    def for_shard(self, shard: int) -> "Settings":
        """On one machine, the shards' ports count up from shard 0's, and the writer's follow."""
        ports = {name: getattr(self, name) for name in ("port", "health_port", "metrics_port")}
        for first in ports.values():
            if first and first + shard > MAX_PORT:
                raise ServeError(f"{shard + 1} ports from {first} up go past {MAX_PORT}")
        moved = {name: first and first + shard for name, first in ports.items()}
        return msgspec.structs.replace(self, **moved)
