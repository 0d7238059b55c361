import signal

import click

from asc_cli.shared import needing
from asc_cli.target import Target, target_options


@click.command()
@click.argument("target")
@target_options
def mcp(target: Target) -> None:
    """Let a model search TARGET, as an MCP server on standard input and output.

    TARGET is an index's folder or URL, or daemons as host:port,host:port. The tools are search, get
    and schema, and none of them can change the index.
    """
    with needing("'mcp>=2'"):
        from asc_cli.mcp_server import serve_stdio

    with target.open() as client:
        # The SDK reads its input on a thread that an exception cannot interrupt, so the usual
        # handlers would wait for the next line. A reader has nothing to clean up.
        for each in (signal.SIGINT, signal.SIGTERM):
            signal.signal(each, signal.SIG_DFL)
        serve_stdio(client)
