"""A LangChain retriever."""

from typing import Any

from langchain_core.callbacks import CallbackManagerForRetrieverRun
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables.config import run_in_executor
from pydantic import ConfigDict, Field

from asc_client import Client, Hit
from asc_client.integrations.retrieval import combined, metadata_of


class AscRetriever(BaseRetriever):
    """`search_kwargs`, and the keywords of a call, are options of `Client.search`.

    A call's option replaces the retriever's, except for `filter`: both filters must hold.

    A document's metadata gains its "score", its "title" if it has one, and under `highlight` its
    "snippet" and "snippet_matches", unless it has fields of those names.
    """

    # LangChain ignores unknown keywords, so `AscRetriever(filter=...)` would filter nothing.
    model_config = ConfigDict(extra="forbid")

    client: Client
    k: int = 4
    search_kwargs: dict[str, Any] = Field(default_factory=dict)

    def _get_relevant_documents(
        self, query: str, *, run_manager: CallbackManagerForRetrieverRun, **options: Any
    ) -> list[Document]:
        options.pop("verbose", None)  # LangChain's own option, which it also passes on to us
        result = self.client.search(query, **combined({"k": self.k, **self.search_kwargs}, options))
        return list(map(_document, result))

    async def _aget_relevant_documents(
        self, query: str, *, run_manager: Any, **options: Any
    ) -> list[Document]:
        """Overridden because the inherited method accepts no search options."""
        return await run_in_executor(
            None, self._get_relevant_documents, query, run_manager=run_manager.get_sync(), **options
        )


def _document(hit: Hit) -> Document:
    return Document(hit.text or "", id=hit.id, metadata={"score": hit.score} | metadata_of(hit))
