"""A commit or a push lands on the index that it read, and a backup can be trusted."""

import errno
import fcntl
import os
import shutil
import stat
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import pytest

from asc_client import Client
from asc_core import StorageError, Writer, build
from asc_core.storage import place, publishing, transfer
from asc_core.storage.folder import Folder
from asc_core.storage.locate import place_at
from asc_core.storage.store import Store
from asc_core.updating.generation import NextGeneration
from support.ageing import age
from support.commands import invoke, run
from support.daemons import PATIENCE, eventually
from support.fleet import addresses


def rows(*ids):
    return [{"id": id_, "text": f"word {id_}"} for id_ in ids]


def add(folder, *ids, **options):
    with Writer(folder, **options) as writer:
        writer.add(rows(*ids))


def ids(where):
    run("check", where)
    with Client.open(where) as client:
        return sorted(client.search("word", 9999).ids)


@pytest.fixture
def folder(tmp_path):
    build(rows("a", "b"), tmp_path / "idx")
    return tmp_path / "idx"


@pytest.fixture
def url(s3, tmp_path, monkeypatch):
    for name, value in s3.items():
        monkeypatch.setenv(name, value)
    return f"s3://indexes/safety/{tmp_path.name}"


@pytest.fixture(params=["folder", "s3"])
def target(request, tmp_path):
    return request.getfixturevalue("url") if request.param == "s3" else str(tmp_path / "target")


def move_in(backup, folder):
    folder.rename(folder.with_name("old"))
    backup.rename(folder)


def copy_over(backup, folder):
    shutil.copytree(backup, folder, dirs_exist_ok=True)


@pytest.mark.parametrize("restore", [move_in, copy_over])
@pytest.mark.parametrize("moment", ["before adding", "before committing", "while committing"])
def test_a_writer_does_not_commit_to_a_restored_backup(restore, moment, folder, monkeypatch):
    writer, backup = Writer(folder), shutil.copytree(folder, folder.with_name("backup"))
    for id_ in "cd":
        writer.add(rows(id_))
        writer.commit()
    if moment == "while committing":
        write = NextGeneration.write
        monkeypatch.setattr(
            NextGeneration, "write", lambda *a: (write(*a), restore(backup, folder))[0]
        )
    with pytest.raises(StorageError, match="moved, replaced or changed"):
        if moment == "before adding":
            restore(backup, folder)
        writer.add(rows("e"))
        if moment == "before committing":
            restore(backup, folder)
        writer.commit()
    monkeypatch.undo()
    assert ids(folder) == ["a", "b"]
    add(folder, "f")
    assert ids(folder) == ["a", "b", "f"]


def test_a_displaced_writer_leaves_the_next_one_alone(folder):
    displaced = Writer(folder)
    move_in(shutil.copytree(folder, folder.with_name("backup")), folder)
    with Writer(folder) as writer:
        writer.add(rows("c"))
        writer.delete(filter={"id": "a"})
        with pytest.raises(StorageError, match="moved, replaced or changed"):
            displaced.commit()
        with pytest.raises(StorageError, match="another process is writing"):
            Writer(folder)
    assert ids(folder) == ["b", "c"]


def test_a_build_does_not_replace_an_index_that_was_moved_in(folder):
    build(rows("x"), other := folder.with_name("other"))

    def documents():
        move_in(other, folder)
        yield from rows("c")

    with pytest.raises(StorageError, match="moved, replaced or changed"):
        build(documents(), folder, overwrite=True)
    assert ids(folder) == ["x"]


FORKING = """
import os, sys
from asc_core import StorageError, Writer
with Writer(sys.argv[1]) as writer:
    writer.add([{"id": "c", "text": "word"}])
    if not os.fork():
        try:
            writer.commit()
        except StorageError:
            os._exit(7)
        os._exit(0)
    assert os.waitstatus_to_exitcode(os.wait()[1]) == 7
"""


def test_a_forked_child_neither_commits_nor_unlocks(folder):
    subprocess.run([sys.executable, "-P", "-c", FORKING, folder], check=True, timeout=PATIENCE)
    assert ids(folder) == ["a", "b", "c"]


def test_the_lock_is_one_that_nfs_shows_to_other_hosts(folder, monkeypatch):
    """Linux keeps a directory's lock to itself, and locks no file that is open only to read."""

    def as_on_nfs(descriptor, operation, flock=fcntl.flock):
        if stat.S_ISREG(os.fstat(descriptor).st_mode):
            assert fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE != os.O_RDONLY
            flock(descriptor, operation)

    monkeypatch.setattr(fcntl, "flock", as_on_nfs)
    with Writer(folder), pytest.raises(StorageError, match="another process is writing"):
        Writer(folder)


def test_deleting_the_lock_file_lets_no_second_writer_in(folder):
    writer = Writer(folder)
    (folder / ".asc-lock").unlink()
    with pytest.raises(StorageError, match="another process is writing"):
        Writer(folder)
    writer.close()


def test_a_lock_file_that_may_not_be_opened_is_explained(folder, monkeypatch):
    def as_another_user(path, flags, *mode, open_=os.open):
        if flags & os.O_WRONLY:
            raise PermissionError(errno.EACCES, "Permission denied")
        return open_(path, flags, *mode)

    with monkeypatch.context() as patched:
        patched.setattr(os, "open", as_another_user)
        with pytest.raises(StorageError, match=r"cannot write to .*: Permission denied"):
            Writer(folder)
        (folder / ".asc-lock").write_bytes(b"")
        with pytest.raises(StorageError, match=r"another user.*delete .*asc-lock"):
            Writer(folder)


def test_a_lock_file_that_was_just_removed_locks_nothing(folder, monkeypatch):
    flock = fcntl.flock
    monkeypatch.setattr(publishing, "locking_on_this_host", nullcontext)  # as on two hosts
    first = Writer(folder)

    def after_the_first_has_left(*arguments):
        first.close()
        flock(*arguments)

    monkeypatch.setattr(fcntl, "flock", after_the_first_has_left)
    with Writer(folder), pytest.raises(StorageError, match="another process is writing"):
        Writer(folder)


@pytest.mark.parametrize("is_seen_in_time", [True, False])
def test_of_two_pushes_the_slower_is_refused(is_seen_in_time, folder, url, monkeypatch):
    run("push", folder, url)
    build(rows("x"), other := folder.with_name("other"))
    add(folder, "c")
    put, base = Store.put, Store(url).manifest_version()

    def overtaken(*arguments):
        monkeypatch.setattr(Store, "put", put)
        run("push", other, url, "--overwrite", "--grace", 0)
        if not is_seen_in_time:  # then the store's own condition has to refuse it
            monkeypatch.setattr(Store, "manifest_version", lambda _: base)
        put(*arguments)

    monkeypatch.setattr(Store, "put", overtaken)
    assert "nothing was published" in run("push", folder, url, "--overwrite", status=1)
    assert ids(url) == ["x"]


def test_a_late_sweep_spares_the_next_push(folder, url):
    first = transfer.push(folder, url)
    add(folder, "c")
    transfer.push(folder, url, overwrite=True)
    build(rows("x"), folder, overwrite=True)
    transfer.push(folder, url, overwrite=True)
    add(folder, "y")
    transfer.push(folder, url, overwrite=True)
    Store(url).sweep(first, 0)
    assert ids(url) == ["x", "y"]


def test_a_push_that_may_not_delete_succeeds(folder, url, monkeypatch, caplog):
    def forbidden(*_):
        raise StorageError("403 Forbidden")

    monkeypatch.setattr(Store, "delete", forbidden)
    run("push", folder, url)
    add(folder, "c")
    assert "Pushed generation 2" in invoke("push", folder, url, "--overwrite", "--grace", 0).stderr
    assert ids(url) == ["a", "b", "c"] and "could not be removed: 403" in caplog.text


@pytest.mark.parametrize("error", [-1e6, 1e6])
def test_the_grace_period_goes_by_the_places_own_clock(error, folder, target, monkeypatch):
    monkeypatch.setattr(place, "time", lambda: time.time() + error)
    first = transfer.push(folder, target)
    build(rows("x"), folder, overwrite=True)
    transfer.push(folder, target, overwrite=True)
    assert place_at(target).generation(first.generation_id) == first
    assert all(map(place_at(target).load, first.files))
    eventually(lambda: transfer.push(folder, target, grace=0.1) and not place_at(target).retired())


def test_a_stream_of_commits_does_not_read_the_retired_generations(folder, monkeypatch):
    lists, modified = [], Folder.modified
    monkeypatch.setattr(Folder, "modified", lambda self: lists.append(1) or modified(self))
    for number in range(3 * place.MANY_RETIRED):
        add(folder, number, grace=1e4)
    assert len(lists) == place.MANY_RETIRED + 1
    age(folder, 2e4)
    monkeypatch.setattr(place, "time", lambda: time.time() + 1e3)
    add(folder, "last", grace=1e4)
    (retired,) = Folder(folder).retired()
    kept = (*Folder(folder).current().files, *Folder(folder).manifest(retired).files)
    assert set(modified(Folder(folder))) == {"manifest.json", retired, *(f.name for f in kept)}


@pytest.mark.parametrize("grace", [0, 300])
def test_backups_taken_during_commits_are_whole(grace, folder, target, tmp_path):
    done = threading.Event()

    def commit():
        for number in range(2000):
            if done.wait(0.02):
                break
            add(folder, f"n{number:04}", grace=grace)

    with ThreadPoolExecutor() as threads:
        committing, seen = threads.submit(commit), set()
        try:
            while len(seen) < 4 and not committing.done():
                generation = transfer.push(folder, target, overwrite=True).generation
                run("pull", target, copy := tmp_path / "restored", "--overwrite")
                assert ids(copy) == ["a", "b", *(f"n{n:04}" for n in range(generation - 1))]
                seen.add(generation)
        finally:
            done.set()
    assert not committing.result() and len(seen) == 4


def test_a_backup_is_restored_under_live_readers(fleet, folder, target):
    add(folder, "c")
    run("push", folder, target, "--overwrite")
    with Client.connect(addresses(fleet.start(folder, poll=0.05))) as remote:
        clients = remote, Client.open(folder)

        def await_all(*expected):
            eventually(lambda: all(c.search("word").ids == list(expected) for c in clients))

        run("delete", folder, "a", "c")
        await_all("b")
        with Writer(folder):
            assert "another process" in run("pull", target, folder, "--overwrite", status=1)
        run("pull", target, folder, "--overwrite")
        await_all("a", "b", "c")
        add(folder, "d")
        await_all("a", "b", "c", "d")
