"""Count the instructions that each AArch64 kernel executes, on the neon and portable paths.

    python tests/benchmarks/instructions.py [--compiler clang] [--before REVISION]

It needs qemu-user, gcc-aarch64-linux-gnu and libc6-dev-arm64-cross. A count is not a time: it
leaves out cache misses, mispredicted branches and what each instruction costs.

`--before` adds the portable path of a git revision whose kernels.h has today's names. Before there
was a neon path, as in release 0.1.0, the portable path's add_rows used NEON on Arm.
"""

import argparse
import os
import subprocess
import tempfile
from pathlib import Path

from report import grid

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
HEADERS = "asc_core/simd"
COMPILERS = {"gcc": ["aarch64-linux-gnu-gcc"], "clang": ["clang", "--target=aarch64-linux-gnu"]}
FLAGS = ["-O3", "-ffp-contract=off", "-static"]  # as setup.py optimises
# QEMU logs each block that it runs. Older and newer versions name one-instruction blocks apart.
TRACING = {"QEMU_LOG": "exec,nochain", "QEMU_SINGLESTEP": "1", "QEMU_ONE_INSN_PER_TB": "1"}

Case = tuple[str, str]  # its name and its unit


def compile_cases(compiler: str, root: Path, program: Path) -> Path:
    source = HERE / "instructions.c"
    command = [*COMPILERS[compiler], *FLAGS, "-I", root / HEADERS, source, "-o", program]
    subprocess.run(command, check=True)
    return program


def export_headers(revision: str, folder: Path) -> Path:
    archive = subprocess.check_output(["git", "archive", revision, HEADERS], cwd=ROOT)
    subprocess.run(["tar", "x"], input=archive, cwd=folder, check=True)
    return folder


def instructions_per_unit(program: Path, path: str) -> dict[Case, float]:
    command = ["qemu-aarch64", "-cpu", "cortex-a53", program, path]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    counts, start = [], None
    with subprocess.Popen(command, env=os.environ | TRACING, **pipes) as qemu:
        for number, line in enumerate(qemu.stderr):
            if line.endswith(b" start_counting\n"):
                start = number
            elif start is not None and line.endswith(b" stop_counting\n"):
                counts.append(number - start)
                start = None
        cases = [line.split("\t") for line in qemu.stdout.read().decode().splitlines()]
    if qemu.returncode:
        raise SystemExit(f"the {path} path did not run: status {qemu.returncode}")
    # The first two cases are nothing, and 100 nops. The compiler may move in a few instructions.
    overhead, nops, *counts = counts
    if abs(nops - overhead - 100) > 5:
        raise SystemExit(f"QEMU traced 100 instructions as {nops - overhead}")
    return {
        (name, unit): (count - overhead) / int(units)
        for (name, unit, units), count in zip(cases[2:], counts, strict=True)
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--compiler", choices=COMPILERS, default="gcc")
    parser.add_argument("--before", metavar="REVISION", help="also count its portable path")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        program = compile_cases(arguments.compiler, ROOT, folder / "now")
        columns = {path: instructions_per_unit(program, path) for path in ("neon", "portable")}
        if arguments.before:
            root = export_headers(arguments.before, folder)
            program = compile_cases(arguments.compiler, root, folder / "before")
            columns[f"portable at {arguments.before}"] = instructions_per_unit(program, "portable")
    rows = [
        [
            *case,
            *(f"{column[case]:.1f}" for column in columns.values()),
            f"{columns['portable'][case] / neon:.1f}",
        ]
        for case, neon in columns["neon"].items()
    ]
    print(grid(["Kernel", "Instructions per", *columns, "portable / neon"], rows))


if __name__ == "__main__":
    main()
