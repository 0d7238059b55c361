import os
import shlex
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from secrets import token_hex
from time import monotonic
from typing import IO, Any

import click

from asc_cli.output import counted, printable
from asc_cli.shared import FILTER
from asc_cli.target import Target, connection_options

PARTIAL_STATUS = 3  # click has taken 1 for errors, and 2 for bad arguments
# A stream cannot be taken back, so one that fails ends with a line that no reader of JSON accepts.
BROKEN_END = b"\nasc export failed here, so the documents above are not all\n"
TOO_LONG = (
    "As JSON, the document {!r} is longer than {:,} characters, so `asc index` will refuse it. "
    "In Python, build(client.scan(vectors=True), ...) takes it."
)
BUFFER_BYTES = 1 << 20


@click.command()
@click.argument("target")
@click.option("--filter", "filter_", type=FILTER, help="""Such as '{"year": {"$gte": 2020}}'.""")
@click.option(
    "--out",
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    default="-",
    metavar="FILE",
    help="It appears only once it is whole.  [default: standard output]",
)
@click.option("--generation", type=int, help="The commit to export.  [default: the latest]")
@click.option(
    "--allow-partial",
    is_flag=True,
    help=f"Go on without a shard that is down, and exit with status {PARTIAL_STATUS}.",
)
@connection_options
def export(
    target: Target, filter_: Any, out: Path, generation: int | None, allow_partial: bool
) -> None:
    """Write an index's documents, with their vectors, as JSON Lines that `asc index` reads.

    TARGET is a folder, a store's URL, or daemons as HOST:PORT,HOST:PORT. The documents are those of
    one generation, by ascending id. The command that builds the same index from them goes to
    standard error: change its options for another shard count or analyser.
    """
    from asc_cli.rebuilding import MissingFields, RecordLayout, rebuild_advice
    from asc_contract.limits import MAX_RECORD_SIZE
    from asc_core.progress import progress_bar

    if out.suffix in (".gz", ".zst"):
        raise click.UsageError("--out does not compress; pipe standard output through gzip or zstd")
    if str(out) != "-" and out.resolve().parent == Path(target.target).resolve():
        raise click.UsageError("--out is in the index's folder, where it could replace a file")
    start, count = monotonic(), 0
    with target.open(allow_partial) as client, _output(out) as file:
        scan = client.scan(
            filter_, vectors=True, generation=generation, allow_partial=allow_partial
        )
        schema, topology = client.schema(generation=scan.generation), client.topology
        line_of = (layout := RecordLayout(schema.search_fields)).line
        missing = MissingFields(schema)
        total = topology.documents if filter_ is generation is None else None
        with progress_bar("exporting", not file.isatty(), total=total, unit=" documents") as bar:
            for count, document in enumerate(scan, 1):
                file.write(line := line_of(document))
                missing.note(document)
                if len(line) > MAX_RECORD_SIZE and len(line.decode()) > MAX_RECORD_SIZE:
                    click.echo(printable(TOO_LONG.format(document.id, MAX_RECORD_SIZE)), err=True)
                if count % 1024 == 0:
                    bar.update(1024)
    click.echo(
        f"Exported {counted(count, 'document')} of generation {scan.generation} in "
        f"{monotonic() - start:.1f} s.",
        err=True,
    )
    source = "FILE" if str(out) == "-" else shlex.quote(str(out))
    for advice in (
        rebuild_advice(source, schema, layout, topology.analysis, missing) if count else ()
    ):
        click.echo(printable(advice), err=True)
    if scan.missing_shards:
        lost = ", ".join(f"shard {shard}" for shard in scan.missing_shards)
        click.echo(f"The export is PARTIAL: it lacks documents of {lost}.", err=True)
        raise click.exceptions.Exit(PARTIAL_STATUS)


@contextmanager
def _output(out: Path) -> Iterator[IO[bytes]]:
    if str(out) == "-":
        with _marking_failure(sys.stdout.buffer) as file:
            yield file
    elif out.exists() and not out.is_file():  # a pipe or a device, which must not be replaced
        with out.open("wb") as stream, _marking_failure(stream) as file:
            yield file
    else:
        with _whole_or_absent(out.resolve()) as file:
            yield file


@contextmanager
def _marking_failure(stream: IO[bytes]) -> Iterator[IO[bytes]]:
    try:
        yield stream
        stream.flush()
    except BaseException:
        with suppress(OSError):
            stream.write(BROKEN_END)
            stream.flush()
        raise


@contextmanager
def _whole_or_absent(path: Path) -> Iterator[IO[bytes]]:
    """An earlier file stays until the new one is complete, and on disk."""
    # It is hidden, so that `asc index` of its folder skips what a killed export has left.
    unfinished = path.with_name(f".asc-export-{token_hex(4)}.partial")
    try:
        file = unfinished.open("xb", BUFFER_BYTES)
    except OSError as error:
        raise click.ClickException(printable(f"cannot write {path}: {error.strerror}")) from error
    try:
        with file:
            with suppress(FileNotFoundError):
                shutil.copymode(path, unfinished)
            yield file
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)
