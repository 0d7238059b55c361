"""Sends a gateway damaged JSON, query parameters, NDJSON and HTTP.

Each answer must be a success, or a refusal in the one shape that blames the caller.
"""

import json
from contextlib import contextmanager, suppress
from copy import deepcopy
from urllib.parse import quote_from_bytes

from asc_core import build
from fuzz.mutation import change_tree, edited
from support.gateways import NDJSON, filings, started

FILTER = {"$or": [{"year": {"$gte": 2021, "$ne": 2022}}, {"firm": {"$in": ["Acme", None]}}]}
DOCUMENT = {
    "id": "new",
    "title": "Tax",
    "text": "tax bond",
    "metadata": {"year": 1, "a": {"b": [2]}},
}
QUERY = {"syntax": 'tax +"bond" -swap', "must": ["loan"], "must_not": "cash", "min_match": 1}
OPTIONS = {"k": 5, "offset": 1, "fields": ["text"], "filter": FILTER, "boosts": {"text": 2}}
PAGE = {"count": True, "facets": ["firm"], "collapse": "year", "highlight": True, "explain": True}
BODIES = [
    ("search", {"query": QUERY, **OPTIONS}),
    ("search", {"query": "tax", "mu": 0.9, "algorithm": "asc", "fanout": "chain", **PAGE}),
    ("batch", {"queries": ["tax", QUERY, {"vector": {"indices": ["tax"], "values": [2]}}], "k": 2}),
    ("get", {"ids": ["d001", 7], "filter": FILTER, "generation": None}),
    ("scan", {"filter": FILTER, "vectors": True, "allow_partial": False}),
    ("add", {"documents": [DOCUMENT], "delete_where": {"year": 1999}, "idempotency_key": None}),
    ("delete", {"ids": ["new", 7], "filter": None}),
    ("update", {"id": "d001", "metadata": {"firm": None, "a": {"b": 1}}}),
]
TOKENS = [
    *(
        each.encode()
        for each in '{ } [ ] " : , \\ \\u0000 \\ud800 null 1e999 -0 9 % & = \n'.split(" ")
    ),
    *(
        b"\xff",
        b"\r\n",
        b'{"$not":',
        b"Transfer-Encoding: chunked\r\n",
        b"Expect: 100-continue\r\n",
        b"Connection: upgrade\r\nUpgrade: h2c\r\n",
    ),
]


@contextmanager
def cases(scratch):
    build(filings(20), scratch / "index")
    with started(scratch / "index", writable=True) as caller:
        yield lambda random: random.choice(WAYS)(random, caller)


def _changed_value(random, caller):
    route, body = deepcopy(random.choice(BODIES))
    change_tree(random, body)
    return _outcome(caller.post(route, body))


def _changed_bytes(random, caller):
    route, body = random.choice(BODIES)
    return _outcome(caller.post(route, edited(random, json.dumps(body).encode(), TOKENS)))


def _changed_lines_or_parameters(random, caller):
    parts = [json.dumps(DOCUMENT).encode() + b"\n", b'delete_where={"year":1999}&timeout=30']
    parts[at] = edited(random, parts[at := random.randrange(2)], TOKENS)
    parameters = quote_from_bytes(parts[1][:5000], safe="%&=")
    return _outcome(caller.post(f"add?{parameters}", parts[0], NDJSON))


def _changed_http(random, caller):
    """What is sent may be unfinished, so no answer is awaited. The gateway must go on working."""
    body = json.dumps(random.choice(BODIES[:2])[1]).encode()
    with caller.socket() as connection, suppress(ConnectionError):
        connection.sendall(edited(random, caller.head("search", len(body)), TOKENS) + body)
    assert caller.get("/v1/topology").status == 200
    return "survived"


def _outcome(reply):
    if reply.status == 200:
        assert "error" not in reply.lines[-1], reply.content
        return "answered"
    status, code, _ = reply.failure
    assert status < 500 or code == "deadline_exceeded", reply.content
    return code


WAYS = (*[_changed_value, _changed_bytes] * 2, _changed_lines_or_parameters, _changed_http)
