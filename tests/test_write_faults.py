"""Writes and searches through real processes, while the writer, daemons and gateways are killed.

Run it with -s to see its counts. The seed fixes the writes and the order of the faults, but not how
they interleave.
"""

import os
from contextlib import ExitStack
from random import Random

import pytest

from asc_client import Client
from asc_core import build
from asc_core.storage.locate import place_at
from support.commands import run
from support.gateways import require_extra
from support.scan import hits
from support.write_faults.faults import Faults
from support.write_faults.owner import COMMON_WORD, SMALL_KINDS, STREAMED_DOCUMENTS, WORDS
from support.write_faults.servers import SHARDS, Servers
from support.write_faults.traffic import Traffic
from support.write_faults.ways import all_ways

if "ASC_TEST_FAULT_ROUNDS" not in os.environ:
    pytest.skip("ASC_TEST_FAULT_ROUNDS does not say how many to run", allow_module_level=True)
require_extra()
ROUNDS = int(os.environ["ASC_TEST_FAULT_ROUNDS"])
SEED = int(os.environ.get("ASC_TEST_FAULT_SEED", "0"))
SPARE_ROUNDS = 4  # in case the faults have happened to miss something

FIRST = {"id": "first", "text": "w0", "metadata": {"owner": "nobody", "group": "", "write": 0}}
EVIDENCE = (
    *SMALL_KINDS,
    "stream",
    "sent again",
    "audited",
    "background merge",
    "uncommitted writes at a writer kill",
    "uncommitted writes at a gateway kill",
    "searches in flight at a daemon kill",
    "writer replies lost after the commit",
    "gateway replies lost after the commit",
    "write retried after HTTP connection lost",
)


@pytest.mark.parametrize(("kept_in", "writers"), [("folder", 1), ("s3", 1), ("s3", 2)])
def test_each_acknowledged_write_is_applied_once_and_seen(
    kept_in, writers, tmp_path, request, monkeypatch
):
    build([FIRST], place := tmp_path / "index", shards=SHARDS)
    if kept_in == "s3":
        for name, value in request.getfixturevalue("s3").items():
            monkeypatch.setenv(name, value)
        run("push", tmp_path / "index", place := f"s3://indexes/write-faults-{writers}")

    with ExitStack() as stack:
        servers = Servers(stack, tmp_path, place, writers)
        ways = stack.enter_context(all_ways(servers, SEED))
        traffic = Traffic(ways, stack.enter_context(Client.open(place)), SEED)
        faults = Faults(servers, traffic, place_at(place), SEED)
        with traffic.running():
            for number in range(1, ROUNDS + SPARE_ROUNDS + 1):
                faults.run_round()
                if number >= ROUNDS and not lacking_evidence(traffic, faults):
                    break
        latest = max(way.written for way in ways)
        print(f"\n{latest} generations:", dict(sorted((traffic.counts + faults.hits()).items())))

        documents = [
            FIRST,
            *(d for owner in traffic.ways_by_owner for d in owner.documents.values()),
        ]
        build(documents, tmp_path / "fresh")
        with (
            Client.connect(servers.addresses(0)) as served,
            Client.open(tmp_path / "fresh") as fresh,
        ):
            check_same_answers(served, fresh, latest)

    run("check", place)
    assert not lacking_evidence(traffic, faults)


def lacking_evidence(traffic, faults):
    counts = traffic.counts.copy() + faults.hits()
    # A stream gives a shard half of its documents, and a commit never merges parts of that size.
    counts["background merge"] = faults.largest_part > 0.9 * STREAMED_DOCUMENTS
    return [each for each in EVIDENCE if not counts[each]]


def check_same_answers(served, fresh, latest):
    assert list(served.scan(min_generation=latest)) == list(fresh.scan())
    random = Random(SEED)
    queries = [COMMON_WORD, *(" ".join(random.sample(WORDS, 5)) for _ in range(100))]
    found = served.search_batch(queries, 100, min_generation=latest)
    assert list(map(hits, found)) == list(map(hits, fresh.search_batch(queries, 100)))
