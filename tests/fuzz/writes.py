"""Sends a real writer random writes and questions, with random changes to their JSON and bytes."""

import json
from contextlib import ExitStack, contextmanager

import grpc

from asc_client import Client
from asc_contract.writes import QUESTIONS
from asc_core import build
from asc_core.storage.check import check_shard
from asc_core.storage.locate import place_at
from asc_protos.v1 import search_pb2
from asc_protos.v1 import write_pb2 as pb
from asc_server.settings import Settings
from asc_server.writer import writer
from fuzz.mutation import WORDS, change_tree, edited
from fuzz.requests import ODD_TEXTS, fill
from support import filters
from support.corpora import Corpus
from support.daemons import PATIENCE

EXPECTED = {"INVALID_ARGUMENT", "NOT_FOUND", "ALREADY_EXISTS", "FAILED_PRECONDITION"}
INDEXES = {
    "text": (["text"], {}),
    "vectors": (["vector"], {}),
    "hybrid": (["title", "text", "vector"], {"search_fields": ["title", "text", "s", "vector"]}),
}
SHARDS, IDS, KEYS = 2, 60, 300
JSON_TOKENS = [
    *(each.encode() for each in '{ } [ ] " : , \\ \\ud800 \\u0000 null true - . é'.split()),
    *(
        b"1e999",
        b"-0.0",
        b"9" * 30,
        b'{"a":',
        b'"id":1,',
        b'"metadata":',
        b'"vector":{},',
        b'"":0,',
    ),
]
ROOT = {"folder": "/a", "named": "a", "is_loose": False, "ids": "0" * 8, "has_other_ids": False}


@contextmanager
def cases(scratch):
    with ExitStack() as stack:
        indexes = [Index(stack, scratch / name, *each) for name, each in INDEXES.items()]
        yield lambda random: _case(random, random.choice(indexes))
        for index in indexes:
            index.check()


class Index:
    def __init__(self, stack, folder, fields, options):
        texts, vectors = (Corpus(0, 0, kind) for kind in ("text", "fractions"))
        self.place, self.rows = place_at(folder), []
        for number in range(IDS):
            made = {"title": texts.query(), "text": texts.query(20), "vector": vectors.query()}
            row = {name: made[name] for name in fields}
            self.rows.append(
                {"id": f"d{number}", **row, "metadata": filters.metadata(texts.random)}
            )
        build(self.rows, folder, shards=SHARDS, **options)
        address = stack.enter_context(writer(folder, Settings(writable=True, grace=1)))
        self.channel = stack.enter_context(grpc.insecure_channel(address))
        self.client = stack.enter_context(Client.open(folder))
        self.query = vectors.query(20) if fields == ["vector"] else texts.query(20)

    def documents(self):
        return list(self.client.scan(vectors=True))

    def check(self):
        for shard in range(SHARDS):
            check_shard(self.place, self.place.current(), shard)
        found = (self.client.search(self.query, 100, algorithm=each) for each in ("asc", "daat"))
        assert len({(*each.ids, *each.scores) for each in found}) == 1
        self.client.schema()


def _case(random, index):
    (method,) = random.choices(["Write", "WriteStream", "Inspect"], (6, 3, 1))
    contents = [each.SerializeToString() for each in _messages(random, index, method)]
    contents = [edited(random, each, WORDS) if random.random() < 0.1 else each for each in contents]
    before, generation = index.documents(), index.place.current().generation
    try:
        commit = _call(index.channel, method, contents)
    except grpc.RpcError as error:
        if error.code().name not in EXPECTED:
            raise
        assert index.documents() == before, "a refused write changed the index"
        return error.code().name
    after = index.documents()
    if commit and commit.generation > generation:
        assert len(after) == len(before) + commit.added - commit.deleted == commit.documents
    else:  # a question, a key that has come before, or a write that found nothing to change
        assert after == before
    if random.random() < 0.1:
        index.check()
    return "OK"


def _call(channel, method, contents):
    """Returns the commit of a write."""
    path = f"/asc.v1.WriteService/{method}"
    if method == "WriteStream":
        *_, last = channel.stream_stream(path)(iter(contents), PATIENCE)
        progress = pb.WriteProgress.FromString(last)
        assert progress.HasField("commit")
        return progress.commit
    reply = channel.unary_unary(path)(contents[0], PATIENCE)
    if method == "Write":
        return pb.Commit.FromString(reply)
    json.loads(pb.InspectResponse.FromString(reply).answer)
    return None


def _messages(random, index, method):
    if method == "Inspect":
        question = random.choice([*QUESTIONS, *QUESTIONS, "", "_has", "__init__"])
        count = QUESTIONS.get(question, 0) + (random.random() < 0.1)
        arguments = random.choices([*ODD_TEXTS, "n", "by.n", "mixed", "d1", "d2", "id"], k=count)
        return [pb.InspectRequest(question=question, arguments=arguments)]
    count = random.randrange(1, 4) if method == "WriteStream" else 1
    messages = [pb.WriteRequest() for _ in range(count)]
    for number, message in enumerate(messages):
        if not number or random.random() < 0.03:
            _fill_first(random, message)
        for row in random.sample(index.rows, random.choice((0, 1, 1, 2, 5))):
            _fill_document(random, message.documents.add(), row)
        if random.random() < 0.05:
            message.roots = _json(random, [ROOT], 0.7)
    messages[-1].is_last = random.random() < 0.95
    return messages


def _fill_first(random, message):
    def sometimes_odd(usual):
        return usual if random.random() < 0.93 else random.choice(ODD_TEXTS)

    if random.random() < 0.4:
        message.idempotency_key = sometimes_odd(f"key {random.randrange(KEYS)}")
    if random.random() < 0.2:
        message.index_id, message.lineage = sometimes_odd(""), sometimes_odd("")
    for _ in range(random.choice((0, 0, 0, 1, 3))):
        message.delete_ids.append(sometimes_odd(f"d{random.randrange(IDS)}"))
    if (chance := random.random()) < 0.08:
        fill(random, message.delete_where, 0)
    elif chance < 0.2:  # few random filters are valid
        value, field = {"integer": random.randrange(5)}, sometimes_odd("n")
        message.delete_where.comparisons.add(
            field=field, operator=search_pb2.OPERATOR_EQ, value=value
        )
    if random.random() < 0.3:
        message.update.id = sometimes_odd(f"d{random.randrange(IDS)}")
        keys = ["n", "s", "by", "tags", "vector", "id", "text", "by.n", *ODD_TEXTS]
        values = [None, 1, "w1 w2", {"n": None}, {"n": [1, {"a": 2}]}, {"w1": 2}, *ODD_TEXTS]
        patch = {random.choice(keys): random.choice(values) for _ in range(random.randint(1, 3))}
        message.update.metadata = _json(random, patch, 0.4)


def _fill_document(random, document, row):
    if "text" in row and random.random() < 0.01:  # so long a write builds parts of its own
        row = row | {"text": "w1 " + "-" * 300_000}
    document.json, document.has_usual_names = _json(random, row, 0.25), random.random() < 0.3
    if random.random() < 0.1:
        document.origin = random.choice(ODD_TEXTS)


def _json(random, tree, chance_of_change):
    text, chance = json.dumps(tree), random.random() / chance_of_change
    if chance < 0.5:
        change_tree(random, tree := json.loads(text))
        return json.dumps(tree)
    if chance < 1:
        return edited(random, text.encode(), JSON_TOKENS).decode(errors="replace")
    return text
