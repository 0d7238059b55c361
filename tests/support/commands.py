"""The `asc` command, in this process."""

from click.testing import CliRunner

from asc_cli.main import main


def invoke(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def run(*arguments, status=0):
    """Returns the command's stdout, or its stderr if it is expected to fail."""
    result = invoke(*arguments, status=status)
    return result.stderr if status else result.stdout
