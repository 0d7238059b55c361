import os
import signal
import sys
from typing import Any

import click

from asc_cli.check import check
from asc_cli.demo import demo
from asc_cli.evaluate import evaluate
from asc_cli.export import export
from asc_cli.gateway import gateway
from asc_cli.index import create, index
from asc_cli.info import info
from asc_cli.mcp import mcp
from asc_cli.output import printable
from asc_cli.search import search
from asc_cli.serve import serve
from asc_cli.stage import stage
from asc_cli.transfer import pull, push
from asc_cli.tune import tune
from asc_cli.update import add, compact, delete, synonyms
from asc_cli.writer import writer


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        """Shows an error that a user can act on as one line, without a traceback."""
        # SIGTERM must clean up as Ctrl-C does: a build's staging folder is as large as its corpus.
        earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click exits quietly on a closed pipe
        except Exception as error:
            if isinstance(error, click.ClickException | click.exceptions.Exit):
                raise
            from asc_contract.errors import AscError

            if isinstance(error, AscError | OSError):
                raise click.ClickException(printable(str(error))) from error
            raise
        finally:
            signal.signal(signal.SIGTERM, earlier)


_INDEXING = (index, create, add, delete, synonyms, compact, info, check, export, push, pull, stage)
_SEARCHING = (search, serve, writer, gateway, evaluate, tune, mcp, demo)


@click.group(
    cls=_Commands,
    commands=[*_INDEXING, *_SEARCHING],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="asc-search")
def main() -> None:
    """Exact, fast, sharded search over BM25 and learned sparse vectors."""
    if not sys.stderr.isatty():  # hide Hugging Face's progress bars, as we hide our own
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
