"""`asc gateway`, and the gateway that `asc serve --http` starts beside its daemons."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any

import click

import asc_gateway
from asc_cli.server_options import PORT, server_options
from asc_cli.shared import FILE, together
from asc_cli.target import add_encoder_options, first_token, names_daemons

if TYPE_CHECKING:
    from asc_server.settings import Settings

TOKEN_VARIABLE, WRITE_TOKEN_VARIABLE = "ASC_DAEMON_TOKEN", "ASC_DAEMON_WRITE_TOKEN"
LOOPBACK_FOR = {"0.0.0.0": "127.0.0.1", "[::]": "[::1]"}
# In an index up to this size, a search takes less time than a call to a daemon, and opening it once
# more takes little memory.
MOST_BYTES_IN_PROCESS = 1 << 30

http_options = together(
    click.option(
        "--allow-host",
        "allowed_hosts",
        metavar="NAME",
        multiple=True,
        help="A name that HTTP callers know the gateway by, or * for any. Repeatable.",
    ),
    click.option("--daemon-tls-cert", type=FILE, help="The gateway's certificate as a client."),
    click.option("--daemon-tls-key", type=FILE, help="That certificate's private key."),
)


def require_extra() -> None:
    if not asc_gateway.is_installed():
        raise click.ClickException(asc_gateway.MISSING_EXTRA)


def take_http_options(port: int | None, shard: int | None, given: dict[str, Any]) -> dict[str, Any]:
    """Moves `http_options` out of what `asc serve` was given. Without --http there are none."""
    taken = {key: given.pop(key) for key in ("allowed_hosts", "daemon_tls_cert", "daemon_tls_key")}
    if port is None:
        if any(taken.values()):
            raise click.UsageError("--allow-host and --daemon-tls-* are for --http")
        return {}
    if shard is not None:
        raise click.UsageError("--http needs every shard; run `asc gateway` on all the addresses")
    require_extra()
    return taken | {"port": port}


@click.command()
@click.argument("target")
@click.option("--port", type=PORT, default=8080, show_default=True, help="0 picks a free port.")
@click.option("--health-port", type=PORT, help="Also serve /livez and /readyz here, without TLS.")
@click.option("--metrics-port", type=PORT, help="Serve Prometheus metrics here, over HTTP.")
@click.option(
    "--queue",
    type=click.IntRange(1, 4096),
    default=64,
    show_default=True,
    help="The most calls that may wait or run at once. Further calls get 429.",
)
@click.option("--writable", is_flag=True, help="Take writes to a folder or a store.")
@click.option("--timeout", default=30.0, show_default=True, help="Seconds for a call, by default.")
@click.option("--allow-partial", is_flag=True, help="By default, answer without a lost shard.")
@server_options
@http_options
@click.option("--daemon-tls", is_flag=True, help="Use TLS. Any --daemon-tls-* option implies it.")
@click.option("--daemon-tls-ca", type=FILE, help="The daemons' CA.  [default: public roots]")
@click.option("--daemon-tls-server-name", metavar="NAME", help="The name in their certificates.")
@click.option(
    "--daemon-token-file", type=FILE, help=f"A token for the daemons.  [default: ${TOKEN_VARIABLE}]"
)
@click.option(
    "--daemon-write-token-file",
    type=FILE,
    help=f"A token for the writer.  [default: ${WRITE_TOKEN_VARIABLE}]",
)
@add_encoder_options
def gateway(
    target: str,
    timeout: float,
    allow_partial: bool,
    allowed_hosts: tuple[str, ...],
    daemon_tls: bool,
    daemon_token_file: Path | None,
    daemon_write_token_file: Path | None,
    encoder: str | None,
    trust_encoder: bool,
    **given: Any,
) -> None:
    """Serve TARGET as JSON over HTTP, with a search page, until Ctrl-C or SIGTERM.

    TARGET is daemons' addresses, a folder or a store's URL. It prints its own URL. The --daemon-*
    options are for its connection to TARGET; the other TLS and token options are for its callers.
    """
    require_extra()
    os.environ.setdefault("GRPC_VERBOSITY", "ERROR")  # gRPC's own log lines are not JSON
    from asc_client import Tls
    from asc_gateway.gateway import gateway as serving
    from asc_gateway.upstream import Upstream
    from asc_server.logs import start_logging
    from asc_server.running import wait_for_stop
    from asc_server.settings import Settings

    tls = Tls(**{name: given.pop(f"daemon_tls_{name}") for name in Tls.__struct_fields__})
    uses_tls, is_remote = daemon_tls or tls != Tls(), names_daemons(target)
    if not is_remote and (uses_tls or daemon_token_file or daemon_write_token_file):
        raise click.UsageError("the --daemon-* options are for daemons, and TARGET is an index")
    upstream = Upstream(
        target,
        is_remote,
        timeout,
        allow_partial,
        encoder or trust_encoder,
        tls if uses_tls else None,
        first_token(daemon_token_file, TOKEN_VARIABLE) if is_remote else None,
        first_token(daemon_write_token_file, WRITE_TOKEN_VARIABLE) if is_remote else None,
    )
    settings = Settings(**given)
    start_logging(settings.log_level)
    with serving(upstream, settings, allowed_hosts) as url:

        def announce() -> None:
            if sys.stderr.isatty():
                click.echo(f"Serving {target} over HTTP. Ctrl-C stops.", err=True)
            click.echo(url)

        wait_for_stop(SimpleQueue(), announce)


@contextmanager
def beside_daemons(
    place: str,
    addresses: list[str],
    settings: "Settings",
    port: int,
    allowed_hosts: tuple[str, ...] = (),
    daemon_tls_cert: Path | None = None,
    daemon_tls_key: Path | None = None,
) -> Iterator[str]:
    """A gateway that admits the same callers as these daemons, which were started with `settings`.

    It trusts exactly their certificate, and proves itself with their own secrets.
    """
    from msgspec.structs import replace

    from asc_client import ShardUnavailableError, Tls
    from asc_core.storage.locate import place_at
    from asc_gateway.gateway import gateway as serving
    from asc_gateway.tls import host_name_in
    from asc_gateway.upstream import Upstream
    from asc_server import security

    index = place_at(place)
    is_small = sum(file.size for file in index.current().files) <= MOST_BYTES_IN_PROCESS
    tls = None
    if cert := settings.tls_cert:
        tls = Tls(ca=cert, server_name=host_name_in(cert, settings.tls_key))
        if daemon_tls_cert or daemon_tls_key:
            tls = replace(tls, cert=daemon_tls_cert, key=daemon_tls_key)
        elif settings.tls_client_ca:
            tls = replace(tls, cert=cert, key=settings.tls_key)
    pairs = (address.rpartition(":") for address in addresses)
    upstream = Upstream(
        ",".join(f"{LOOPBACK_FOR.get(host, host)}:{number}" for host, _, number in pairs),
        names_daemons=True,
        encoder=True,  # the model is the one that the operator's own index names
        tls=tls,
        token=first_token(settings.token_file, security.TOKEN_VARIABLE),
        write_token=first_token(settings.write_token_file, security.WRITE_TOKEN_VARIABLE),
        folder=place if index.is_local and is_small else None,
    )
    # The health and metrics ports come after those of the daemons and the writer.
    own = replace(settings, port=0).for_shard(len(addresses))
    try:
        with serving(upstream, replace(own, port=port), allowed_hosts, needs_daemons=True) as url:
            yield url
    except ShardUnavailableError as error:
        if not settings.tls_client_ca:
            raise
        raise click.ClickException(
            "the daemons refused the gateway. Give it a certificate that --tls-client-ca has "
            f"signed, with --daemon-tls-cert and --daemon-tls-key ({error})"
        ) from error
