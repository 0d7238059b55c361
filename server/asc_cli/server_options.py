"""The options that every server has. Each is named as its field of `Settings`."""

import click

from asc_cli.shared import together

PORT = click.IntRange(0, 65535)
LOG_LEVELS = ("debug", "info", "warning", "error")

server_options = together(
    click.option("--host", default="127.0.0.1", show_default=True),
    click.option("--tls-cert", metavar="FILE", help="The server's certificate chain, in PEM."),
    click.option("--tls-key", metavar="FILE", help="The certificate's private key, in PEM."),
    click.option(
        "--tls-client-ca", metavar="FILE", help="Admit only clients that this CA has signed."
    ),
    click.option(
        "--token-file",
        metavar="FILE",
        help="Admit only these bearer tokens.  [default: $ASC_TOKEN]",
    ),
    click.option(
        "--write-token-file",
        metavar="FILE",
        help="Let only these bearer tokens write.  [default: $ASC_WRITE_TOKEN]",
    ),
    click.option(
        "--write-cert-name",
        "write_cert_names",
        metavar="NAME",
        multiple=True,
        help="Let only clients with this name in their certificate write. Repeatable.",
    ),
    click.option(
        "--insecure", is_flag=True, help="Listen beyond loopback without TLS and authentication."
    ),
    click.option("--log-level", type=click.Choice(LOG_LEVELS, False), default="info"),
)
