"""Runs check.c here and on emulated CPUs, so that any machine can test every path."""

import os
import platform
import shutil
import subprocess
from functools import cache
from pathlib import Path

import pytest

from asc_core import simd_paths

HERE = Path(__file__).parent
HEADERS = HERE.parents[2] / "asc_core/simd"
FLAGS = ["-O3", "-ffp-contract=off", "-Wall", "-Wextra", "-Werror"]  # setup.py's, and stricter

BOCHSRC = """
cpu: model=corei7_skylake_x, reset_on_triple_fault=0
megs: 4
romimage: file=rom
optramimage1: file=check, address=0x8000
port_e9_hack: enabled=1
display_library: term
sound: driver=dummy
log: bochs.log
"""
# A CPU starts 16 bytes from the end of its ROM. This one holds only `ljmp $0, $0x8000`.
ROM = bytes.fromhex("ea 0080 0000").ljust(16, b"\0").rjust(1 << 16, b"\0")

on_x86_linux = pytest.mark.skipif(
    (platform.system(), platform.machine()) != ("Linux", "x86_64"),
    reason="the host's compiler must target x86-64 Linux",
)


def tool(name, packages):
    return shutil.which(name) or pytest.skip(f"needs {name}: apt-get install {packages}")


@pytest.fixture(autouse=True)
def without_sanitizers(monkeypatch):
    """`make test-checked` preloads them, and QEMU runs out of memory on their shadow map."""
    monkeypatch.delenv("LD_PRELOAD", raising=False)


@pytest.fixture(scope="module")
def compile_check(tmp_path_factory):
    @cache
    def compile_with(compiler, *options):
        program = tmp_path_factory.mktemp("kernels") / "check"
        command = [compiler, *FLAGS, "-I", HEADERS, HERE / "check.c", *options, "-o", program]
        subprocess.run(command, check=True)
        return program

    return compile_with


def passed(*command, **options):
    """The paths that the program found to be right."""
    output = subprocess.run(command, stdout=subprocess.PIPE, text=True, timeout=300, **options)
    print(output.stdout)  # pytest shows it on failure
    return [line.split(":")[0] for line in output.stdout.splitlines() if line.endswith(" ok")]


@pytest.mark.parametrize(("compiler", "package"), [("cc", "gcc"), ("clang", "clang")])
def test_this_cpu(compile_check, compiler, package):
    assert passed(compile_check(tool(compiler, package))) == list(simd_paths())


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_aarch64(compile_check, compiler):
    qemu = tool("qemu-aarch64", "qemu-user")
    # Clang links with this toolchain too.
    gcc = tool("aarch64-linux-gnu-gcc", "gcc-aarch64-linux-gnu libc6-dev-arm64-cross")
    command = [gcc] if compiler == "gcc" else [tool("clang", "clang"), "--target=aarch64-linux-gnu"]
    program = compile_check(*command, "-static")
    # The Cortex-A53 has nothing past Armv8.0.
    assert passed(qemu, "-cpu", "cortex-a53", program) == ["neon", "portable"]


@on_x86_linux
@pytest.mark.parametrize(
    ("cpu", "paths"),
    [
        ("Haswell", ["avx2", "portable"]),
        ("Haswell,-bmi2", ["portable"]),
        ("Haswell,-xsave", ["portable"]),  # as when the kernel does not save 256-bit registers
        ("Nehalem", ["portable"]),
        ("Opteron_G1", ["portable"]),  # the first x86-64, with nothing past SSE2
    ],
)
def test_an_older_cpu_gets_only_what_it_can_run(compile_check, cpu, paths):
    qemu = tool("qemu-x86_64", "qemu-user")
    assert passed(qemu, "-cpu", cpu, compile_check(tool("cc", "gcc"))) == paths


@on_x86_linux
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_avx512_on_skylake(compile_check, tmp_path, compiler):
    """QEMU has no AVX-512. Bochs has, but emulates only whole machines."""
    bochs = tool("bochs", "bochs bochs-term")
    bare = ["-static", "-nostdlib", "-fno-pie", "-fno-stack-protector", "-U_FORTIFY_SOURCE"]
    boot = [HERE / "boot.S", "-T", HERE / "boot.ld", "-Wl,--build-id=none", "-lgcc"]
    shutil.copy(compile_check(tool(compiler, compiler), "-DFASTEST_ONLY", *bare, *boot), tmp_path)
    (tmp_path / "rom").write_bytes(ROM)
    (tmp_path / "bochsrc").write_text(BOCHSRC)
    # Debian's build starts in its debugger, which must be told to continue and then to quit.
    options = {"input": "c\nq\n", "cwd": tmp_path, "env": os.environ | {"TERM": "dumb"}}
    assert passed(bochs, "-q", "-f", "bochsrc", **options) == ["avx512"]
