"""Compiles every Cython file.

ASC_CHECKED=1 turns on bounds checks, AddressSanitizer and UBSan. ASC_CFLAGS adds compiler flags
after ours, so that one such as -O1 overrides them, which it would not in CFLAGS.
"""

import gc
import os
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

CHECKED = os.environ.get("ASC_CHECKED") == "1"
SANITIZERS = ["-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]
# Some Pythons are built with -fwrapv or _FORTIFY_SOURCE, which hide faults from the sanitizers.
CHECKED_FLAGS = ["-O1", "-g1", "-fno-wrapv", "-U_FORTIFY_SOURCE", *SANITIZERS]
FLAGS = CHECKED_FLAGS if CHECKED else ["-O3", "-g0"]
FLAGS += os.environ.get("ASC_CFLAGS", "").split()
BUILD = "build/checked" if CHECKED else "build"
HEADERS = Path("asc_core/simd")
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": CHECKED,
    "initializedcheck": CHECKED,
    "wraparound": False,
    "cdivision": True,
    "auto_pickle": False,
}
# Cython writes its code for memoryviews into this one module. Otherwise each module that uses them
# has a copy, and compiling those copies takes longer than all of our own code.
SHARED_MODULE = "asc_core._cyutility"


def extension(name, source):
    return Extension(
        name,
        [str(source)],
        include_dirs=[str(HEADERS)],
        depends=[str(header) for header in sorted(HEADERS.glob("*.h"))],
        # A fused multiply-add rounds differently, and scores must be the same on every CPU.
        extra_compile_args=[*FLAGS, "-ffp-contract=off"],
        extra_link_args=SANITIZERS if CHECKED else [],
    )


class BuildExtensions(build_ext):
    """Runs Cython only when there is something to compile, which an sdist has not."""

    def run(self):
        # Cython makes millions of objects that stay alive, and the collector keeps scanning them.
        gc.set_threshold(100_000)
        translated = cythonize(
            self.extensions,
            build_dir=f"{BUILD}/cython",
            compiler_directives=DIRECTIVES,
            include_path=[".", "server"],
            shared_utility_qualified_name=SHARED_MODULE,
        )
        sources = {each.name: each.sources for each in translated}
        for each in self.extensions:
            each.sources = sources[each.name]
        super().run()


extensions = [
    extension(".".join(source.relative_to(root).with_suffix("").parts), source)
    for root, package in ((".", "asc_core"), ("server", "asc_server"))
    for source in sorted(Path(root, package).rglob("*.pyx"))
]

setup(
    ext_modules=[*extensions, extension(SHARED_MODULE, "asc_core/_cyutility.c")],
    cmdclass={"build_ext": BuildExtensions},
    options={"build": {"build_base": BUILD}, "build_ext": {"parallel": os.cpu_count()}},
)
