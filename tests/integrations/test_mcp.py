"""`asc mcp` as a process of its own, under the MCP SDK's client."""

import json
import os
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import pytest

from asc_client import Client, Query
from asc_core import build
from support.commands import run
from support.daemons import ASC, PATIENCE, running, served

LONG_TEXT = " ".join(f"zebra{number} é" for number in range(4000))
DOCUMENTS = [
    {"id": "swap", "title": "Hedging", "text": "Swaps hedge interest rates.", "year": 2021},
    {"id": "draft", "text": "A draft on interest rates.", "year": 2019},
    {"id": "tax", "text": "The tax rate is of interest.", "year": 2021},
    *(
        {"id": f"long{n}", "title": "T" * 900, "text": f"wide {LONG_TEXT}", "year": n}
        | {"blob": "b" * 9000, "many": {f"field number {n} {m}": m for m in range(30)}}
        for n in range(30)
    ),
]
MOST_CHARACTERS = 25_000


@contextmanager
def session(*arguments, **environment):
    """Yields a function that awaits a method of a client, whose event loop has its own thread."""
    mcp = pytest.importorskip("mcp")
    from anyio.from_thread import start_blocking_portal

    command, *rest = map(str, [*ASC, "mcp", *arguments])
    server = mcp.StdioServerParameters(command=command, args=rest, env=os.environ | environment)
    client = mcp.Client(mcp.stdio_client(server, sys.__stderr__), read_timeout_seconds=PATIENCE)
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(client):
        yield lambda method, *given: portal.call(getattr(client, method), *given)


def call(ask, tool, is_error=False, **arguments):
    result = ask("call_tool", tool, arguments)
    (content,) = result.content
    assert result.is_error == is_error and len(content.text) < MOST_CHARACTERS, content.text[:500]
    return content.text if is_error else json.loads(content.text)


def ids(answer):
    return [hit["id"] for hit in answer["hits"]]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    pytest.importorskip("mcp")
    build(DOCUMENTS, folder := tmp_path_factory.mktemp("index"), shards=2)
    return folder


@pytest.fixture(scope="module", params=["folder", "daemons"])
def ask(request, folder):
    with ExitStack() as stack:
        is_served = request.param == "daemons"
        target = ",".join(stack.enter_context(served(folder))) if is_served else folder
        yield stack.enter_context(session(target))


def test_the_tools_are_read_only_and_described(ask):
    from jsonschema import Draft202012Validator

    tools = ask("list_tools").tools
    assert [tool.name for tool in tools] == ["search", "get", "schema"]
    for tool in tools:
        schema = tool.input_schema
        Draft202012Validator.check_schema(schema)
        assert tool.annotations.read_only_hint and tool.annotations.destructive_hint is False
        assert tool.description and schema["additionalProperties"] is False
        assert all(each["description"] for each in schema["properties"].values())
        assert "$ref" not in json.dumps(schema)


def test_search_gives_the_sdks_hits(ask, folder):
    answer = call(ask, "search", query='"interest rates" -draft', filter=None)
    (score,) = Client.open(folder).search(Query.parse('"interest rates" -draft')).scores
    hit = {"id": "swap", "title": "Hedging", "snippet": "Swaps hedge interest rates."}
    hit |= {"score": pytest.approx(score, rel=1e-3), "metadata": {"year": 2021}}
    assert answer == {"hits": [hit], "count": 1}
    assert call(ask, "search", query='"interest rates" -draft', syntax=False)["count"] == 3
    assert ids(call(ask, "search", query="rates", filter={"year": {"$lt": 2020}})) == ["draft"]
    answer = call(ask, "search", query="rates", facets=["year"], collapse="year")
    counts = [{"value": 2021, "count": 2}, {"value": 2019, "count": 1}]
    assert answer["facets"] == {"year": {"values": counts, "has_more": False}}
    assert len(answer["hits"]) == 2
    assert call(ask, "search", query="unheard") == {"hits": [], "count": 0}


def test_large_hits_come_in_bounded_pages(ask, folder):
    options = {"query": "wide", "k": 50, "snippet_length": 2000, "facets": ["year", "blob"]}
    pages = [call(ask, "search", **options)]
    while "next_offset" in pages[-1]:
        pages.append(call(ask, "search", offset=pages[-1]["next_offset"], **options))
    assert len(pages) > 1 and pages[0]["facets"]["year"]["has_more"]
    assert [id_ for page in pages for id_ in ids(page)] == Client.open(folder).search(
        "wide", 50
    ).ids
    hit = pages[0]["hits"][0]
    assert "blob" in hit["omitted_metadata"] and "year" in hit["metadata"]
    assert hit["snippet"].endswith("…") and hit["title"].endswith("…")


def test_get_reads_a_long_text_in_pieces(ask):
    text, start = "", 0
    while start is not None:
        (document,) = call(ask, "get", ids=["long1"], start=start, length=16_000)["documents"]
        text, start = text + document["text"], document.get("next_start")
    assert text == f"wide {LONG_TEXT}" and document["text_length"] == len(text)
    wanted = ["tax", *(f"long{n}" for n in range(18))]
    answer = call(ask, "get", ids=["nobody", *wanted])
    assert answer["missing"] == ["nobody"] and answer["ask_again"]
    assert [each["id"] for each in answer["documents"]] + answer["ask_again"] == wanted


def test_schema_lists_as_many_fields_as_fit(ask):
    answer = call(ask, "schema")
    assert (answer["documents"], answer["search_fields"]) == (33, {"text": "text"})
    assert "narrow them by prefix" in answer["note"]
    assert answer["metadata_fields"]["year"] == ["numbers"]  # top-level fields come first
    assert call(ask, "schema", prefix="ye")["metadata_fields"] == {"year": ["numbers"]}


@pytest.mark.parametrize(
    ("tool", "arguments", "message"),
    [
        ("search", {"query": "a", "filters": {}}, "`filters`. The arguments are query, k,"),
        ("search", {"query": "a", "limit": None}, "unknown field `limit`"),
        ("search", {}, "missing required field `query`"),
        ("search", {"query": "a", "k": 51}, "<= 50"),
        ("search", {"query": "-draft"}, "needs a word"),
        ("search", {"query": "a", "filter": {"yaer": 1}}, "did you mean 'year'"),
        ("search", {"query": "a", "filter": {"year": {"$regex": "2"}}}, "the operators are"),
        ("search", {"query": "a", "boosts": {"body": 2}}, "body"),
        ("search", {"query": "a", "x" * 50_000: 1}, "unknown field"),
        ("get", {"ids": "swap"}, "Expected `array`"),
        ("schema", {"generation": 1}, "unknown field `generation`"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_mistake_is_explained_to_the_model(ask, tool, arguments, message):
    assert message in call(ask, tool, is_error=True, **arguments)


def test_there_is_no_tool_that_writes(ask):
    from mcp.shared.exceptions import MCPError

    with pytest.raises(MCPError, match="there are search, get, schema"):
        ask("call_tool", "delete", {"ids": ["swap"]})


def test_bare_vectors_behind_a_token_and_a_daemon_that_stops(fleet, tmp_path):
    build([{"id": "a", "vector": {"rate": 2}}], tmp_path / "idx", store_fields=False)
    (tmp_path / "token").write_text("secret-token")
    node = fleet.start(tmp_path / "idx", token_file=tmp_path / "token")
    with session(node.address, "--timeout", 2, ASC_TOKEN="secret-token") as ask:
        answer = call(ask, "search", query="", vector={"rate": 3})
        assert answer["hits"] == [{"id": "a", "score": 6}]
        assert "vector" in call(ask, "search", is_error=True, query="rate")
        assert call(ask, "schema")["stores_text"] is False
        node.stop()
        assert "shard 0" in call(ask, "search", is_error=True, query="", vector={"rate": 3})


# A search that prints, as a model's code may.
NOISY = """
import os
from asc_cli.main import main
from asc_client import Client

search = Client.search
def noisy(*arguments, **options):
    print("noise")
    os.write(1, b"noise")
    return search(*arguments, **options)
Client.search = noisy
main()
"""


@pytest.mark.parametrize("ending", ["end of input", "signal"])
def test_stdout_has_only_the_protocol_and_the_process_ends(folder, ending):
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}}
    hello["clientInfo"] = {"name": "test", "version": "1"}
    search = {"name": "search", "arguments": {"query": "swaps"}}
    messages = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": search},
    ]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with running(sys.executable, "-P", "-c", NOISY, "mcp", folder, text=True, **pipes) as process:
        for message in messages:
            print(json.dumps({"jsonrpc": "2.0"} | message), file=process.stdin, flush=True)
            if "id" in message:
                reply = json.loads(process.stdout.readline())
                assert reply["id"] == message["id"]
        assert ids(json.loads(reply["result"]["content"][0]["text"])) == ["swap"]
        if ending == "signal":
            process.terminate()
            assert process.wait(PATIENCE) == -signal.SIGTERM
        rest, errors = process.communicate(timeout=PATIENCE)
        assert (rest, errors.count("noise")) == ("", 2)
        assert ending == "signal" or process.returncode == 0


def test_a_bad_target_fails_before_serving(folder, tmp_path):
    assert "index" in run("mcp", tmp_path, status=1)


def test_without_the_sdk_it_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.delitem(sys.modules, "asc_cli.mcp_server", raising=False)
    monkeypatch.setitem(sys.modules, "mcp_types", None)
    assert "pip install 'mcp>=2'" in run("mcp", tmp_path, status=1)
