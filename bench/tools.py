"""Print Markdown tables of the symbol tools and `ligate.open` beside their peers, with the targets.

The files are the outputs of the `clang` and `mac-exports` links, made here by lld. Text goes to /dev/null,
in the C locale, in which GNU nm sorts fastest. The exit status is 1 if a target is missed.
"""

import argparse
import os
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from bench.report import print_setting, require_compiled_kernels
from bench.timing import Cost, measure, median

LIGATE = str(Path(sysconfig.get_path("scripts"), "ligate"))
LINKERS = {"clang": "ld.lld", "mac-exports": "ld64.lld"}

# Each reads the name, address and size of every symbol, in a process of its own.
LOOPS = {
    "Ligate": "import ligate\nfor s in ligate.open(path).symbols: s.name, s.address, s.size",
    "LIEF": """import lief
if lief.is_elf(path):
    config = lief.ELF.ParserConfig()
    config.parse_relocations = config.parse_overlay = config.parse_notes = False
    binary = lief.ELF.parse(path, config)
    symbols = binary.symtab_symbols
else:
    config = lief.MachO.ParserConfig()
    config.parse_dyld_exports = config.parse_dyld_bindings = config.parse_dyld_rebases = False
    parts = lief.MachO.parse(path, config)
    symbols = parts.at(0).symbols
for s in symbols: s.name, s.value, s.size""",
    "pyelftools": """from elftools.elf.elffile import ELFFile
for s in ELFFile(open(path, "rb")).get_section_by_name(".symtab").iter_symbols():
    s.name, s["st_value"], s["st_size"]""",
}


class Task(NamedTuple):
    """In a command, OUT stands for a file to write. `target` is the most of the fastest peer's time."""

    link: str
    ours: str
    peers: tuple[str, ...]
    target: float


TASKS = (
    Task("clang", "nm", ("nm", "llvm-nm-19", "eu-nm -B"), 0.5),
    Task("clang", "nm -C", ("nm -C", "llvm-nm-19 -C", "eu-nm -B -C"), 1.0),
    Task("clang", "readelf -sW", ("readelf -sW", "llvm-readelf-19 -sW", "eu-readelf -W -s"), 0.5),
    Task("clang", "strip -o OUT", ("strip -o OUT", "llvm-strip-19 -o OUT", "eu-strip -o OUT"), 1.0),
    Task("clang", "API", ("LIEF", "pyelftools"), 0.5),
    Task("mac-exports", "nm", ("llvm-nm-19",), 0.5),
    Task("mac-exports", "nm -m", ("llvm-nm-19 -m",), 0.5),
    Task("mac-exports", "nm -C", ("llvm-nm-19 -C",), 1.0),
    Task("mac-exports", "objdump -m --exports-trie", ("llvm-objdump-19 -m --exports-trie",), 0.5),
    Task("mac-exports", "strip -o OUT", ("llvm-strip-19 -o OUT",), 1.0),
    Task("mac-exports", "API", ("LIEF",), 0.5),
)


def command_of(text: str, file: Path) -> list[str]:
    if text in LOOPS:
        return [sys.executable, "-c", f"path = {str(file)!r}\n{LOOPS[text]}"]
    words = [str(file.with_name("stripped")) if word == "OUT" else word for word in text.split()]
    return [LIGATE if words[0] == "ligate" else words[0], *words[1:], str(file)]


@contextmanager
def silenced() -> Iterator[None]:
    sys.stdout.flush()
    kept = os.dup(1)
    with open(os.devnull, "wb") as nothing:
        os.dup2(nothing.fileno(), 1)
    try:
        yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)


def time_task(task: Task, file: Path, runs: int) -> dict[str, Cost]:
    """Ligate's median cost, and then its peers'. They take turns, after a round that warms the cache."""
    names = ["Ligate" if task.ours == "API" else f"ligate {task.ours}", *task.peers]
    costs: dict[str, list[Cost]] = {name: [] for name in names}
    with silenced():
        for _ in range(1 + runs):
            for name in names:
                file.with_name("stripped").unlink(missing_ok=True)
                costs[name].append(measure(command_of(name, file)))
    return {name: median(each[1:]) for name, each in costs.items()}


def print_task(task: Task, costs: dict[str, Cost]) -> bool:
    """Whether the target is met."""
    ours, *peers = costs.values()
    fastest = min(each.wall for each in peers)
    is_met = ours.wall <= task.target * fastest
    for name, cost in costs.items():
        figures = f"{cost.wall * 1e3:,.0f} | {cost.cpu * 1e3:,.0f} | {cost.wall / fastest:.2f}"
        verdict = f"{task.target} {'met' if is_met else 'MISSED'}" if cost is ours else ""
        print(f"| `{task.link}` | `{name.replace(' -o OUT', '')}` | {figures} | {verdict} |", flush=True)
    return is_met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", type=Path, help="the folder that holds the links' arguments and bin/")
    parser.add_argument("--only", default="", metavar="TEXT", help="time the tasks whose names hold this")
    parser.add_argument("--runs", type=int, default=7)
    options = parser.parse_args()
    tasks = [each for each in TASKS if options.only in f"{each.link} {each.ours}"]
    if options.runs < 1 or not tasks:
        parser.error("there is nothing to run")
    require_compiled_kernels()
    os.environ["LC_ALL"] = "C"
    workloads = options.workloads.resolve()

    print_setting({"Ligate": LIGATE, "GNU": "nm", "elfutils": "eu-nm"}, options.runs)
    print("\n| File | Command | Wall (ms) | CPU (ms) | Wall / fastest peer's | Target |")
    print("| --- | --- | ---: | ---: | ---: | --- |")
    verdicts = []
    with tempfile.TemporaryDirectory(dir=workloads) as folder:
        for task in tasks:
            file = Path(folder, task.link)
            if not file.exists():
                arguments = (workloads / f"{task.link}.args").read_text().splitlines()
                subprocess.run([workloads / "bin" / LINKERS[task.link], *arguments, "-o", file], check=True)
            verdicts.append(print_task(task, time_task(task, file, options.runs)))
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
