"""A Haystack retriever."""

import asyncio
import os
from collections.abc import Sequence
from threading import Lock
from typing import Any, Self

from haystack import Document, component, default_from_dict, default_to_dict
from haystack.document_stores.types import FilterPolicy, apply_filter_policy
from haystack.errors import FilterError
from haystack.utils import Secret
from msgspec.structs import asdict

from asc_client import Client, Hit, InvalidQueryError, Tls
from asc_client.integrations.conditions import CurrentTypes
from asc_client.integrations.haystack_filters import translated
from asc_client.integrations.retrieval import combined, metadata_of

# One lock for all retrievers, as a retriever that held its own could not be copied or pickled.
_opening = Lock()


@component
class AscRetriever:
    """Searches `index`, a folder or a store's URL, or else the daemons at `addresses`.

    It makes its own client, at `warm_up` or the first search, so that a pipeline can be saved.
    `token`, `tls` and `encoder` are those of `Client.connect`. `search_kwargs` are options of
    `Client.search`, and a `filter` there always holds, whatever `filter_policy` does to `filters`.

    A document's meta gains its "title" if it has one, and under `highlight` its "snippet" and
    "snippet_matches", unless it has fields of those names.
    """

    def __init__(
        self,
        index: str | os.PathLike[str] | None = None,
        *,
        addresses: str | Sequence[str] | None = None,
        token: Secret | None = None,
        tls: Tls | bool | None = None,
        encoder: str | bool | None = None,
        filters: dict[str, Any] | None = None,
        top_k: int = 10,
        filter_policy: FilterPolicy | str = FilterPolicy.REPLACE,
        search_kwargs: dict[str, Any] | None = None,
    ) -> None:
        if (index is None) == (addresses is None):
            raise ValueError("give either an index's folder or URL, or the addresses of daemons")
        if index is not None and (token is not None or tls):
            raise ValueError("token and tls are for daemons, so they go with addresses")
        if not isinstance(token, Secret | None):
            raise TypeError("token must be a Secret, such as Secret.from_env_var('ASC_TOKEN')")
        self.index = None if index is None else os.fspath(index)
        self.addresses = addresses if isinstance(addresses, str | None) else list(addresses)
        self.token, self.tls, self.encoder = token, tls, encoder
        self.filters, self.top_k, self.search_kwargs = filters, top_k, dict(search_kwargs or {})
        self.filter_policy = FilterPolicy.from_str(str(filter_policy))
        self._client: Client | None = None
        self._types = CurrentTypes()

    @component.output_types(documents=list[Document])
    def run(
        self, query: str, filters: dict[str, Any] | None = None, top_k: int | None = None
    ) -> dict[str, list[Document]]:
        """Raises FilterError for a filter that the index cannot answer as Haystack would."""
        client, call = self._opened(), {}
        try:
            if filters := apply_filter_policy(self.filter_policy, self.filters, filters):
                call["filter"] = translated(filters, self._types.of(client))
            if (k := self.top_k if top_k is None else top_k) == 0:
                return {"documents": []}
            result = client.search(query, k, **combined(self.search_kwargs, call))
        except InvalidQueryError as error:
            if str(error).startswith("filter: "):
                raise FilterError(str(error)) from error
            raise
        return {"documents": list(map(_document, result))}

    @component.output_types(documents=list[Document])
    async def run_async(
        self, query: str, filters: dict[str, Any] | None = None, top_k: int | None = None
    ) -> dict[str, list[Document]]:
        return await asyncio.to_thread(self.run, query, filters, top_k)

    def warm_up(self) -> None:
        self._opened()

    async def warm_up_async(self) -> None:
        if not self._client:  # a pipeline calls this before every run
            await asyncio.to_thread(self._opened)

    def close(self) -> None:
        """A later search opens the index again."""
        client, self._client = self._client, None
        if client:
            client.close()

    def to_dict(self) -> dict[str, Any]:
        """A token is saved as the name of its variable. Haystack refuses to save any other."""
        tls: Any = self.tls
        if isinstance(tls, Tls):
            tls = {name: os.fspath(each) for name, each in asdict(tls).items() if each is not None}
        return default_to_dict(
            self,
            index=self.index,
            addresses=self.addresses,
            token=self.token,
            tls=tls,
            encoder=self.encoder,
            filters=self.filters,
            top_k=self.top_k,
            filter_policy=self.filter_policy.value,
            search_kwargs=self.search_kwargs,
        )

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        parameters = dict(data.get("init_parameters", {}))
        if isinstance(parameters.get("tls"), dict):
            parameters["tls"] = Tls(**parameters["tls"])
        return default_from_dict(cls, data | {"init_parameters": parameters})

    def _opened(self) -> Client:
        if client := self._client:
            return client
        with _opening:
            self._client = client = self._client or self._new_client()
        return client

    def _new_client(self) -> Client:
        options: dict[str, Any] = {} if self.encoder is None else {"encoder": self.encoder}
        if self.index is not None:
            return Client.open(self.index, **options)
        token = self.token.resolve_value() if self.token else None
        return Client.connect(self.addresses or (), tls=self.tls, token=token, **options)


def _document(hit: Hit) -> Document:
    return Document(id=hit.id, content=hit.text, meta=metadata_of(hit), score=hit.score)
