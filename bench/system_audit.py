"""Audit this system's programs, and hold each result against glibc's loader.

The loader is asked as `ldd -r` asks it: it maps and relocates a program, and runs none of it. It must load
the same files and bind each symbol to the same file as the audit says. Every hazard must then be confirmed,
by the loader or by an entry of EXAMINED, so one that nobody has looked at fails the run.
"""

import argparse
import functools
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import ligate
from ligate.tools.api import Binary
from ligate.tools.audit.command import examine
from ligate.tools.audit.findings import HAZARD, Finding
from ligate.tools.process import assemble
from ligate.tools.process.images import Process

FOLDERS = ("/usr/bin", "/usr/sbin", "/usr/lib/llvm-19/bin")
LEAST = 200
BINDING = re.compile(r"binding file (\S+) \[0\] to (\S+) \[0\]: \w+ symbol `([^']+)'(?: \[(\S+)\])?")
TRACING = {"LD_TRACE_LOADED_OBJECTS": "1", "LD_WARN": "1", "LD_BIND_NOW": "1", "LD_DEBUG": "bindings"}

# A pattern for a hazard's summary, and why it is a true one. These judgements are model-labelled.
EXAMINED = {
    r"libg[dt]k-\S+ and libg[dt]k-\S+ each use their own g[dt]k_.*": (
        "GTK 2 beside GTK 3: when both register a type, the second fails and gets 0"
    ),
    r"emacs_\w+_keymap is 4112 bytes in libreadline\S+ and only 4096 in libedit\S+": (
        "readelf gives those sizes, and the loader binds readline to libedit's shorter table"
    ),
    r"lib(xtables|source-highlight)\S+ overrides line of lib(xtables|source-highlight)\S+": (
        "unrelated counters, which start at -1 and at 1. The loader binds both libraries to one"
    ),
}

real = functools.cache(os.path.realpath)


def programs(folders: list[str]) -> list[Binary]:
    """Those that this system's own loader would start."""
    loader, found = real(ligate.open("/bin/sh").interpreter or ""), []
    for path in sorted({real(each) for folder in folders for each in Path(folder).glob("*")}):
        try:
            binary = ligate.open(path)
        except (OSError, ligate.LinkError):
            continue  # a script or a folder
        if binary.format == "elf" and binary.interpreter and real(binary.interpreter) == loader:
            found.append(binary)
    return found


def program_of_all_libraries(folder: Path) -> Binary:
    """No real program loads them all, so this meets clashes that the system's programs do not have."""
    home = Path(real(ligate.open("/bin/sh").interpreter or "")).parent
    libraries = [each for each in home.glob("lib*.so.*") if not each.is_symlink() and "san." not in each.name]
    command = ["gcc", "-xc", "-", "-xnone", "-Wl,--no-as-needed,--allow-shlib-undefined", f"-o{folder}/all"]
    subprocess.run([*command, *sorted(libraries)], input=b"int main() {}", capture_output=True, check=True)
    return ligate.open(folder / "all")


def ask_loader(program: Binary) -> str:
    command = [program.interpreter or "", program.path]
    result = subprocess.run(command, env=os.environ | TRACING, capture_output=True, check=False)
    return os.fsdecode(result.stdout + result.stderr)


def disagreements(process: Process, log: str, totals: Counter[str]) -> list[str]:
    theirs = [real(each) for each in re.findall(r"^\t(?:\S+ => )?(/\S+) \(0x", log, re.MULTILINE)]
    ours = [real(each.path) for each in process.images[1:]]
    found = [] if ours == theirs else [f"libraries: {ours}, not {theirs}"]
    bound: dict[tuple[str, str, str], set[str]] = {}
    for user, holder, name, version in BINDING.findall(log):
        bound.setdefault((real(user), name, version), set()).add(real(holder))
    main = process.main.binary
    # A program that is not position-independent gives its PLT entry as a function's address.
    lent = {each.name for each in main.imports if each.address} if main else set()
    for image in process.images:
        if main and real(image.path) == real(main.interpreter or ""):
            continue  # it relocates itself, unseen
        for lookup in image.lookups:
            symbol = lookup.symbol
            holders = bound.get((real(image.path), symbol.name, symbol.version or ""), set())
            agrees = real(lookup.found.image.path) in holders if lookup.found else not holders
            is_unique = lookup.found and lookup.found.symbol.binding == "unique"  # the first asker decides
            totals["bindings compared"] += 1
            if not (agrees or is_unique or symbol.name in lent):
                found.append(f"{symbol.name} of {image.label}: the loader finds it in {holders or 'nothing'}")
    return found


def confirmation(finding: Finding, log: str) -> str:
    if finding.kind == "missing-library" and "=> not found" in log:
        return "the loader does not find it either"
    reported = [f"undefined symbol: {each.name}" in log for each in finding.symbols]
    if finding.kind.startswith("missing-") and reported and all(reported):
        return "the loader reports the same symbols"
    return next((why for pattern, why in EXAMINED.items() if re.fullmatch(pattern, finding.summary)), "")


def audit(chosen: list[Binary], is_verbose: bool) -> int:
    totals, faults = Counter[str](), 0
    seen: dict[tuple[str, str, str], list[str]] = {}
    for program in chosen:
        process, log = assemble(program, [], ""), ask_loader(program)
        for each in disagreements(process, log, totals):
            print(f"{program.path}: {each}")
            faults += 1
        for finding in examine(process):
            totals[f"{finding.severity}: {finding.kind}"] += 1
            verdict = (confirmation(finding, log) or "NOT CONFIRMED") if finding.severity == HAZARD else ""
            faults += verdict == "NOT CONFIRMED"
            if verdict or is_verbose:
                seen.setdefault((finding.severity, finding.summary, verdict), []).append(process.main.label)
    for (severity, summary, verdict), users in sorted(seen.items()):
        print(f"{severity}: {summary} (in {len(users)}, as {users[0]}){verdict and ': '}{verdict}")
    print(*(f"{count:10,} {name}" for name, count in sorted(totals.items())), sep="\n")
    print(f"{len(chosen)} programs, {faults} faults")
    return 1 if faults else 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", default=FOLDERS)
    parser.add_argument("--verbose", action="store_true", help="print warnings and notes too")
    parser.add_argument("--libraries", action="store_true", help="instead, load all libraries together")
    options = parser.parse_args()
    if options.libraries:
        with tempfile.TemporaryDirectory() as folder:
            return audit([program_of_all_libraries(Path(folder))], options.verbose)
    chosen = programs(options.folders)
    if len(chosen) < LEAST:
        sys.exit(f"only {len(chosen)} programs were found, not {LEAST}")
    return audit(chosen, options.verbose)


if __name__ == "__main__":
    sys.exit(main())
