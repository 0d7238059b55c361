"""Sends a real daemon random messages, and random changes to their bytes."""

from contextlib import ExitStack, contextmanager

import grpc
from google.protobuf.message import DecodeError

from asc_core import ALGORITHMS, Writer, build
from asc_protos.v1 import search_pb2 as pb
from fuzz.mutation import FLOATS, WORDS, edited
from support import filters
from support.corpora import Corpus
from support.daemons import PATIENCE, served

METHODS = {
    "Search": pb.SearchRequest,
    "SearchBatch": pb.SearchBatchRequest,
    "Get": pb.GetRequest,
    "Scan": pb.ScanRequest,
    "Schema": pb.SchemaRequest,
    "Describe": pb.DescribeRequest,
    "SearchStream": pb.StreamRequest,
}
EXPECTED = {grpc.StatusCode.INVALID_ARGUMENT, grpc.StatusCode.FAILED_PRECONDITION}
ODD_TEXTS = ["", "\0", "é" * 3000, "東京 w1", "$or", "../x", "0001-01-01T00:00+23:59", "9999-12-31"]
CLAUSES = ["w1", "w0", "w10", "w0 w1", "w1 w1 w2", "the", "w0 of w1", "w0-w1", "w1 " * 400, "?"]
BOOSTS = [0, 0.05, 1, 5, 1e-6, 1e6]
SEARCH_FIELDS = ["title", "text", "vector"]
SYNONYMS = ["w1, w2 w3", "w10 => w0, w20 of w30"]
USUAL = {
    "algorithm": ALGORITHMS,
    "fields": ["title", "text", "metadata"],
    "field": ["id", "n", "s", "at", "tags", "by.n", "mixed"],
    "text": ["w1 w2 w2", "w0 w10 w20 w30 w31", "a", "2024-12-31"],
    "must": CLAUSES,
    "must_not": CLAUSES,
    "words": [0, 1, 2, 3, 6],
    "k": [1, 3, 50, 5000],
    "mu": [1, 0.5, 1e-300],
    "eta": [1],
    "shard": [0],
    "generation_id": [""],
    "most_bytes": [0, 1, 500, 20_000],
    "timeout": [PATIENCE],
    "threshold": [0, 0.5, 3],
}
ALWAYS = {"query", "queries", "options", "field", "operator", "value", "calls", "search"}


@contextmanager
def cases(scratch):
    with ExitStack() as stack:
        channels = []
        for kind, rows, options in _indexes():
            build(rows[:2900], scratch / kind, **options)
            with Writer(scratch / kind) as writer:
                writer.add(rows[2800:])
            (address,) = stack.enter_context(served(scratch / kind))
            channels.append(stack.enter_context(grpc.insecure_channel(address)))
        yield lambda random: _case(random, random.choice(channels))


def _indexes():
    """Yields a name, the documents and the build's options."""
    texts, vectors = (_rows(Corpus(0, 3000, kind)) for kind in ("text", "fractions"))
    yield "text", texts, {"positions": False}
    yield "vectors", vectors, {}
    both = [
        row | {"title": titled["text"], "vector": other["vector"]}
        for row, titled, other in zip(texts, texts[::-1], vectors, strict=True)
    ]
    yield "hybrid", both, {"search_fields": SEARCH_FIELDS, "synonyms": SYNONYMS}


def _rows(corpus):
    return [d | {"metadata": filters.metadata(corpus.random)} for d in corpus.documents]


def _case(random, channel):
    (method,) = random.choices(list(METHODS), (6, 4, 2, 3, 1, 1, 8))
    fill(random, request := METHODS[method](), 0)
    content = request.SerializeToString()
    content = edited(random, content, WORDS) if random.random() < 0.2 else content
    path = f"/asc.v1.SearchService/{method}"
    try:
        if method == "SearchStream":
            _check_replies(content, list(channel.stream_stream(path)(iter([content]), PATIENCE)))
        else:
            channel.unary_unary(path)(content, PATIENCE)
    except grpc.RpcError as error:
        if error.code() not in EXPECTED:
            try:
                METHODS[method].FromString(content)
            except DecodeError:
                return "not a message"
            raise
        return error.code().name
    return "OK"


def _check_replies(request, responses):
    calls = pb.StreamRequest.FromString(request).calls
    replies = pb.StreamResponse.FromString(b"".join(responses)).replies
    assert sorted(reply.id for reply in replies) == sorted(call.id for call in calls)
    allowed = {grpc.StatusCode.OK, grpc.StatusCode.DEADLINE_EXCEEDED, *EXPECTED}
    assert {reply.failure.code for reply in replies} <= {code.value[0] for code in allowed}


def fill(random, message, depth):
    if isinstance(message, pb.Vector) and random.random() < 0.9:
        message.terms.extend(
            f"w{number}" for number in random.sample(range(50), random.randrange(30))
        )
        message.weights.extend(random.choice([1, 0.3, 2.5, 0, 1e-15, 1e15]) for _ in message.terms)
        return
    for field in message.DESCRIPTOR.fields:
        chance = 0.95 if field.name in ALWAYS else 0.05 if "budget" in field.name else 0.35
        if random.random() > chance or depth > 8:
            continue
        value = getattr(message, field.name)
        if field.name == "boosts":
            _fill_boosts(random, value)
        elif hasattr(value, "add"):
            for _ in range(random.randrange(3)):
                fill(random, value.add(), depth + 1)
        elif hasattr(value, "extend"):
            value.extend(_scalar(random, field) for _ in range(random.randrange(4)))
        elif field.message_type:
            fill(random, value, depth + 1)
        else:
            setattr(message, field.name, _scalar(random, field))


def _fill_boosts(random, boosts):
    for _ in range(random.randrange(4)):
        name = random.choice(SEARCH_FIELDS if random.random() < 0.93 else ODD_TEXTS)
        boosts[name] = random.choice(BOOSTS if random.random() < 0.93 else [*FLOATS, 1e308])


def _scalar(random, field):
    if field.name in USUAL and random.random() < 0.93:
        return random.choice(USUAL[field.name])
    if field.type == field.TYPE_BYTES:
        return random.choice([b"", b"n", b"by.n\xffn", b"\xff" * 3, b"\0"])
    by_type = {
        field.CPPTYPE_STRING: [*ODD_TEXTS, "7", "w1"],
        field.CPPTYPE_BOOL: [True, False],
        field.CPPTYPE_ENUM: range(11),
        field.CPPTYPE_UINT32: [0, 1, 100_000, 100_001, 2**32 - 1],
        field.CPPTYPE_UINT64: [0, 1, 20, 2**63, 2**64 - 2, 2**64 - 1],
        field.CPPTYPE_INT64: [0, 1, -(2**63), 2**63 - 1],
    }
    return random.choice(by_type.get(field.cpp_type, [*FLOATS, 1, 1e308]))
