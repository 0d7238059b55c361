import ast
import json
import shlex
import sys
import sysconfig
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import click

import asc_gateway
from asc_cli.gateway import beside_daemons
from asc_cli.output import printable
from asc_cli.result_formatter import ResultFormatter, snippet_length_in_table

QUERIES = (
    "copy a directory tree recursively",
    "parse the headers of an email message",
    "wait for a child process to finish",
)
SKIPPED_FOLDERS = {"site-packages", "dist-packages", "test", "tests", "idle_test"}
KINDS = {ast.Module: "module", ast.ClassDef: "class"}


@click.command()
@click.argument("queries", nargs=-1)
def demo(queries: tuple[str, ...]) -> None:
    """Index the standard library's docstrings, start two daemons and search them.

    With the `http` extra it starts a gateway too, which on a terminal stays up until Ctrl-C.
    """
    from asc_client import Client
    from asc_core import build
    from asc_server.settings import Settings
    from asc_server.supervisor import daemons

    with tempfile.TemporaryDirectory() as scratch:
        click.echo("Indexing the docstrings of Python's standard library into two shards...")
        build(_docstrings(), scratch, shards=2)
        with (
            daemons(Path(scratch), Settings()) as addresses,
            Client.connect(addresses) as client,
        ):
            index, show = client.topology, ResultFormatter(client.topology)
            click.echo(f"{index.documents:,} documents, served at {' and '.join(addresses)}.")
            length = snippet_length_in_table()
            for query in queries or QUERIES:
                result = client.search(
                    query, k=5, fields=["text"], highlight=True, snippet_length=length
                )
                scan = client.search(query, k=5, algorithm="daat")
                same = (result.ids, result.scores) == (scan.ids, scan.scores)
                click.echo(f"\n> {printable(query)}\n{show(None, result)}", nl=False)
                click.echo(
                    f"Skipped {1 - result.stats.segments_scored / index.segments:.1%} of "
                    f"{index.segments:,} segments, and scored {result.stats.documents_scored:,} of "
                    f"{scan.stats.documents_scored:,} matching documents. "
                    f"An exhaustive scan {'agrees' if same else 'DISAGREES'}."
                )
            if asc_gateway.is_installed():
                with beside_daemons(scratch, addresses, Settings(), port=0) as url:
                    _show_gateway(url, (queries or QUERIES)[0])
            else:
                click.echo(f"\nThere is a search page too. {asc_gateway.MISSING_EXTRA}.")


def _show_gateway(url: str, query: str) -> None:
    from urllib.request import ProxyHandler, Request, build_opener

    from asc_server.running import wait_for_stop

    body, media_type = json.dumps({"query": query, "k": 2}), "application/json"
    click.echo(f"\nFrom any language:\n$ curl {url}/v1/search -H 'Content-Type: {media_type}' \\")
    click.echo(f"    -d {shlex.quote(body)}")
    request = Request(f"{url}/v1/search", body.encode(), {"Content-Type": media_type})
    with build_opener(ProxyHandler({})).open(request) as response:
        click.echo(response.read().decode())
    if sys.stdin.isatty() and sys.stdout.isatty():
        invitation = f"\nThe search page is at {url}/ until you press Ctrl-C."
        wait_for_stop(SimpleQueue(), lambda: click.echo(invitation))


def _docstrings() -> Iterator[dict[str, Any]]:
    root = Path(sysconfig.get_path("stdlib"))
    found: dict[str, dict[str, Any]] = {}
    for top in sorted(root.iterdir()):
        if top.name not in SKIPPED_FOLDERS:
            for path in sorted(top.rglob("*.py")) if top.is_dir() else [top]:
                parts = path.relative_to(root).with_suffix("").parts
                if path.suffix == ".py" and SKIPPED_FOLDERS.isdisjoint(parts):
                    with warnings.catch_warnings(action="ignore"):
                        module = ast.parse(path.read_bytes())
                    name = ".".join(parts).removesuffix(".__init__")
                    for id_, kind, text in _documented(name, module):
                        metadata = {"kind": kind, "package": parts[0]}
                        found[id_] = {"id": id_, "text": text, "metadata": metadata}
    return iter(found.values())


def _documented(
    name: str, node: ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef
) -> Iterator[tuple[str, str, str]]:
    if text := ast.get_docstring(node):
        yield name, KINDS.get(type(node), "function"), text
    for child in node.body:
        if isinstance(child, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            yield from _documented(f"{name}.{child.name}", child)
