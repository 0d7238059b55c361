"""Alters a file of an index, makes every checksum match, and then uses all of the shard."""

import base64
import json
import shutil
from contextlib import contextmanager, suppress
from unittest.mock import patch

import msgspec
import numpy as np
import xxhash
import zstandard

from asc_client import Client, Query
from asc_contract.write_wire import write_commit
from asc_core import ALGORITHMS, CoreError, Filter, Options, Writer, build, open_shard
from asc_core.storage import fields_writer, frequencies, receipts
from asc_core.storage.check import check_shard
from asc_core.storage.container import write_arrays
from asc_core.storage.locate import place_at
from fuzz.mutation import change_tree, overwritten
from support import filters
from support.corpora import Corpus
from support.field_corpora import FIELD_KINDS, FieldCorpus, id_of, word

SEEDS = (("text", {}), ("impacts", {}), ("fractions", {"cluster_size": 40, "segments": 2}))
FILTERS = (None, {"n": {"$gte": 0}}, {"$or": [{"tags": "a"}, {"id": {"$lt": "a"}}]})
PAGES = (
    {},
    {},
    {"count": True, "highlight": True},
    {"collapse": "tags", "offset": 3},
    {"collapse": "n", "facets": ["n", "tags"], "facet_size": 5},
)
# How often a kind of file, or an array in a file, is the one that is altered. Others have 1.
WEIGHTS = {"postings": 6, "positions": 5, "synonyms": 2, "fields": 2, "term_records": 8}
# The first three writes' receipts make a file, and the last one's stays in the manifest.
KEYED_WRITES, MOST_IN_MANIFEST = 4, 2


@contextmanager
def cases(scratch):
    seeds = [_seed(scratch / kind, kind, layout) for kind, layout in SEEDS]
    seeds += 2 * [_seed_with_search_fields(scratch / "hybrid")]  # it has the most kinds of file
    yield lambda random: _case(random, scratch / "case", *random.choice(seeds))


def _seed(folder, kind, layout):
    corpus = Corpus(0, 900, kind, vocabulary=12)
    rows = [d | {"metadata": filters.metadata(corpus.random)} for d in corpus.documents]
    _build_two_parts(folder, rows, **layout)
    return folder, [corpus.query(terms) for terms in (1, 3, 40)], rows, [{}]


def _seed_with_search_fields(folder):
    corpus = FieldCorpus(0, FIELD_KINDS, vocabulary=12)
    rows = corpus.documents(map(id_of, range(900)), presence=[0.7])
    a, b, c, d = map(word, range(4))
    rows[0]["text"] = f"{a}-{b} {c}.{d} 10-K"  # a token can cover several positions
    synonyms = [f"{a}, {b} {c}", f"{d} => {c}, {a} of {a}"]
    _build_two_parts(folder, rows, search_fields=list(FIELD_KINDS), synonyms=synonyms)
    queries = [corpus.query(rows, {}, synonyms) for _ in range(20)]
    # A phrase of common words reads the positions of most documents, and so finds the damage.
    everything = " ".join(corpus.vocabulary)
    for phrase in (f"{a}-{b}", *(corpus.text(2) for _ in range(10))):
        queries += [Query(everything, must=[phrase]), Query(everything, must_not=[phrase])]
    return folder, queries, rows, [{}, {"title": 5, "vector": 0}, {"text": 0, "sparse": 1e6}]


def _build_two_parts(folder, rows, **options):
    # The first part's fields are symbols, as a large part's are. The second's are plain.
    with patch.object(fields_writer, "MOST_PLAIN_BYTES", 0):
        build(rows[:860], folder, **options)
    with Writer(folder, grace=0) as writer:
        writer.add(rows[850:])
    with (
        patch.object(receipts, "MOST_IN_MANIFEST", MOST_IN_MANIFEST),
        patch.object(frequencies, "LEAST_TERMS_FOR_CHANGES", 0),
        Client.open(folder) as client,
    ):
        for number in range(KEYED_WRITES):
            _write_with_key(client, rows, number)
        # With so few terms, many a commit writes all the frequencies anew, and no file of changes.
        place, others = place_at(folder), iter(rows[KEYED_WRITES + 1 :])
        while (manifest := place.current()).schema.bm25 and not manifest.shards[0].changes_file:
            client.delete(next(others)["id"])
    place.sweep(manifest, 0)
    assert manifest.receipts.files and manifest.receipts.latest


def _write_with_key(client, rows, number):
    return client.delete([rows[number]["id"], "unknown"], idempotency_key=f"key {number}")


def _case(random, folder, seed, queries, rows, boosts):
    shutil.rmtree(folder, ignore_errors=True)
    has_forged_receipts = _forge(random, shutil.copytree(seed, folder))
    try:
        shard = open_shard(folder, 0)
    except CoreError:
        return "refused"
    for algorithm in ALGORITHMS:
        filter_, extras = random.choice(FILTERS), random.random() < 0.2
        fields = ("text", "metadata") * extras
        options = Options(
            algorithm,
            fields=fields,
            explain=extras,
            filter=filter_ and Filter(filter_),
            boosts=random.choice(boosts),
            synonyms=random.random() < 0.8,
            **random.choice(PAGES),
        )
        with suppress(CoreError):
            answer = shard.search(random.choice(queries), random.choice((1, 10, 2000)), 0, options)
            assert len(answer.result(1).to_dict()["hits"]) == len(answer.scores)
    with suppress(CoreError):
        shard.search(queries[-1], 5, 0, Options(mu=0.5, eta=0.9, cluster_budget=2))
        shard.get([row["id"] for row in rows[::50]], ["title"])
    if random.random() < 0.1:
        with suppress(CoreError), Writer(folder) as writer:
            writer.add(rows[:3])
            if random.random() < 0.2:
                writer.set_synonyms([f"{word(0)}, {word(1)}"])
            if random.random() < 0.5:
                writer.compact()
    if has_forged_receipts or random.random() < 0.03:
        with (
            suppress(CoreError),
            patch.object(receipts, "MOST_IN_MANIFEST", 1),  # so that the files are merged
            Client.open(folder) as client,
        ):
            for number in range(KEYED_WRITES + 1):
                write_commit(_write_with_key(client, rows, number))  # as the writer would send it
    try:
        check_shard(place := place_at(folder), place.current(), 0)
    except CoreError:
        return "searched, and refused by the check"
    return "searched"


def _forge(random, folder):
    """Returns whether it chose to alter the receipts."""
    envelope, kind = json.loads((folder / "manifest.json").read_text()), None
    if (chance := random.random()) < 0.15:
        change_tree(random, envelope["index"])
    elif chance < 0.2:
        entry = envelope["index"][kind := "receipts"]
        latest = _forged_receipts(random, base64.b64decode(entry["latest"]))
        entry["latest"] = base64.b64encode(latest).decode()
    else:
        files = place_at(folder).current().files
        file = random.choices(files, [WEIGHTS.get(f.kind, 1) for f in files])[0]
        kind = file.kind
        old, new = (
            {"name": f.name, "size": f.size, "checksum": f.checksum}
            for f in (file, _forged(random, folder, file))
        )
        envelope = json.loads(json.dumps(envelope).replace(json.dumps(old), json.dumps(new)))
    index = json.dumps(envelope["index"], separators=(",", ":"))
    envelope["checksum"] = xxhash.xxh3_64_hexdigest(index.encode())
    (folder / "manifest.json").write_text(json.dumps(envelope))
    return kind == "receipts"


def _forged_receipts(random, content):
    """Most changes to the bytes would only break the MessagePack."""
    if random.random() < 0.5:
        return overwritten(random, content)
    run = msgspec.msgpack.decode(content)
    change_tree(random, run[random.choice(list(run))][1])
    with suppress(OverflowError):
        content = msgspec.msgpack.encode(run)
    return content


def _forged(random, folder, file):
    arrays = dict(place_at(folder).load(file))
    name = random.choices(list(arrays), [WEIGHTS.get(each, 1) for each in arrays])[0]
    content, kind = arrays[name].tobytes(), arrays[name].dtype
    if name == "packed" and content and random.random() < 0.8:
        alter = _forged_receipts if file.kind == "receipts" else overwritten
        content = zstandard.compress(alter(random, zstandard.decompress(content)))
    elif random.random() < 0.07:
        content = random.choice([b"", content[: -kind.itemsize], content + bytes(kind.itemsize)])
        kind = random.choice([kind, kind, np.uint8])
    else:
        content = overwritten(random, content)
    arrays[name] = np.frombuffer(content, kind)
    return write_arrays(folder, file.name.partition("-")[0], file.kind, arrays)
