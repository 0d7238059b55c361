"""A client takes no answer from an index that merely began as its own did."""

import json
import shutil

import pytest

from asc_client import Client, TopologyError
from asc_core import Writer, build
from asc_core.storage.locate import place_at
from support.commands import run
from support.daemons import eventually, search_after_restart
from support.fleet import addresses

PLACEHOLDER = [{"id": "placeholder", "text": "nothing"}]


def add(folder, id_):
    with Writer(folder) as writer:
        writer.add([{"id": id_, "text": "word"}])


def rebuild(folder, id_):
    build([{"id": id_, "text": "word"}], folder, overwrite=True)


def push_a_build(folder, id_):
    rebuild(built := folder.with_name(f"built-{id_}"), id_)
    run("push", built, folder, "--overwrite")


def pull_add_and_push(folder, id_):
    run("pull", folder, copy := folder.with_name(f"copy-{id_}"))
    add(copy, id_)
    run("push", copy, folder, "--overwrite")


FILLS = [add, rebuild, push_a_build, pull_add_and_push]


@pytest.fixture(params=["built", "copied"])
def twins(request, tmp_path):
    build(PLACEHOLDER, ours := tmp_path / "ours")
    theirs = tmp_path / "theirs"
    if request.param == "built":
        build(PLACEHOLDER, theirs)
    else:
        add(ours, "shared")
        shutil.copytree(ours, theirs)
    return ours, theirs


@pytest.mark.parametrize("fill", FILLS)
def test_a_twin_that_was_filled_differently_is_refused(fill, twins, fleet):
    nodes = [fleet.start(folder, poll=0.05) for folder in twins]  # they keep the shared generation
    for folder, node in zip(twins, nodes, strict=True):
        fill(folder, folder.name)
        with Client.connect(node.address) as client:
            eventually(lambda: folder.name in client.search("word").ids)  # noqa: B023
    with pytest.raises(TopologyError, match="different indexes"):
        Client.connect(addresses(*nodes))
    with Client.connect(nodes[0].address) as client:
        nodes[0].stop()
        fleet.start(twins[1], port=nodes[0].port)
        with pytest.raises(TopologyError, match="connect again"):
            search_after_restart(client, "word")


def test_a_twin_that_appears_in_dns_is_not_used(twins, fleet, dns, caplog):
    ours = fleet.start(twins[0], poll=0.05)
    theirs = fleet.start(twins[1], poll=0.05, host="127.0.0.2", port=ours.port)
    dns["asc.test"] = ["127.0.0.1"]
    with Client.connect(f"asc.test:{ours.port}") as client:
        add(twins[0], "ours")
        for id_ in ("theirs", "more of theirs"):
            add(twins[1], id_)
        with Client.connect(theirs.address) as other:
            eventually(lambda: "more of theirs" in other.search("word").ids)
        eventually(lambda: "ours" in client.search("word").ids)
        dns["asc.test"] = ["127.0.0.1", "127.0.0.2"]
        eventually(lambda: "it serves another index" in caplog.text)
        assert all("ours" in client.search("word").ids for _ in range(20))


@pytest.mark.parametrize("fill", FILLS)
def test_a_daemon_that_returns_with_a_later_generation_is_ours(fill, fleet, tmp_path):
    build(PLACEHOLDER, folder := tmp_path / "ours")
    fill(folder, "first")
    fill(folder, "second")
    node = fleet.start(folder)
    with Client.connect(node.address) as client:
        node.stop()
        folder = folder.rename(tmp_path / "moved")
        fill(folder, "third")
        run("compact", folder, "--grace", 0)
        fleet.start(folder, port=node.port)
        eventually(lambda: client.topology.generation == place_at(folder).current().generation)
        assert "third" in client.search("word").ids


def test_twins_that_record_no_lineage_are_told_apart_by_a_generation(twins, fleet):
    for folder in twins:
        add(folder, folder.name)
        stored = json.loads((folder / "manifest.json").read_text())
        del stored["origin"], stored["origin_checksum"]
        (folder / "manifest.json").write_text(json.dumps(stored))
    node = fleet.start(twins[0])
    with Client.connect(node.address) as client:
        node.stop()
        fleet.start(twins[1], port=node.port)
        with pytest.raises(TopologyError, match="connect again"):
            search_after_restart(client, "word")


def test_places_that_are_given_the_same_changes_stay_one_index(fleet, tmp_path):
    places = tmp_path / "east", tmp_path / "west"
    for number in range(3):
        build([{"id": number, "text": "word"}], built := tmp_path / f"build{number}", shards=2)
        for place in places:
            run("push", built, place, "--overwrite")
    nodes = [fleet.start(place, shard, poll=0.05) for shard, place in enumerate(places)]
    with Client.connect(addresses(*nodes)) as client:
        for id_ in "ab":
            for place in places:
                add(place, id_)
            eventually(lambda: id_ in client.search("word").ids)  # noqa: B023
