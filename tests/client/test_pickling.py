import asyncio
import copy
import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor
from operator import methodcaller

import pytest

import asc_client
from asc_client import (
    AscError,
    AsyncClient,
    AuthenticationError,
    Client,
    DeadlineExceededError,
    EncoderError,
    IndexOpenError,
    InvalidQueryError,
    Tls,
    embedded,
)
from asc_core import Writer, build
from support.certificates import issue
from support.fleet import addresses

ROWS = [{"id": i, "title": "T", "text": "word " * (i + 1), "year": i} for i in range(8)]
TOKEN = "a-token-to-keep-secret"


@pytest.fixture(params=[Client, AsyncClient])
def kind(request):
    return request.param


@pytest.fixture
def run():
    """Lets one test drive both kinds of client."""
    with asyncio.Runner() as runner:
        yield lambda outcome: runner.run(outcome) if asyncio.iscoroutine(outcome) else outcome


@pytest.fixture
def folder(tmp_path, monkeypatch):
    build(ROWS, tmp_path / "index", shards=2)
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path)
    return tmp_path / "index"


def pickled(value):
    return pickle.loads(pickle.dumps(value))


@pytest.mark.parametrize("duplicate", [pickled, copy.deepcopy])
@pytest.mark.parametrize("place", ["index", "file://index"])
def test_a_copy_opens_the_same_place_for_itself(kind, run, folder, monkeypatch, duplicate, place):
    client = kind.open(place)
    monkeypatch.chdir("elsewhere")
    expected = run(client.search("word"))
    other, later = duplicate(client), duplicate(client)
    assert repr(other) == f"<{kind.__name__} of {folder}>"
    assert run(other.search("word")) == expected
    run(other.close())
    assert run(client.search("word")) == expected
    with pytest.raises(AscError, match="closed"):
        run(duplicate(other).search("word"))
    with Writer(folder) as writer:
        writer.delete(7)
    assert len(run(later.search("word"))) == 7


def test_unpickling_opens_nothing(kind, run, folder):
    content = pickle.dumps(kind.open(folder))
    folder.rename("moved")
    client = pickle.loads(content)
    with pytest.raises(IndexOpenError, match="does not exist"):
        run(client.search("word"))


def test_options_are_kept(kind, run, folder, fleet):
    with pytest.raises(DeadlineExceededError, match="1e-09 s"):
        run(pickled(kind.open(folder, timeout=1e-9)).search("word"))
    client = pickled(kind.connect(iter([fleet.start(folder).address]), allow_partial=True))
    assert run(client.search("word")).missing_shards == (1,)
    run(client.close())


def test_the_encoder_is_named_and_not_included(folder, monkeypatch):
    build([{"id": "a", "vector": {"x": 1}}], "vectors")
    (model := folder.parent / "model").mkdir()
    client = Client.open("vectors", encoder="model")

    def load_encoder(name):
        if name != str(model):
            raise EncoderError(name)
        return lambda texts: [{"x": 1}] * len(texts)

    monkeypatch.setattr(embedded, "load_encoder", load_encoder)
    monkeypatch.chdir("elsewhere")
    assert client.search("text").ids == pickled(client).search("text").ids == ["a"]


def test_secrets_stay_out_unless_asked_for(kind, run, folder, fleet, monkeypatch):
    files = issue(folder.parent / "tls", "127.0.0.1")
    monkeypatch.setenv("ASC_TOKEN", TOKEN)
    secure = {"tls_cert": files.cert, "tls_key": files.key, "tls_client_ca": files.ca}
    nodes = addresses(*(fleet.start(folder, shard, **secure) for shard in (0, 1)))
    options = {"tls": Tls(ca="tls/ca", cert="tls/cert", key="tls/key"), "token": TOKEN}
    client, open_handed = (kind.connect(nodes, pickle_token=p, **options) for p in (False, True))
    monkeypatch.chdir("elsewhere")
    expected = run(client.search("word"))
    assert TOKEN.encode() not in pickle.dumps(client) + repr(open_handed).encode()
    assert b"BEGIN" not in pickle.dumps(open_handed)
    for bare in (pickled(client), pickled(pickled(client))):  # ASC_TOKEN does not stand in
        with pytest.raises(AuthenticationError, match="pickle_token=True"):
            run(bare.search("word"))
    for each in (pickled(open_handed), copy.deepcopy(client), open_handed, client):
        assert run(each.search("word")) == expected
        run(each.close())


@pytest.mark.parametrize("shards", [1, 2])
def test_clients_results_and_errors_cross_processes(folder, fleet, shards):
    build(ROWS, "other", shards=shards)
    nodes = [fleet.start("other", shard) for shard in range(shards)]
    calls = [
        methodcaller("search", "word", fields=["title", "metadata"], explain=True),
        methodcaller("search_batch", ["word", "none"], fields=["text"]),
        methodcaller("get", [1, 99]),
    ]
    with (
        Client.connect(addresses(*nodes)) as remote,
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as worker,
    ):
        for client in (Client.open("other"), remote):
            for call in calls:
                assert worker.submit(call, client).result() == call(client)
            assert pickled(client.topology) == pickled(client).topology
            error = worker.submit(client.search_batch, ["word", {"word": -1}]).exception()
            assert type(error) is InvalidQueryError and error.query_index == 1
            assert str(error) == f"queries[1]: {error.cause}"


@pytest.mark.parametrize("name", [name for name in asc_client.__all__ if name.endswith("Error")])
def test_every_error_pickles(name):
    error = getattr(asc_client, name)("the cause")
    other = pickled(error)
    assert (type(other), str(other), vars(other)) == (type(error), "the cause", vars(error))
