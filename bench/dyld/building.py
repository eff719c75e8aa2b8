"""Compile and link for macOS, with the tests' sysroot."""

import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from bench.mac_programs import ROOT, SYSROOT

BIN = Path(sys.executable).parent
LIGATE, SDK = str(BIN / "ligate"), SYSROOT / "sdk"
DEPLOYMENT_TARGETS = {"chains": "13.0", "opcodes": "11.0"}


def make_sysroot() -> None:
    subprocess.run([sys.executable, ROOT / "scripts/macos_sysroot.py", SYSROOT], check=True)


def compile_source(source: Path, arch: str, output: Path, *flags: str) -> Path:
    headers = ["-stdlib++-isystem", f"{SDK}/usr/include/c++/v1"] if source.suffix == ".cpp" else []
    command = ["clang-19", f"--target={arch}-apple-macos11", "-isysroot", str(SDK), *headers, "-O2", "-w"]
    subprocess.run([*command, *flags, "-c", source, "-o", output], check=True)
    return output


def link(
    inputs: Sequence[Path | str],
    arch: str,
    encoding: str,
    output: Path,
    linker: Path | str = BIN / "ld64.ligate",
) -> Path:
    target = ["-arch", arch, "-platform_version", "macos", DEPLOYMENT_TARGETS[encoding], "14.0"]
    fixups = "-fixup_chains" if encoding == "chains" else "-no_fixup_chains"
    subprocess.run(
        [linker, *target, fixups, "-syslibroot", SDK, *inputs, "-lSystem", "-o", output], check=True
    )
    return output
