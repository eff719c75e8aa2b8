"""Compare what `ligate dyld_info` says with what llvm-objdump does, since their texts differ."""

import re
import subprocess
from pathlib import Path

from bench.tool_conformance.checks import LIGATE, difference, output_of
from bench.tool_conformance.corpus import File

SPECIAL_LIBRARIES = {"<weak-def-coalesce>": "weak"}


class Pair:
    """The lines that each tool prints for one architecture of a file."""

    def __init__(self, path: Path, architecture: str) -> None:
        self._path, self._architecture = path, architecture
        self.commands = "\n".join(self.theirs("-p"))
        base = re.search(r"segname __TEXT\n +vmaddr (\w+)", self.commands)
        self.base = int(base[1], 16) if base else 0

    def ours(self, report: str) -> list[list[str]]:
        text = output_of(LIGATE, "dyld_info", "-no_validate", "-arch", self._architecture, report, self._path)
        return [line.split() for line in text.decode().splitlines()[2:]]

    def theirs(self, flag: str) -> list[str]:
        text = output_of("llvm-objdump-19", "-m", f"--arch={self._architecture}", flag, self._path)
        return text.decode().splitlines()[1:]

    def their_rows(self, flag: str) -> list[list[str]]:
        return [line.split() for line in self.theirs(flag) if line.startswith("__")]

    def fields(self, label: str) -> list[str]:
        return re.findall(rf"^ *{label} (\S+)", self.commands, re.MULTILINE)


def _library(name: str) -> str:
    return SPECIAL_LIBRARIES.get(name, name.strip("<>"))


def _our_fixups(pair: Pair) -> list[str]:
    has_chains, found = "LC_DYLD_CHAINED_FIXUPS" in pair.commands, []
    for _, section, address, kind, target, *weak in pair.ours("-fixups")[1:]:
        if kind == "rebase":  # llvm-objdump does not give the target of an opcode's
            detail = f"{int(target, 16):x}" if has_chains else ""
        else:
            library, _, rest = target.rpartition("/")
            name, addend, *_ = [*re.split(r"(?=[-+]0x)", rest), "0"]
            detail = f"{_library(library)} {name} {int(addend, 16)} {bool(weak) and kind == 'bind'}"
        found.append(f"{section} {int(address, 16):x} {kind} {detail}")
    return found


def _their_fixups(pair: Pair) -> list[str]:
    found = []

    def add(row: list[str], kind: str, *details: object) -> None:
        found.append(f"{row[1]} {int(row[2], 16):x} {kind} {' '.join(map(str, details))}")

    for row in pair.their_rows("--dyld-info"):
        if row[4] == "rebase":
            add(row, "rebase", f"{int(row[5], 16):x}")
        else:
            add(row, "bind", row[6], row[7], (int(row[5], 16) + 2**63) % 2**64 - 2**63, len(row) > 8)
    for row in pair.their_rows("--rebase"):
        add(row, "rebase")
    for row in pair.their_rows("--bind"):
        add(row, "bind", row[5], row[6], row[4], len(row) > 7)
    for row in pair.their_rows("--lazy-bind"):
        add(row, "lazy-bind", row[3], row[4], 0, False)
    for row in pair.their_rows("--weak-bind"):
        add(row, "bind", "weak", row[5], row[4], False)
    return found


def _facts(pair: Pair) -> dict[str, tuple[list[str], list[str]]]:
    """For each report, what it should say and what it says."""
    fixups = _their_fixups(pair)
    has_chains = "LC_DYLD_CHAINED_FIXUPS" in pair.commands
    binds = [words for words in map(str.split, fixups) if words[2] != "rebase"]
    chains = "\n".join(pair.theirs("--chained-fixups"))
    listed = re.findall(
        r"^dyld chained import\[\d+\]\n(?:.*\n)*? +name_offset = \d+ \((.*)\)", chains, re.MULTILINE
    )
    names = [each[has_chains].partition("+0x")[0] for each in pair.ours("-imports")]
    sections = zip(pair.fields("sectname"), pair.fields("addr"), pair.fields("size"), strict=True)
    libraries = re.findall(r"cmd LC_\w*(?:LOAD|REEXPORT)\w*_DYLIB\n.*\n +name (\S+)", pair.commands)
    versions = re.findall(r"minos (\S+)|LC_VERSION_MIN\w+\n.*\n +version (\S+)", pair.commands)
    exports = [line.replace("weak_def", "weak-def").split() for line in pair.theirs("--exports-trie")[2:]]

    def placed(rows: list[list[str]], base: int) -> list[str]:
        return [" ".join([hex(int(a, 16) + base) if a.startswith("0x") else a, *rest]) for a, *rest in rows]

    return {
        "-fixups": (fixups, _our_fixups(pair)),
        "-exports": (placed(exports, 0), placed(pair.ours("-exports")[1:], pair.base)),
        "-imports": (
            listed if has_chains else sorted({each[4] for each in binds if each[3] != "weak"}),
            names if has_chains else sorted(set(names)),
        ),
        "-fixup_chains": (
            [hex(int(each)) for each in re.findall(r"page_start\[\d+\] = (\d+)$", chains, re.MULTILINE)],
            [hex(int(row[-1], 16)) for row in pair.ours("-fixup_chains") if row[0].startswith("start[")],
        ),
        "-function_starts": (
            [hex(int(each, 16)) for each in pair.theirs("--function-starts")],
            placed([row[:1] for row in pair.ours("-function_starts")], pair.base),
        ),
        "-segments": (
            [f"{int(address, 16):#x} {name} {int(size, 16)}" for name, address, size in sections],
            placed([row for row in pair.ours("-segments") if len(row) == 3], pair.base),
        ),
        "-linked_dylibs": (
            libraries + pair.fields("path"),
            [row[-1] for row in pair.ours("-linked_dylibs")[1:] if row != ["-rpaths:"]],
        ),
        "-uuid": (pair.fields("uuid"), [row[0] for row in pair.ours("-uuid")]),
        "-platform": (list(map("".join, versions)), [row[1] for row in pair.ours("-platform")[1:]]),
        "-inits": (
            _initializer_count(pair),
            [str(sum("+[" not in " ".join(row) for row in pair.ours("-inits")))],
        ),
    }


def _initializer_count(pair: Pair) -> list[str]:
    widths = {"S_MOD_INIT_FUNC_POINTERS": 8, "S_INIT_FUNC_OFFSETS": 4}
    sections = zip(pair.fields("type"), pair.fields("size"), strict=True)
    return [str(sum(int(size, 16) // widths[type] for type, size in sections if type in widths))]


def agrees_with_llvm(file: File, _workloads: Path) -> str:
    for architecture in output_of("llvm-lipo-19", "-archs", file.path).decode().split():
        for report, texts in _facts(Pair(file.path, architecture)).items():
            if fault := difference(*("\n".join(lines).encode() for lines in texts)):
                return f"{report} for {architecture}\n{fault}"
    return ""


def is_valid(file: File, _workloads: Path) -> str:
    """Apple's linker made it, so it passes validation, and every report can be made of it."""
    for flags in (["-validate_only"], ["-no_validate", "-opcodes", "-inits"]):
        result = subprocess.run([LIGATE, "dyld_info", *flags, file.path], capture_output=True, check=False)
        if result.returncode:
            return result.stderr.decode(errors="backslashreplace")
    return ""
