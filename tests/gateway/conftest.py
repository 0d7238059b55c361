import shutil

import pytest

from asc_core import build
from support.daemons import served
from support.gateways import filings, started


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    """Two shards of `filings`, which no test may change."""
    build(filings(), folder := tmp_path_factory.mktemp("filings"), shards=2)
    return folder


@pytest.fixture
def copy(folder, tmp_path):
    return shutil.copytree(folder, tmp_path / "copy")


@pytest.fixture(scope="module")
def local(folder):
    with started(folder) as caller:
        yield caller


@pytest.fixture(scope="module", params=["folder", "daemons"])
def either(request, folder):
    if request.param == "folder":
        yield request.getfixturevalue("local")
    else:
        with served(folder) as addresses, started(addresses) as caller:
            yield caller


@pytest.fixture
def tokens(tmp_path):
    """Settings under which "reader" may read, and "writer" may write."""
    for name in ("reader", "writer"):
        (tmp_path / name).write_text(f"# a comment\n{name}\n")
    return {"token_file": str(tmp_path / "reader"), "write_token_file": str(tmp_path / "writer")}
