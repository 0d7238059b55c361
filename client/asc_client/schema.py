"""Gathers an index's schema from its pages."""

from asc_client.transport import Snapshot
from asc_contract.schema import IndexSchema


async def read_schema(snapshot: Snapshot) -> IndexSchema:
    page = await snapshot.schema_page(b"")
    types_by_path = page.metadata_fields
    while page.next_cursor:
        page = await snapshot.schema_page(page.next_cursor)
        types_by_path |= page.metadata_fields
    return IndexSchema(
        snapshot.topology.generation,
        snapshot.topology.search_fields,
        {path: types_by_path[path] for path in sorted(types_by_path)},
        page.unindexed_fields,
        page.build_options,
        page.has_synonyms,
    )
