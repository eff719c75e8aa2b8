"""The files: ELF from Debian's packages for three machines, and Mach-O from wheels built on Macs."""

import shutil
import subprocess
import sys
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench.packages.sources import unpack_binary

ELF, MACHO = "elf", "macho"
OBJECT, ARCHIVE, LINKED, UNIVERSAL = "object", "archive", "linked", "universal"

# Debian's name for each machine, and the prefix of the binutils that know it.
DEBIAN_MACHINES = {"amd64": "", "arm64": "aarch64-linux-gnu-", "i386": "i686-linux-gnu-"}
# How many files to take from each package, evenly spread over its names.
PACKAGES = {
    "coreutils": 25,
    "libc6": 30,  # versions, IFUNCs, RELR
    "libc6-dev": 25,  # start files, and archives with thousands of members
    "libc6-dbg": 4,  # headers without contents
    "libstdc++6": 1,  # C++ names, unique symbols, SystemTap notes
    "libgcc-s1": 1,
    "libubsan1": 1,  # not stripped
    "busybox-static": 1,
    "musl": 1,
    "musl-dev": 10,
    "zlib1g": 1,
    "zlib1g-dev": 1,
    "lua5.4": 2,
    "liblua5.4-dev": 2,
    "libgmp-dev": 2,
    "libudev1": 1,  # a packaging note
    "fzf": 1,  # from Go's linker
    "hexyl": 1,  # Rust
}
WHEELS = {
    ("numpy==2.4.6", "arm64"): 21,  # opcodes, and archives
    ("numpy==2.4.6", "x86_64"): 21,
    ("pillow==13.0.0", "arm64"): 20,
    ("pillow==13.0.0", "x86_64"): 20,
    ("PyQt6-Qt6==6.12.1", "arm64"): 25,  # chains, Objective-C
    ("mlx==0.32.5", "arm64"): 1,
    ("ninja==1.13.2", "arm64"): 1,  # universal
    ("pyobjc-core==13.1", "arm64"): 4,
}
MAGICS = (b"\x7fELF", b"!<ar", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")
SIZE_LIMIT = 12 << 20


@dataclass(frozen=True)
class File:
    path: Path
    format: str
    kind: str
    machine: str  # as Debian or the wheel names it

    @property
    def binutils_prefix(self) -> str:
        return DEBIAN_MACHINES[self.machine] if self.format == ELF else ""


def collect(work: Path) -> list[File]:
    """Fetch what is not yet under `work`."""
    files = []
    for machine in DEBIAN_MACHINES:
        for package, count in PACKAGES.items():
            unpack = partial(unpack_binary, package, machine, work)
            paths = _kept(work / machine / package, count, unpack)
            files += [File(path, ELF, _kind(path), machine) for path in paths]
    for (wheel, machine), count in WHEELS.items():
        paths = _kept(work / f"macos-{machine}" / wheel, count, partial(_unpack_wheel, wheel, machine))
        files += [File(path, MACHO, _kind(path), machine) for path in paths]
    return files


def _kept(folder: Path, count: int, unpack: Callable[[Path], None]) -> list[Path]:
    if not folder.exists():
        print(f"Fetching {folder.name} for {folder.parent.name}", file=sys.stderr)
        scratch = folder.parent / "partial"
        shutil.rmtree(scratch, ignore_errors=True)
        (scratch / "all").mkdir(parents=True)
        (scratch / "kept").mkdir()
        unpack(scratch / "all")
        found = sorted(path for path in (scratch / "all").rglob("*") if _is_binary(path))
        count = min(count, len(found))
        for index in range(count):
            path = found[index * len(found) // count]
            path.rename(scratch / "kept" / path.name)
        (scratch / "kept").rename(folder)
        shutil.rmtree(scratch)
    return sorted(folder.iterdir())


def _unpack_wheel(requirement: str, machine: str, folder: Path) -> None:
    download = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "--only-binary=:all:"]
    wanted = ["--python-version=3.11", f"--platform=macosx_14_0_{machine}", requirement]
    subprocess.run([*download, "--dest", folder, *wanted], check=True)
    for wheel in list(folder.glob("*.whl")):
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(folder)


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(20)


def _is_binary(path: Path) -> bool:
    is_plain = path.is_file() and not path.is_symlink() and path.stat().st_size <= SIZE_LIMIT
    return is_plain and _head(path)[:4] in MAGICS


def _kind(path: Path) -> str:
    head = _head(path)
    if head.startswith(b"\x7fELF"):
        return OBJECT if head[16] == 1 else LINKED
    if head.startswith(b"\xcf"):
        return OBJECT if head[12] == 1 else LINKED
    return ARCHIVE if head.startswith(b"!") else UNIVERSAL
