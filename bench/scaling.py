"""Check that ten times the objects, symbols, sections or strings cost at most eleven times as much.

The inputs are generated. The net ratios leave out the cost of the smallest link, which flatters the others.
"""

import argparse
import shlex
import sys
from collections.abc import Callable
from pathlib import Path

from bench.links.programs import small_objects
from bench.links.workshop import Arguments, Workshop
from bench.report import LIGATE, linkers_for, print_row, require_compiled_kernels
from bench.timing import Cost, time_linkers

LIMIT = 11
OBJECTS = 20
TOKEN = "item_XXX"


def generated(item: str) -> Callable[[Workshop, int], Arguments]:
    """A shared object of so many items, in a fixed number of objects. `#` is an item's number."""

    def recipe(shop: Workshop, count: int) -> Arguments:
        lines = (item.replace("#", f"{TOKEN}_{number}") for number in range(count // OBJECTS))
        source = shop.write("items.s", '.section .note.GNU-stack,""\n.text\n' + "\n".join(lines) + "\n")
        return [
            "-shared",
            *map(str, shop.copies(shop.compile("items.o", "gcc", source), TOKEN, range(OBJECTS))),
        ]

    return recipe


def scripted_objects(shop: Workshop, count: int) -> Arguments:
    """A linker script names every fourth object in a rule of its own."""
    rules = "".join(f"*/{number}.o(.text)\n" for number in range(0, count, 4))
    script = shop.write("rules.ld", f"SECTIONS {{ .chosen : {{ {rules} }} }} INSERT AFTER .text;")
    return [*prepared(shop.workloads, "objects", count).read_text().splitlines(), "-T", str(script)]


# The recipe and the smaller count.
DIMENSIONS: dict[str, tuple[Callable[[Workshop, int], Arguments], int]] = {
    "objects": (small_objects, 2_000),
    "scripted-objects": (scripted_objects, 2_000),
    "symbols": (generated(".globl #; #: call #@PLT"), 100_000),
    "sections": (generated('.section .text.#,"ax"; .globl #; .hidden #; #: call #'), 100_000),
    "strings": (
        generated('.section .rodata.str,"aMS",@progbits,1; .L#: .asciz "#"; .text; lea .L#(%rip), %rax'),
        200_000,
    ),
}


def prepared(workloads: Path, dimension: str, count: int) -> Path:
    path = workloads / f"scaling-{dimension}-{count}.args"
    if not path.exists():
        arguments = DIMENSIONS[dimension][0](Workshop(workloads, path.stem), count)
        path.write_text("".join(f"{word}\n" for word in arguments))
    return path


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", type=Path, help="the folder given to prepare-links")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--options", type=shlex.split, default=[], help="more options for every link")
    options = parser.parse_args()
    if options.runs < 1:
        parser.error("--runs must be at least 1")
    require_compiled_kernels()
    workloads = options.workloads.resolve()
    command = [linkers_for("hello", workloads)[LIGATE], *options.options]

    def cost_of(link: Path) -> Cost:
        return time_linkers(link, [command], options.runs)[0]

    floor = cost_of(workloads / "hello.args")
    print(
        "\n| Input | Wall (ms) | Peak (MiB) | Time | Memory | Net time | Net memory |\n| --- |"
        + " ---: |" * 6
    )
    worst = 0.0
    for dimension, (_, count) in DIMENSIONS.items():
        small, large = (cost_of(prepared(workloads, dimension, each)) for each in (count, 10 * count))
        ratios = [large.wall / small.wall, large.mebibytes / small.mebibytes]
        worst = max(worst, *ratios)
        ratios.append((large.wall - floor.wall) / (small.wall - floor.wall))
        ratios.append((large.mebibytes - floor.mebibytes) / (small.mebibytes - floor.mebibytes))
        print_row(
            f"{count:,} and {10 * count:,} {dimension}",
            f"{small.wall * 1e3:,.0f} and {large.wall * 1e3:,.0f}",
            f"{small.mebibytes:,.0f} and {large.mebibytes:,.0f}",
            *(f"{ratio:.1f}" for ratio in ratios),
        )
    return int(worst > LIMIT)


if __name__ == "__main__":
    sys.exit(main())
