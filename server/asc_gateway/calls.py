"""What each route asks of the SDK. A call gets the request's keys, which are the SDK's keywords."""

from collections.abc import AsyncGenerator
from contextlib import closing
from itertools import repeat
from typing import Any

import msgspec
from msgspec.structs import replace

from asc_client import AsyncClient, InvalidQueryError, Query, Result
from asc_contract.limits import MAX_BATCH_HITS, MAX_BATCH_QUERIES, MAX_GET_IDS, MAX_K
from asc_contract.options import DEFAULT_K
from asc_gateway import replies
from asc_gateway.bodies import QueryObject
from asc_gateway.failures import Code, HttpError
from asc_gateway.pacing import without_blocking

Keywords = dict[str, Any]

SCAN_CHUNK_BYTES = 128 << 10
HITS_ON_THE_LOOP = 1000  # about a millisecond's work
UNSETS = repeat(msgspec.UNSET)

encode = msgspec.json.Encoder().encode


async def search(client: AsyncClient, query: str | QueryObject, **options: Any) -> bytes:
    _check_hits(1, options)
    result = await client.search(_as_query(query), **options)
    return await without_blocking(len(result) > HITS_ON_THE_LOOP, _encode_result, result)


async def batch(client: AsyncClient, queries: list[str | QueryObject], **options: Any) -> bytes:
    _check_count("queries", len(queries), MAX_BATCH_QUERIES)
    _check_hits(len(queries), options)
    checked: list[str | Query] = []
    try:
        for query in queries:
            checked.append(_as_query(query))
    except InvalidQueryError as error:
        raise InvalidQueryError(error.cause, len(checked)) from None
    results = await client.search_batch(checked, **options)
    is_large = sum(map(len, results)) > HITS_ON_THE_LOOP
    return await without_blocking(is_large, _encode_results, results)


async def get(client: AsyncClient, ids: list[str | int], **options: Any) -> bytes:
    _check_count("ids", len(ids), MAX_GET_IDS)
    return encode(replies.Documents(await client.get(ids, **options)))


async def scan(client: AsyncClient, **options: Any) -> AsyncGenerator[bytes, None]:
    """Lines of JSON, in chunks. It reads on only as the caller does."""
    chunk, count = bytearray(), 0
    with closing(client.scan(**options)) as documents:
        async for document in documents:
            chunk += encode(document) + b"\n"
            count += 1
            if len(chunk) >= SCAN_CHUNK_BYTES:
                yield bytes(chunk)
                chunk.clear()
        summary = replies.ScanSummary(count, documents.generation, documents.missing_shards)
    yield bytes(chunk) + encode(replies.ScanEnd(summary)) + b"\n"


async def schema(client: AsyncClient, **options: Any) -> bytes:
    return encode(await client.schema(**options))


async def topology(client: AsyncClient) -> bytes:
    # An index in this process looks for new commits only when it is called.
    await client.get(())
    return encode(client.topology)


async def add(client: AsyncClient, documents: Any, **options: Any) -> bytes:
    """`documents` is a list of dicts, or an asynchronous iterator of them."""
    return encode(await client.add(documents, **options))


async def delete(client: AsyncClient, **options: Any) -> bytes:
    return encode(await client.delete(**options))


async def update(client: AsyncClient, id: str | int, **options: Any) -> bytes:
    return encode(await client.update(id, **options))


def _as_query(given: str | QueryObject) -> str | Query:
    return given if isinstance(given, str) else given.as_query()


def _encode_result(result: Result) -> bytes:
    """It gives what `to_dict` does, but spares plain hits a dict each."""
    if result.snippets or result.explanation:
        return encode(result.to_dict())
    stored = result.stored
    titles, texts = stored.get("title", UNSETS), stored.get("text", UNSETS)
    metadata: Any = map(msgspec.Raw, stored["metadata"]) if "metadata" in stored else UNSETS
    answer = replace(result, ids=[], scores=[], stored={}).to_dict()
    answer["hits"] = list(map(replies.Hit, result.ids, result.scores, titles, texts, metadata))
    return encode(answer)


def _encode_results(results: list[Result]) -> bytes:
    return encode({"results": [msgspec.Raw(_encode_result(each)) for each in results]})


def _check_hits(queries: int, options: Keywords) -> None:
    """An answer is held in memory, so even on a folder the gateway keeps a daemon's limits."""
    depth = options.get("k", DEFAULT_K) + max(0, options.get("offset", 0))
    has_text = options.get("fields") or options.get("highlight")
    most = MAX_K if has_text else MAX_BATCH_HITS
    if depth > MAX_K:
        message = f"k plus the offset can be {MAX_K:,} at most; to read every document, scan"
    elif depth * queries > most:
        message = f"this batch could have {depth * queries:,} hits; the limit is {most:,}"
    else:
        return
    raise HttpError(Code.INVALID_QUERY, message, "$.k")


def _check_count(key: str, count: int, most: int) -> None:
    if count > most:
        message = f"there are {count:,} {key}; the limit is {most:,}"
        raise HttpError(Code.INVALID_QUERY, message, f"$.{key}")
