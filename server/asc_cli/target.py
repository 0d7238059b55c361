"""TARGET, an index folder or daemons, and the options that say how to reach it."""

import os
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from asc_cli.shared import FILE, together

if TYPE_CHECKING:
    from asc_client import Client

_add_connection_options = together(
    click.option("--timeout", default=30.0, show_default=True, help="Seconds allowed per call."),
    click.option("--tls", is_flag=True, help="Use TLS. Any --tls-* option implies it."),
    click.option("--tls-ca", type=FILE, help="The daemons' CA file.  [default: public roots]"),
    click.option("--tls-cert", type=FILE, help="This client's certificate, for mutual TLS."),
    click.option("--tls-key", type=FILE, help="The certificate's private key."),
    click.option("--tls-server-name", metavar="NAME", help="The name in daemons' certificates."),
    click.option("--token-file", type=FILE, help="A bearer token.  [default: $ASC_TOKEN]"),
)
add_encoder_options = together(
    click.option("--encoder", metavar="MODEL", help="Query model.  [default: an opened index's]"),
    click.option("--trust-encoder", is_flag=True, help="Load the model that the daemons name."),
)


@dataclass(frozen=True)
class Target:
    target: str
    timeout: float
    tls: bool
    tls_ca: Path | None
    tls_cert: Path | None
    tls_key: Path | None
    tls_server_name: str | None
    token_file: Path | None
    encoder: str | None = None
    trust_encoder: bool = False
    write_token_file: Path | None = None

    @property
    def names_daemons(self) -> bool:
        return names_daemons(self.target)

    def place(self) -> str:
        """The folder or URL, for a target that does not name daemons."""
        if self._uses_tls or self.token_file or self.write_token_file:
            raise click.UsageError("TLS and tokens are for daemons, and TARGET is an index")
        return self.target

    def open(self, allow_partial: bool = False, writes: bool = False) -> "Client":
        from asc_client import Client, Tls

        if not self.names_daemons:
            return Client.open(self.place(), timeout=self.timeout, encoder=self.encoder or True)
        from asc_server.security import TOKEN_VARIABLE, WRITE_TOKEN_VARIABLE

        tls = Tls(
            ca=self.tls_ca, cert=self.tls_cert, key=self.tls_key, server_name=self.tls_server_name
        )
        return Client.connect(
            self.target,
            timeout=self.timeout,
            allow_partial=allow_partial,
            tls=tls if self._uses_tls else None,
            token=first_token(self.token_file, TOKEN_VARIABLE),
            write_token=first_token(self.write_token_file, WRITE_TOKEN_VARIABLE)
            if writes
            else None,
            encoder=self.encoder or self.trust_encoder,
        )

    @property
    def _uses_tls(self) -> bool:
        settings = self.tls_ca, self.tls_cert, self.tls_key, self.tls_server_name
        return self.tls or any(each is not None for each in settings)


def names_daemons(target: str) -> bool:
    return ":" in target and "://" not in target and not Path(target).exists()


def first_token(file: str | Path | None, variable: str) -> str | None:
    """Takes the first token, so that the daemons' own file, which may list several, works."""
    from asc_server.security import listed_tokens

    text = (
        Path(file).read_text("utf-8-sig", "replace") if file else os.environ.get(variable) or None
    )
    return None if text is None else next(iter(listed_tokens(text)), "")


def connection_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the options to a command, which receives them and TARGET as one `Target`."""

    @wraps(command)
    def with_target(**arguments: Any) -> Any:
        names = [field.name for field in fields(Target) if field.name in arguments]
        target = Target(**{name: arguments.pop(name) for name in names})
        return command(target=target, **arguments)

    return _add_connection_options(with_target)


def target_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """As `connection_options`, for a command whose queries may need an encoder."""
    return connection_options(add_encoder_options(command))


def writing_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """As `connection_options`, for a command that writes."""
    help_ = "A bearer token for the writer.  [default: $ASC_WRITE_TOKEN]"
    return connection_options(click.option("--write-token-file", type=FILE, help=help_)(command))
