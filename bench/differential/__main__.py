"""Link seeded random programs with Ligate and its peers, and compare what the programs print.

    python -m bench.differential --count 100                 # that many programs for each ELF target
    python -m bench.differential x86-64 --first 17 --count 1 --keep build/17

A seed and a target decide a program. `--keep` leaves the files of each that differs, with its commands.
"""

import argparse
import os
import resource
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from bench.differential import elf, elf_toolchain, macho
from bench.differential.outcomes import Verdict
from bench.differential.processes import Folder

SHOWN_DIFFERENCES = 6


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "targets",
        nargs="*",
        default=list(elf_toolchain.TARGETS),
        help=", ".join([*elf_toolchain.TARGETS, *macho.TARGETS]),
    )
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=20, help="of programs for each target")
    parser.add_argument("--keep", type=Path, help="a folder for the programs that differ")
    parser.add_argument("--lld", default="ld.lld-19")
    parser.add_argument("--ld64", default="build/workloads/bin/ld64", help="Apple's, or ld64.lld-19")
    parser.add_argument("--sdk", type=Path, default=Path("build/macos/sdk"))
    return parser.parse_args()


def prepare(target: str, options: argparse.Namespace, shared: Folder) -> Callable[[int, Folder], Verdict]:
    """The function that tries one seed."""
    if target in macho.TARGETS:
        peer = os.path.abspath(shutil.which(options.ld64) or options.ld64)
        apple = macho.MachOToolchain(target, shared, peer, options.sdk)
        return lambda seed, folder: macho.MachOTrial(apple, seed, folder).compare()
    toolchain = elf_toolchain.ElfToolchain(target, shared, options.lld)
    return lambda seed, folder: elf.ElfTrial(toolchain, seed, folder).compare()


def cpu_seconds() -> float:
    return sum(os.times()[:4])


def run_target(target: str, options: argparse.Namespace, scratch: Path) -> bool:
    compare = prepare(target, options, Folder(scratch))
    start, totals, explained = cpu_seconds(), Counter[str](), Counter[str]()
    for seed in range(options.first, options.first + options.count):
        folder = Folder(scratch / f"{target}-{seed}")
        folder.path.mkdir()
        verdict = compare(seed, folder)
        totals.update(
            facts=verdict.facts, refused=int(verdict.was_refused), differ=int(bool(verdict.unexplained))
        )
        explained.update(verdict.explained)
        if verdict.unexplained:
            print(f"{target} --first {seed}", *verdict.unexplained[:SHOWN_DIFFERENCES], sep="\n    ")
        if verdict.unexplained and options.keep:
            (folder.path / "commands").write_text("\n".join(folder.log) + "\n")
            shutil.copytree(folder.path, options.keep / folder.path.name, dirs_exist_ok=True)
        shutil.rmtree(folder.path)
    print(
        f"{target}: {options.count} programs, {totals['refused']} refused, {totals['facts']} facts, "
        f"{totals['differ']} with unexplained differences; {cpu_seconds() - start:.0f} s of CPU time"
    )
    for title, count in sorted(explained.items()):
        print(f"{count:8} {title}")
    return not totals["differ"]


def main() -> int:
    options = parse_arguments()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os.environ["LC_ALL"] = "C"
    with tempfile.TemporaryDirectory() as scratch:
        failed = [target for target in options.targets if not run_target(target, options, Path(scratch))]
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
