"""What a program or a library shows to the dynamic loader, as a set of statements that can be compared."""

import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

LOADABLE_TYPES = (b"\x02\x00", b"\x03\x00")  # ET_EXEC and ET_DYN
PROBE_FOLDERS = {"CMakeFiles", "meson-private"}

SYMBOL = re.compile(r"^ *\d+: [0-9a-f]+ +(\w+) (\w+) +(\w+) +(\w+) +(\w+) (\S+)", re.MULTILINE)
TAG = re.compile(r"\((NEEDED|SONAME|RPATH|RUNPATH|FILTER|AUXILIARY)\) .*\[(.*)\]")
VERSION = re.compile(r"(?:Flags: (\w+) .*Name|Parent \d+): (\S+)$|File: (\S+)|Name: (\S+) +Flags: (\w+)")


def outputs(tree: Path, source: Path) -> set[Path]:
    """The programs and shared libraries that a build made, relative to its tree."""
    found = set()
    for path in tree.rglob("*"):
        relative = path.relative_to(tree)
        if path.is_symlink() or not path.is_file() or PROBE_FOLDERS & set(relative.parts):
            continue
        with path.open("rb") as file:
            header = file.read(18)
        if (
            header.startswith(b"\x7fELF")
            and header[16:] in LOADABLE_TYPES
            and not (source / relative).exists()
        ):
            found.add(relative)
    return found


def is_ligates(path: Path) -> bool:
    return "Ligate" in _readelf(path, "--string-dump=.comment")


def interface(path: Path) -> set[str]:
    return {*_libraries(path), *_symbols(path), *_versions(path)}


def _libraries(path: Path) -> Iterator[str]:
    tags = TAG.findall(_readelf(path, "--dynamic"))
    yield "NEEDED " + " ".join(value for tag, value in tags if tag == "NEEDED")  # The order matters.
    yield from (f"{tag} {value}" for tag, value in tags if tag != "NEEDED")


def _symbols(path: Path) -> Iterator[str]:
    for size, kind, binding, visibility, section, name in SYMBOL.findall(_readelf(path, "--dyn-syms")):
        if section == "UND":
            yield f"imports {name} {kind} {binding}"
        elif binding != "LOCAL":
            # readelf prints a version's own symbol as V or V@@V, as the two names share a string or not.
            name = re.sub(r"^(.+)@@\1$", r"\1", name)
            yield f"exports {name} {kind} {binding} {visibility} of size {size}"


def _versions(path: Path) -> Iterator[str]:
    owner = ""
    for line in _readelf(path, "--version-info").splitlines():
        if match := VERSION.search(line):
            flags, defined, file, needed, need_flags = match.groups()
            if needed:
                yield f"needs version {needed} of {owner}, flags {need_flags}"
            elif file:
                owner = file
            elif flags:
                owner = defined
                yield f"defines version {defined}"
            else:
                yield f"version {owner} follows {defined}"


def _readelf(path: Path, option: str) -> str:
    command = ["readelf", "--wide", option, str(path)]
    return subprocess.run(
        command, capture_output=True, errors="replace", env={"PATH": "/usr/bin"}, check=True
    ).stdout
