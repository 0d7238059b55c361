"""An index that a client can write to, embedded or through a real writer and daemons."""

from contextlib import ExitStack, contextmanager

from asc_client import Client
from asc_core import build
from asc_core.storage.check import check_shard
from asc_core.storage.locate import place_at
from asc_server.settings import Settings
from asc_server.writer import writer
from support.daemons import served
from support.scan import hits

WAYS = ("embedded", "remote")


def rows(*ids, **metadata):
    return [{"id": id_, "text": f"word {id_}", **metadata} for id_ in ids]


def ids_in(client):
    return [document.id for document in client.scan()]


@contextmanager
def served_writable(place, **settings):
    """Yields the addresses, with the writer's last."""
    with served(place) as addresses, writer(place, Settings(writable=True, **settings)) as address:
        yield [*addresses, address]


@contextmanager
def writing_client(way, place, kind=Client):
    """An AsyncClient is left for the caller to open and close."""
    with ExitStack() as stack:
        if way == "embedded":
            client = kind.open(place)
        else:
            client = kind.connect(stack.enter_context(served_writable(place)))
        yield stack.enter_context(client) if kind is Client else client


def assert_equals_a_build(client, place, documents, queries, scratch, **options):
    """The index is sound, and has the documents and answers of a fresh build."""
    place = place_at(place)
    for shard in range(len((manifest := place.current()).shards)):
        check_shard(place, manifest, shard)
    build(documents, scratch, overwrite=True, grace=0, **options)
    with Client.open(scratch) as fresh:
        assert list(client.scan(vectors=True)) == list(fresh.scan(vectors=True))
        ours, theirs = (each.search_batch(queries, 1000) for each in (client, fresh))
    assert any(ours) and list(map(hits, ours)) == list(map(hits, theirs))
