"""A LlamaIndex retriever."""

import asyncio
from collections.abc import Mapping
from typing import Any

from llama_index.core.callbacks import CallbackManager
from llama_index.core.constants import DEFAULT_SIMILARITY_TOP_K
from llama_index.core.retrievers import BaseRetriever
from llama_index.core.schema import NodeWithScore, QueryBundle, TextNode
from llama_index.core.vector_stores.types import MetadataFilters

from asc_client import Client, Hit
from asc_client.integrations.conditions import CurrentTypes
from asc_client.integrations.llamaindex_filters import translated
from asc_client.integrations.retrieval import combined, metadata_of

# A snippet repeats part of the text, so a model has no use for it.
_HIDDEN_FROM_MODELS = ("snippet", "snippet_matches")


class AscRetriever(BaseRetriever):
    """`search_kwargs` are options of `Client.search`. A `filter` there holds beside `filters`.

    A node's metadata gains its "title" if it has one, and under `highlight` its "snippet" and
    "snippet_matches", unless it has fields of those names.
    """

    def __init__(
        self,
        client: Client,
        similarity_top_k: int = DEFAULT_SIMILARITY_TOP_K,
        filters: MetadataFilters | None = None,
        *,
        search_kwargs: Mapping[str, Any] | None = None,
        callback_manager: CallbackManager | None = None,
    ) -> None:
        if not isinstance(client, Client):
            raise TypeError("client must be a Client, which serves asynchronous calls too")
        if not isinstance(filters, MetadataFilters | None):
            raise TypeError(
                "filters must be MetadataFilters; ASC's own syntax goes in "
                "search_kwargs={'filter': ...}"
            )
        super().__init__(callback_manager=callback_manager)
        self.client, self.similarity_top_k, self.filters = client, similarity_top_k, filters
        self.search_kwargs = dict(search_kwargs or {})
        self._types = CurrentTypes()

    def _retrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        call = {}
        if self.filters is not None:
            call["filter"] = translated(self.filters, self._types.of(self.client))
        options = combined(self.search_kwargs, call)
        result = self.client.search(query_bundle.query_str, self.similarity_top_k, **options)
        return list(map(_node, result))

    async def _aretrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        """Overridden because the inherited method would block the event loop."""
        return await asyncio.to_thread(self._retrieve, query_bundle)


def _node(hit: Hit) -> NodeWithScore:
    hidden = [key for key in _HIDDEN_FROM_MODELS if hit.snippet and key not in (hit.metadata or ())]
    node = TextNode(
        id_=hit.id,
        text=hit.text or "",
        metadata=metadata_of(hit),
        excluded_llm_metadata_keys=hidden,
        excluded_embed_metadata_keys=hidden,
    )
    return NodeWithScore(node=node, score=hit.score)
