"""The committed code, installed as users install it, and run away from the checkout."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from support.sdk import check_searches_with

pytestmark = pytest.mark.skipif(
    "ASC_TEST_PACKAGING" not in os.environ,
    reason="set ASC_TEST_PACKAGING=1: it needs git and PyPI, and compiles",
)
ROOT = Path(__file__).parents[1]
GIT_URL = f"git+{ROOT.as_uri()}"
SDK_PACKAGES = {"asc_client", "asc_contract", "asc_protos"}
SDK_BYTES = 40_000_000
OPEN_AN_INDEX = """
from asc_client import AscError, Client
try:
    Client.open("index")
except AscError as error:
    print(error)
"""


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


class Venv:
    def __init__(self, folder, has_compiler=True):
        self.folder, self.root = folder, folder / "venv"
        run(sys.executable, "-m", "venv", "--without-pip", self.root)
        self.environment = dict(os.environ)
        self.environment.pop("PYTHONPATH", None)
        if not has_compiler:
            (self.root / "bin/git").symlink_to(shutil.which("git"))
            self.environment["PATH"] = str(self.root / "bin")

    def run(self, program, *arguments):
        return run(self.root / "bin" / program, *arguments, cwd=self.folder, env=self.environment)

    def pip(self, *arguments):
        """The tests' own pip, pointed at this environment. Giving each a copy takes seconds."""
        command = [sys.executable, "-m", "pip", "--python", self.root / "bin/python", *arguments]
        return run(*command, cwd=self.folder, env=self.environment)

    def bytes_on_disk(self):
        return sum(path.lstat().st_blocks * 512 for path in self.root.rglob("*"))

    def packages(self):
        return {path.name for path in self.root.glob("lib/*/site-packages/*")}


def sources(clone, packages):
    """Every file of these packages that an install must have, by its name in a wheel."""
    folders = [path for path in (*clone.glob("*"), *clone.glob("*/*")) if path.name in packages]
    return {
        path.relative_to(folder.parent).as_posix()
        for folder in folders
        for path in folder.rglob("*")
        if path.suffix in (".proto", ".py", ".pyi", ".typed")
    }


def names_in(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return set(archive.namelist())


@pytest.fixture
def clone(tmp_path):
    run("git", "clone", "--quiet", ROOT, tmp_path / "clone")
    return tmp_path / "clone"


def build_wheel(source, folder, *flags):
    """Without flags, it builds an sdist, and the wheel from that."""
    run(sys.executable, "-m", "build", "--outdir", folder / "dist", *flags, source)
    (wheel,) = folder.glob("dist/*.whl")
    return wheel


def install_and_demo(requirement, venv):
    venv.pip("install", "--quiet", "--no-compile", requirement)
    assert venv.run("asc", "demo").count("exhaustive scan agrees") == 3
    installed = venv.pip("list").lower()
    assert "pyarrow" in installed
    assert not any(name in installed for name in ("torch", "jnius", "pandas", "asc-client"))


def test_a_wheel_built_from_the_sdist(clone, tmp_path):
    """ASC_TEST_WHEEL names one that has been built already."""
    wheel = Path(os.environ.get("ASC_TEST_WHEEL") or build_wheel(clone, tmp_path)).absolute()
    names = names_in(wheel)
    assert all(name.startswith("asc_") for name in names)
    assert {"asc_protos/v1/search.proto", "asc_client/py.typed"} <= names
    assert {f"asc_gateway/page/{file.name}" for file in clone.glob("server/*/page/*")} <= names
    assert (
        sources(clone, {*SDK_PACKAGES, "asc_cli", "asc_core", "asc_gateway", "asc_server"}) <= names
    )
    install_and_demo(wheel, Venv(tmp_path))


def test_a_git_url(tmp_path):
    venv = Venv(tmp_path)
    venv.environment["ASC_CFLAGS"] = "-O0"  # the wheel is the optimised build, and this is quicker
    install_and_demo(GIT_URL, venv)


@pytest.mark.parametrize("way", ["folder", "wheel", "wheel from sdist", "git URL"])
def test_the_sdk_alone(way, clone, tmp_path):
    if way == "git URL":
        requirement = f"{GIT_URL}#subdirectory=client"
    elif way == "folder":
        requirement = clone / "client"
    else:
        requirement = build_wheel(clone / "client", tmp_path, *["--wheel"] * (way == "wheel"))
        names = {name for name in names_in(requirement) if ".dist-info/" not in name}
        assert names == sources(clone, SDK_PACKAGES)
    venv = Venv(tmp_path, has_compiler=False)
    empty = venv.bytes_on_disk()
    venv.pip("install", "--quiet", requirement)
    added = venv.bytes_on_disk() - empty
    print(f"the SDK adds {added / 1e6:.1f} MB")
    assert added <= SDK_BYTES
    assert venv.packages() >= SDK_PACKAGES
    assert not venv.packages() & {"asc_cli", "asc_core", "asc_server", "numpy", "pyarrow"}
    check_searches_with(venv.root / "bin/python", tmp_path, env=venv.environment)
    assert "pip install" in venv.run("python", "-c", OPEN_AN_INDEX)
