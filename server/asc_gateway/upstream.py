"""Where a gateway finds its index: in a folder or a store, or behind daemons."""

from dataclasses import dataclass, field

from asc_client import AsyncClient, Tls
from asc_client.client import DEFAULT_TIMEOUT
from asc_client.query_encoder import EncoderChoice
from asc_gateway.inline import BesideDaemonsClient, InlineClient


@dataclass(frozen=True)
class Upstream:
    target: str
    names_daemons: bool
    timeout: float = DEFAULT_TIMEOUT
    allow_partial: bool = False
    encoder: EncoderChoice = False
    tls: Tls | None = None
    token: str | None = field(default=None, repr=False)
    write_token: str | None = field(default=None, repr=False)
    folder: str | None = None  # the daemons' own, to be searched in this process instead

    @property
    def searches_daemons(self) -> bool:
        return self.names_daemons and not self.folder

    @property
    def holds_credentials(self) -> bool:
        """Any of them might let the gateway write, as only the writer knows what it admits."""
        return bool(self.token or self.write_token or (self.tls and self.tls.cert))

    def new_client(self) -> AsyncClient:
        if not self.names_daemons:
            return InlineClient.open(
                self.target, timeout=self.timeout, encoder=self.encoder or True
            )
        connected = AsyncClient.connect(
            self.target,
            timeout=self.timeout,
            allow_partial=self.allow_partial,
            tls=self.tls,
            token=self.token,
            write_token=self.write_token,
            encoder=self.encoder,
        )
        if not self.folder:
            return connected
        client = BesideDaemonsClient.open(self.folder, timeout=self.timeout, encoder=self.encoder)
        client.connected = connected
        return client
