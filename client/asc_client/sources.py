"""The documents of an `add`, taken from the caller a batch at a time."""

import os
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import Any, TypeVar

from asc_client.transport import Call
from asc_contract.answer import Document, Hit
from asc_contract.errors import InputError

Item = TypeVar("Item")

DOCUMENTS_AT_ONCE = 256
CHARACTERS_AT_ONCE = 1 << 20  # a batch of long documents ends sooner
# By these the core knows a matrix, a series, a frame, an Arrow table and a Hugging Face dataset.
TABLE_ATTRIBUTES = ("tocsr", "to_frame", "itertuples", "__arrow_c_stream__", "features")


class Source:
    """Plain documents need only the SDK. Files, tables and reading options need the core."""

    def __init__(self, documents: Any, reading: dict[str, Any], is_async: bool) -> None:
        is_single = isinstance(documents, Mapping | Document | Hit | bytes)
        if is_single or (
            not isinstance(documents, Iterable | AsyncIterable | os.PathLike)
            and not _is_table(documents)
        ):
            raise InputError(f"add takes a list of documents, not one {type(documents).__name__}")
        self._is_stream = not isinstance(documents, Iterable) and hasattr(documents, "__aiter__")
        if self._is_stream and (reading or not is_async):
            raise InputError("an async iterable is for AsyncClient, and takes no reading options")
        self.documents, self.reading = documents, reading
        self._is_in_memory = isinstance(documents, list | tuple)
        first = next(iter(documents), None) if self._is_in_memory else documents
        self._is_files = isinstance(first, str | os.PathLike)

    async def is_plain(self, call: Call) -> bool:
        """Call it once. It judges by the first document."""
        if self._is_stream:
            return True
        if (
            self.reading
            or isinstance(self.documents, str | os.PathLike)
            or _is_table(self.documents)
        ):
            return False
        rest = iter(self.documents)
        first = await self._take(call, rest, 1)
        self.documents = chain(first, rest)
        return all(isinstance(each, Mapping | Document | Hit) for each in first)

    async def batches(self, call: Call) -> AsyncIterator[list[Any]]:
        if self._is_stream:
            batch, size = [], 0
            async for document in self.documents:
                batch.append(document)
                size += _characters_in(document)
                if len(batch) == DOCUMENTS_AT_ONCE or size >= CHARACTERS_AT_ONCE:
                    yield batch
                    batch, size = [], 0
            yield batch
        else:
            while batch := await self._take(call, self.documents, DOCUMENTS_AT_ONCE):
                yield batch

    def checked(self, records: Iterable[Item]) -> Iterator[Item]:
        """An empty file is most likely a failed export, and `delete_where` would go ahead."""
        is_empty = True
        for record in records:
            is_empty = False
            yield record
        if is_empty and self._is_files:
            raise InputError("there is nothing to add, so nothing was changed")

    def replace(self, documents: Iterator[Any]) -> None:
        """Goes on with what the core has read from the source."""
        self.documents, self._is_in_memory = documents, False

    async def _take(self, call: Call, documents: Iterator[Any], most: int) -> list[Any]:
        """A generator may block, so `AsyncClient` runs it in a thread."""
        some = islice(documents, most)
        return list(some) if self._is_in_memory else await call.offload(_batch_of, some)


def _batch_of(documents: Iterator[Any]) -> list[Any]:
    batch, size = [], 0
    for document in documents:
        batch.append(document)
        if (size := size + _characters_in(document)) >= CHARACTERS_AT_ONCE:
            break
    return batch


def _characters_in(document: Any) -> int:
    """Roughly. The core gives each document that it has read after its origin."""
    if isinstance(document, Mapping):
        return sum(len(value) for value in document.values() if isinstance(value, str))
    text = getattr(
        document[-1] if isinstance(document, tuple) and document else document, "text", ""
    )
    return len(text) if isinstance(text, str) else 0


def _is_table(documents: Any) -> bool:
    return any(hasattr(documents, name) for name in TABLE_ATTRIBUTES)
