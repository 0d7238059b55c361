"""Checks the import rules of pyproject.toml on the Cython modules as well as the Python ones.

import-linter reads only Python, so it is given a copy of the packages in which each Cython module
is replaced by a Python module that holds only its imports.
"""

import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[2]
SETTINGS = ROOT / "pyproject.toml"
IMPORT = re.compile(r"^ *((?:from \S+ )?)c?import (\([^)]*\)|.*)", re.MULTILINE)


def as_python(source):
    text = source.read_text("utf-8")
    if source.suffix == ".py":
        return text
    return "".join(f"{start}import {names}\n" for start, names in IMPORT.findall(text))


def copy_packages(target):
    folders = tomllib.loads(SETTINGS.read_text("utf-8"))["tool"]["setuptools"]["package-dir"]
    for package, folder in folders.items():
        for suffix in ("py", "pyx", "pxd"):
            for source in (ROOT / folder).rglob(f"*.{suffix}"):
                module = target / package / source.relative_to(ROOT / folder).with_suffix(".py")
                module.parent.mkdir(parents=True, exist_ok=True)
                with module.open("a", encoding="utf-8") as file:  # a .pyx and its .pxd share a file
                    file.write(as_python(source))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as copy:
        copy_packages(Path(copy))
        shutil.copy(SETTINGS, copy)
        linter = Path(sys.executable).with_name("lint-imports")
        sys.exit(subprocess.call([linter, "--no-cache"], cwd=copy))
