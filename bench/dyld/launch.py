"""Measure `ligate dyld`: `python -m bench.dyld.launch DIR [--runs N]`.

It times a C hello world, and a program with a million fixups that reads few of its pointers, or all.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

from bench.dyld.building import LIGATE, compile_source, link, make_sysroot
from bench.mac_programs import ARCHITECTURES
from bench.timing import Command, Cost, measure, median
from ligate.core.buffers import COMPILED

TARGET_SECONDS = 0.1
FIXUPS = 1_000_000
HELLO = '#include <stdio.h>\nint main(void) { freopen("/dev/null", "w", stdout); puts("hello, world"); }\n'
POINTERS = f"""
    #include <stdlib.h>
    int one = 1, *table[{FIXUPS}] = {{[0 ... {FIXUPS - 1}] = &one}};
    int main(int argc, char **argv) {{
        int step = atoi(argv[1]), sum = 0;
        for (int i = 0; i < {FIXUPS}; i += step) sum += *table[i];
        return sum != {FIXUPS} / step;
    }}
"""
MODES = {
    "chains, page-in": ("chains", "--page-in"),
    "chains, all at launch": ("chains", "--no-page-in"),
    "opcodes": ("opcodes", "--no-page-in"),
}
STEPS = {"10": FIXUPS // 10, "all": 1}


def in_turns(commands: list[Command], runs: int) -> list[Cost]:
    """Medians, after one round that warms the page cache."""
    rounds = [[measure(command) for command in commands] for _ in range(1 + runs)]
    return [median(each) for each in zip(*rounds[1:], strict=True)]


def build(folder: Path, name: str, text: str, arch: str, encoding: str) -> str:
    source = folder / f"{name}.c"
    source.write_text(text)
    compiled = compile_source(source, arch, folder / f"{name}-{arch}.o")
    return str(link([compiled], arch, encoding, folder / f"{name}-{arch}-{encoding}"))


def report_hello(folder: Path, runs: int) -> bool:
    commands: dict[str, Command] = {"Python alone": [sys.executable, "-c", ""]}
    for arch in ARCHITECTURES:
        commands[f"hello, {arch}"] = [LIGATE, "dyld", build(folder, "hello", HELLO, arch, "chains")]
    costs = dict(zip(commands, in_turns(list(commands.values()), runs), strict=True))
    print("| Program | Time | Peak memory |\n| --- | --- | --- |")
    for name, cost in costs.items():
        print(f"| {name} | {cost.wall * 1e3:.1f} ms | {cost.mebibytes:.0f} MiB |")
    is_met = costs["hello, x86_64"].wall <= TARGET_SECONDS
    print(f"\nTarget, hello within {TARGET_SECONDS * 1e3:.0f} ms natively: {'met' if is_met else 'MISSED'}\n")
    return is_met


def report_fixups(folder: Path, runs: int) -> None:
    print(
        "| Architecture | Pointers read | Fixups | Time | In fixups | Applied | Dirty pages | Peak memory |"
    )
    print("| --- " * 8 + "|")
    for arch in ARCHITECTURES:
        programs = {each: build(folder, "pointers", POINTERS, arch, each) for each in ("chains", "opcodes")}
        for read, step in STEPS.items():
            cases = [[switch, programs[encoding], str(step)] for encoding, switch in MODES.values()]
            costs = in_turns([[LIGATE, "dyld", *each] for each in cases], runs)
            for mode, case, cost in zip(MODES, cases, costs, strict=True):
                image = json.loads(subprocess.check_output([LIGATE, "dyld_usage", "-j", *case]))["images"][0]
                cells = [arch, read, mode, f"{cost.wall * 1e3:.1f} ms", f"{image['fixup_ms']:.1f} ms"]
                cells += [f"{image['rebases'] + image['binds']:,}", f"{image['dirty_pages']:,}"]
                print(f"| {' | '.join(cells)} | {cost.mebibytes:.0f} MiB |")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("workloads", type=Path)
    parser.add_argument("--runs", type=int, default=15)
    options, _ = parser.parse_known_args()  # `make bench` gives every benchmark the same flags
    if not COMPILED:
        sys.exit("the kernels are not compiled: run make build")
    folder = options.workloads.resolve() / "dyld"
    folder.mkdir(parents=True, exist_ok=True)
    make_sysroot()
    is_met = report_hello(folder, options.runs)
    report_fixups(folder, options.runs)
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
