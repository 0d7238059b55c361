import os
import sys
from contextlib import nullcontext
from queue import SimpleQueue
from typing import Any

import click

from asc_cli.gateway import beside_daemons, http_options, take_http_options
from asc_cli.server_options import PORT, server_options


@click.command()
@click.argument("place", metavar="DIR|URL")
@click.option("--shard", type=int, help="Serve only this shard, counting from 0.")
@click.option(
    "--port",
    type=PORT,
    default=50051,
    show_default=True,
    help="The first daemon's port; the others count up from it. 0 picks free ports.",
)
@click.option("--health-port", type=PORT, help="Also serve gRPC health here, without TLS.")
@click.option("--metrics-port", type=PORT, help="Serve Prometheus metrics here, over HTTP.")
@click.option(
    "--queue",
    type=click.IntRange(1, 4096),
    default=64,
    show_default=True,
    help="The most calls that may wait or run at once. Further calls are refused.",
)
@click.option(
    "--prepare",
    metavar="NAMES",
    default="",
    help="Algorithms whose data to compute at start-up, not on first use: anytime,bmw,vbmw,saat.",
)
@click.option(
    "--poll",
    type=click.FloatRange(0, 86_400),
    default=1.0,
    show_default=True,
    help="Seconds between checks for a new generation.",
)
@click.option(
    "--grace",
    type=click.FloatRange(0, 1e9),
    default=300.0,
    show_default=True,
    help="Seconds to keep the previous generation in memory, even if no client uses it.",
)
@click.option(
    "--writable", is_flag=True, help="Also start a writer, on the port after the daemons'."
)
@click.option("--http", type=PORT, help="Also start a gateway on this port, and print its URL.")
@server_options
@http_options
def serve(place: str, shard: int | None, prepare: str, http: int | None, **given: Any) -> None:
    """Serve an index over gRPC, one daemon process a shard, until Ctrl-C or SIGTERM.

    Once all daemons are ready, it prints their addresses for `asc search` and Client.connect.
    New generations are served as they come. Logs go to standard error, as JSON.
    """
    for_http = take_http_options(http, shard, given)
    # Without this, gRPC writes a non-JSON log line for each failed handshake.
    os.environ.setdefault("GRPC_VERBOSITY", "ERROR")
    from asc_server.daemon import daemon
    from asc_server.logs import start_logging
    from asc_server.running import wait_for_stop
    from asc_server.settings import ServeError, Settings
    from asc_server.supervisor import daemons

    if shard is not None and given["writable"]:
        raise click.UsageError("an index has one writer, so beside --shard run `asc writer`")
    settings = Settings(prepare=tuple(prepare.replace(",", " ").split()), **given)
    start_logging(settings.log_level)
    stop: SimpleQueue[object] = SimpleQueue()

    def announce_and_wait(what: str, addresses: list[str]) -> None:
        def announce() -> None:
            if sys.stderr.isatty():
                click.echo(f"Serving {what} of {place}. Ctrl-C stops.", err=True)
            click.echo(",".join(addresses))
            if url:
                click.echo(url)

        with (
            beside_daemons(place, addresses, settings, **for_http)
            if for_http
            else nullcontext() as url
        ):
            if isinstance(reason := wait_for_stop(stop, announce), ServeError):
                raise reason

    if shard is None:
        with daemons(place, settings, stop.put) as addresses:
            announce_and_wait("every shard", addresses)
    else:
        with daemon(place, shard, settings) as address:
            announce_and_wait(f"shard {shard}", [address])
