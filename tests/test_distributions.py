"""The two distributions agree with each other, and the SDK needs nothing that Windows lacks.

test_packaging.py installs them, which takes the network.
"""

import re
import sys
import tomllib
from pathlib import Path

import pytest

from support.sdk import check_searches_with

ROOT = Path(__file__).parents[1]
FULL, SDK = (
    tomllib.loads((folder / "pyproject.toml").read_text("utf-8"))
    for folder in (ROOT, ROOT / "client")
)


def extras(settings):
    return settings["project"]["optional-dependencies"]


@pytest.mark.parametrize("key", ["version", "requires-python"])
def test_they_are_released_together(key):
    assert SDK["project"][key] == FULL["project"][key]


def test_the_sdk_has_the_requirements_and_floors_that_are_tested():
    required = set(FULL["project"]["dependencies"])
    assert set(SDK["project"]["dependencies"]) <= required
    for name, requirements in extras(SDK).items():
        assert set(requirements) - required == set(extras(FULL)[name])


def test_the_test_extra_repeats_the_floors_of_eval_and_the_build():
    repeated = {*extras(FULL)["eval"], *FULL["build-system"]["requires"]}
    assert repeated <= set(extras(FULL)["test"])


@pytest.mark.parametrize("settings", [FULL, SDK], ids=["full", "sdk"])
def test_nothing_of_ours_is_required_by_name(settings):
    """On PyPI, such a name could be a stranger's package."""
    lists = [settings["build-system"]["requires"], settings["project"]["dependencies"]]
    for requirements in (*lists, *extras(settings).values()):
        assert not [each for each in requirements if re.match(r"asc(\b|_)", each, re.IGNORECASE)]


def test_the_full_distribution_lists_every_package():
    found = {
        ".".join([name, *marker.parent.relative_to(ROOT / folder).parts])
        for name, folder in FULL["tool"]["setuptools"]["package-dir"].items()
        for marker in (ROOT / folder).rglob("__init__.py")
    }
    assert found == set(FULL["tool"]["setuptools"]["packages"])


def test_the_sdk_searches_without_posix(tmp_path):
    check_searches_with(sys.executable, tmp_path, "--without-posix")
