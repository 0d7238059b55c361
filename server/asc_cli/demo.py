import ast
import sysconfig
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import click

from asc_cli.output import printable
from asc_cli.result_formatter import ResultFormatter, snippet_length_in_table

QUERIES = (
    "copy a directory tree recursively",
    "parse the headers of an email message",
    "wait for a child process to finish",
)
SKIPPED_FOLDERS = {"site-packages", "dist-packages", "test", "tests", "idle_test"}


@click.command()
@click.argument("queries", nargs=-1)
def demo(queries: tuple[str, ...]) -> None:
    """Index the standard library's docstrings, start two daemons and search them."""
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


def _docstrings() -> Iterator[dict[str, str]]:
    root = Path(sysconfig.get_path("stdlib"))
    found: dict[str, str] = {}
    for top in sorted(root.iterdir()):
        if top.name not in SKIPPED_FOLDERS:
            for path in sorted(top.rglob("*.py")) if top.is_dir() else [top]:
                parts = path.relative_to(root).with_suffix("").parts
                if path.suffix == ".py" and SKIPPED_FOLDERS.isdisjoint(parts):
                    with warnings.catch_warnings(action="ignore"):
                        module = ast.parse(path.read_bytes())
                    found.update(_documented(".".join(parts).removesuffix(".__init__"), module))
    return ({"id": name, "text": text} for name, text in found.items())


def _documented(
    name: str, node: ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef
) -> Iterator[tuple[str, str]]:
    if text := ast.get_docstring(node):
        yield name, text
    for child in node.body:
        if isinstance(child, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            yield from _documented(f"{name}.{child.name}", child)
