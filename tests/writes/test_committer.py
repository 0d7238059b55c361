"""Group commits, receipts, background merges and sweeps."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from asc_client import Client, InputError, StorageError
from asc_contract.commit import Commit
from asc_contract.errors import CorruptIndexError, LockedError, OvertakenError
from asc_contract.filter import Filter
from asc_contract.writes import Write, checked_update
from asc_core import Committer, Writer, build
from asc_core.indexing import batches
from asc_core.storage import frequencies, receipts, scratch, sweeper
from asc_core.storage.locate import place_at
from asc_core.storage.store import Store
from asc_core.storage.transfer import push
from asc_core.updating import background, change, committer, merging
from support.corpora import Corpus
from support.daemons import PATIENCE, eventually
from support.killing import killed_at_each_step
from support.writable import assert_equals_a_build, ids_in, rows


@pytest.fixture
def folder(tmp_path):
    build(rows("a", "b", year=2020), tmp_path / "idx", shards=2)
    return tmp_path / "idx"


@pytest.fixture(params=["folder", "s3"])
def place(request, folder, monkeypatch):
    if request.param == "folder":
        return str(folder)
    for name, value in request.getfixturevalue("s3").items():
        monkeypatch.setenv(name, value)
    push(folder, url := f"s3://indexes/committer/{folder.parent.name}")
    return url


def submit(to, documents=(), **write):
    each = to.begin(Write(**write))
    each.add_objects(("a record", document) for document in documents)
    each.finish()
    return to.submit(each)


def together(to, *writes):
    """Submits the writes so that one commit takes them all, and returns their futures."""
    with to._news:
        return [submit(to, **each) for each in writes]


def test_a_group_is_applied_in_order_and_each_write_fails_alone(place):
    with closing(Committer(place, stays=True)) as to:
        futures = together(
            to,
            {"documents": rows("c", "d", tag="new"), "key": "1"},
            {"update": checked_update("c", {"tag": "newer"})},
            {"documents": rows("x"), "delete_where": Filter({"typo": 1})},
            {"delete_where": Filter({"tag": "new"})},
            {"documents": rows("c", "d", tag="new"), "key": "1"},
            {"update": checked_update("d", {})},
        )
        failures = [type(each.exception()).__name__ for each in futures if each.exception()]
        commits = [each.result() for each in futures if not each.exception()]
    assert failures == ["InvalidQueryError", "DocumentNotFoundError"]
    assert [(c.generation, c.added, c.updated, c.deleted) for c in commits] == [
        (2, 2, 0, 0),
        (2, 0, 1, 0),
        (2, 0, 0, 1),
        (2, 2, 0, 0),
    ]
    with Client.open(place) as client:
        assert ids_in(client) == ["a", "b", "c"]


def test_a_record_that_fails_only_in_its_part_fails_alone(folder, monkeypatch):
    def content_of(record, field, real=batches.content_of):
        if record.id == "bad":
            raise ValueError("it cannot be indexed")
        return real(record, field)

    monkeypatch.setattr(batches, "content_of", content_of)
    with closing(Committer(folder, stays=True)) as to:
        writes = [{"documents": rows(id_), "key": id_} for id_ in ("c", "bad", "d")]
        good, bad, last = together(to, *writes)
        assert isinstance(bad.exception(), InputError)
        assert (good.result().added, last.result().documents) == (1, 4)


def test_writes_that_cancel_out_are_not_applied_again(folder):
    with closing(Committer(folder)) as to:
        add = {"documents": rows("c"), "key": "add"}
        first, _ = together(to, add, {"delete_ids": ["c"]})
        assert first.result() == submit(to, **add).result()
    assert ids_in(Client.open(folder)) == ["a", "b"]


def test_receipts_are_kept_for_the_latest_writes_and_no_more(folder, monkeypatch):
    for name, value in {"MOST_IN_MANIFEST": 2, "MOST_IN_FILE": 12, "KEYS_KEPT": 30}.items():
        monkeypatch.setattr(receipts, name, value)
    writes = [{"documents": rows(f"n{number}"), "key": str(number)} for number in range(90)]
    with closing(Committer(folder)) as to:
        for start in range(0, 90, 2):
            together(to, *writes[start : start + 2])[-1].result()
    with closing(Committer(folder)) as to:
        again = [each.result() for each in together(to, *writes[::-1])]
    assert all(each.added for each in again[:30]) and all(each.replaced for each in again[45:])


def test_a_killed_commit_has_its_receipt_exactly_if_it_has_its_change(folder):
    code = "import asc_client; asc_client.Client.open(folder).delete('a', idempotency_key='k')"
    outcomes = set()
    for copy in killed_at_each_step(folder, code):
        with Client.open(copy) as client:
            outcomes.add(len(ids_in(client)))
            commit = client.delete("a", idempotency_key="k")
            assert (commit.generation, commit.deleted, ids_in(client)) == (2, 1, ["b"])
    assert outcomes == {1, 2}


@pytest.mark.parametrize("kind", ["text", "fractions"])
def test_any_history_with_merges_equals_a_build(kind, place, tmp_path, monkeypatch):
    """Merges are held up at random, so that their sources change or go in the meantime."""
    monkeypatch.setattr(background, "TINY_PART_BYTES", 3000)
    monkeypatch.setattr(background, "can_start_workers", bool)
    monkeypatch.setattr(change, "MOST_SHARED_BYTES", 2000)
    monkeypatch.setattr(frequencies, "LEAST_TERMS_FOR_CHANGES", 0)
    for module in (background, merging):
        monkeypatch.setattr(module, "SMALL_PART", 60)
    monkeypatch.setattr(merging, "GROWTH", 3)
    flowing, installed, install = threading.Event(), [], background.Merge.install
    monkeypatch.setattr(background.Lane, "_in_worker", _after(flowing, background.Lane._in_worker))
    monkeypatch.setattr(background.Merge, "install", lambda *a: installed.append(install(*a)))

    corpus, field = Corpus(1, 0, kind), "text" if kind == "text" else "vector"
    random = corpus.random

    def drawn(count):
        ids = random.permutation(400)[:count].tolist()
        return {str(i): {"id": str(i), field: corpus.draw(12), "group": i % 7} for i in ids}

    build((model := drawn(100)).values(), tmp_path / "first", shards=2)
    push(tmp_path / "first", place, overwrite=True)
    with Client.open(place) as client:
        for step in range(60):
            (flowing.set if random.random() < 0.4 else flowing.clear)()
            match random.integers(8):
                case 0:
                    client.delete(filter={"group": (group := int(random.integers(7)))})
                    model = {id_: each for id_, each in model.items() if each["group"] != group}
                case 1:
                    client.update(id_ := min(model), metadata={"step": step})
                    model[id_]["step"] = step
                case 2 if step % 3 == 0:
                    with Writer(place) as other:
                        other.compact()
                case _:
                    client.add((new := drawn(random.choice([1, 25, 40]))).values())
                    model |= new
            if step % 10 == 9:
                queries = [corpus.query(terms) for terms in (1, 4, 20)]
                assert_equals_a_build(client, place, model.values(), queries, tmp_path / "fresh")
        flowing.set()
    with Client.open(place) as client:
        assert_equals_a_build(client, place, model.values(), queries, tmp_path / "fresh")
    assert len(installed) > 5


def _after(event, function):
    return lambda *arguments: (event.wait(PATIENCE), function(*arguments))[1]


def test_commits_go_on_during_a_merge_in_a_worker(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(background, "TINY_PART_BYTES", 0)
    flowing = threading.Event()
    monkeypatch.setattr(background.Lane, "_in_worker", _after(flowing, background.Lane._in_worker))
    documents = rows("a", "b", year=2020) + rows(*map(str, range(12)))
    with closing(Committer(folder, stays=True)) as to:
        for document in documents[2:]:
            submit(to, [document]).result(PATIENCE)
        submit(to, delete_ids=[documents.pop(0)["id"]]).result(PATIENCE)
        assert len(to.latest.parts) >= 12
        flowing.set()
        eventually(lambda: len(to.latest.parts) <= 6)
    assert not any((folder / ".asc-scratch").iterdir())
    assert_equals_a_build(Client.open(folder), folder, documents, ["word 3"], tmp_path / "fresh")


def test_a_failed_merge_fails_no_write(folder, monkeypatch, caplog):
    monkeypatch.setattr(background, "TINY_PART_BYTES", 0)
    monkeypatch.setattr(background.Lane, "_in_worker", lambda *_: 1 / 0)
    monkeypatch.setattr(background, "MOST_PARTS", 5)
    with Client.open(folder) as client:
        for number in range(30):
            client.add(rows(str(number)))
        assert client.topology.documents == 32
    assert "A merge in shard" in caplog.text
    assert max(len(shard.parts) for shard in place_at(folder).current().shards) <= 6


def test_files_go_when_their_grace_period_ends_and_no_sooner(place, monkeypatch):
    clock, where = [0.0], place_at(place)
    monkeypatch.setattr(sweeper, "monotonic", lambda: clock[0])
    with Client.open(place) as client:
        for number in range(24):
            clock[0] += 100
            # The same files come back, after they have been replaced.
            client.delete("c") if number % 2 else client.add(rows("c"))
            kept = [where.current(), *map(where.manifest, where.retired())]
            assert len(kept) == min(number + 2, 4)
            needed = {file.name for manifest in kept for file in manifest.files}
            stored = {name for name in where.modified() if name.startswith(("shard", "index"))}
            assert stored == needed


def test_an_idle_service_sweeps(folder, monkeypatch):
    monkeypatch.setattr(committer, "IDLE_SECONDS", 0.01)
    with closing(Committer(folder, stays=True, grace=0.2)) as to:
        submit(to, delete_ids=["a"]).result()
        eventually(lambda: not place_at(folder).retired())


def test_a_commit_writes_few_frequencies(tmp_path):
    words = [f"w{number}" for number in range(30_000)]
    documents = [{"id": n, "text": " ".join(words[n::50])} for n in range(50)]
    build(documents, folder := tmp_path / "idx")
    random, bases = np.random.default_rng(0), set()
    with Client.open(folder) as client:
        for number in range(50, 70):
            documents.append({"id": number, "text": " ".join(random.choice(words, 200))})
            client.add(documents[-1:])
            bases.add(place_at(folder).current().shards[0].frequencies_file)
        assert 1 < len(bases) < 5
        assert_equals_a_build(
            client, folder, documents, [" ".join(words[::99])], tmp_path / "fresh"
        )


def test_embedded_clients_take_turns_at_a_folder(folder, monkeypatch):
    def write(name):
        with Client.open(folder) as client:
            return [client.add(rows(f"{name}{number}")).generation for number in range(8)]

    with ThreadPoolExecutor(3) as threads:
        assert len({each for some in threads.map(write, "xyz") for each in some}) == 24
    monkeypatch.setattr(committer, "PATIENCE_SECONDS", 0.05)
    with Client.open(folder) as client:
        with Writer(folder), pytest.raises(StorageError, match="another process is writing"):
            client.delete("a")
        assert client.delete("a").documents == 25
    with closing(Committer(folder, stays=True)), pytest.raises(LockedError):
        Committer(folder, stays=True)


@pytest.mark.parametrize("place", ["s3"], indirect=True)
def test_a_store_refuses_the_writer_that_was_overtaken(place):
    slow, quick = Writer(place), Writer(place)
    slow.add(rows("slow"))
    with quick:
        quick.add(rows("quick"))
    with pytest.raises(OvertakenError):
        slow.commit()
    with closing(Committer(place, stays=True)) as one, closing(Committer(place, stays=True)) as two:
        for number in range(3):
            futures = [submit(to, rows(f"{name}{number}")) for name, to in (("x", one), ("y", two))]
            assert [each.result().added for each in futures] == [1, 1]
    with Client.open(place) as client:
        assert ids_in(client) == "a b quick x0 x1 x2 y0 y1 y2".split()


def test_only_a_dead_process_loses_its_scratch_folder(place, tmp_path, monkeypatch):
    monkeypatch.setattr(scratch, "LEAST_ABANDONED_SECONDS", -1)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    living = scratch.Scratch(place_at(place))
    (dead := living.path.with_name(f"{scratch.PREFIX}dead")).mkdir()
    Committer(place).close()
    assert living.path.exists() and not dead.exists()


def test_a_receipt_with_an_impossible_count_is_damage(folder):
    kept = receipts.Receipts(place := place_at(folder), None)
    entry = kept.write(folder, {b"key": receipts.Receipt.of(b"", Commit(added=-1))})
    with pytest.raises(CorruptIndexError, match=r"manifest\.json"):
        receipts.Receipts(place, entry)


@pytest.mark.parametrize("place", ["s3"], indirect=True)
def test_a_commit_whose_reply_the_store_loses_is_not_made_again(place, monkeypatch):
    swap = Store.swap_manifest

    def lost_and_overtaken(*arguments):
        monkeypatch.setattr(Store, "swap_manifest", swap)
        swap(*arguments)
        with Writer(place) as other:
            other.add(rows("a"))
        raise OvertakenError

    monkeypatch.setattr(Store, "swap_manifest", lost_and_overtaken)
    with Client.open(place) as client:
        assert client.delete("a").generation == 2
        assert ids_in(client) == ["a", "b"]
