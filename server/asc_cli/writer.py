import os
from queue import SimpleQueue
from typing import Any

import click

from asc_cli.server_options import PORT, server_options
from asc_cli.shared import given, grace_option


@click.command()
@click.argument("place", metavar="DIR|URL")
@click.option("--port", type=PORT, default=50050, show_default=True, help="0 picks a free port.")
@click.option("--health-port", type=PORT, help="Also serve gRPC health here, without TLS.")
@click.option("--metrics-port", type=PORT, help="Serve Prometheus metrics here, over HTTP.")
@grace_option
@server_options
def writer(place: str, **options: Any) -> None:
    """Take an index's writes over gRPC, until Ctrl-C or SIGTERM.

    Once it is ready, it prints its address, which clients list beside the daemons'. On one machine,
    `asc serve --writable` starts both.
    """
    os.environ.setdefault("GRPC_VERBOSITY", "ERROR")  # as in `asc serve`
    from asc_server.logs import start_logging
    from asc_server.running import wait_for_stop
    from asc_server.settings import Settings
    from asc_server.writer import writer as serving_writes

    settings = Settings(writable=True, **given(options))
    start_logging(settings.log_level)
    with serving_writes(place, settings) as address:
        wait_for_stop(SimpleQueue(), lambda: click.echo(address))
