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


def generated_macho(item: str, items_each: int = 0) -> Callable[[Workshop, int], Arguments]:
    """The same as a dylib for arm64 macOS. With `items_each`, the count is of objects instead."""

    def recipe(shop: Workshop, count: int) -> Arguments:
        lines = (item.replace("#", f"_THIS__{number}") for number in range(items_each or count // OBJECTS))
        source = shop.write("items.s", ".subsections_via_symbols\n.p2align 2\n" + "\n".join(lines) + "\n")
        contents = shop.compile("items.o", "clang-19", "--target=arm64-apple-macos14", source).read_bytes()
        copies = range(count if items_each else OBJECTS)
        objects = [shop.write(f"{n}.o", contents.replace(b"THIS_", b"%05d" % n)) for n in copies]
        return [*shop.arguments_of("mac-hello"), "-dylib", *map(str, objects)]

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
    "mac-objects": (generated_macho(".globl #\n#: bl #", 4), 2_000),
    "mac-symbols": (generated_macho(".globl #\n#: bl #"), 100_000),
    "mac-strings": (generated_macho('.cstring\nl#: .asciz "#"\n.text\nadrp x0, l#@PAGE'), 200_000),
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
    parser.add_argument("--dimensions", nargs="+", choices=DIMENSIONS, default=DIMENSIONS)
    parser.add_argument("--options", type=shlex.split, default=[], help="more options for every link")
    options = parser.parse_args()
    if options.runs < 1:
        parser.error("--runs must be at least 1")
    require_compiled_kernels()
    workloads = options.workloads.resolve()

    def cost_of(link: Path, smallest: str) -> Cost:
        command = [linkers_for(smallest, workloads)[LIGATE], *options.options]
        return time_linkers(link, [command], options.runs)[0]

    print(
        "\n| Input | Wall (ms) | Peak (MiB) | Time | Memory | Net time | Net memory |\n| --- |"
        + " ---: |" * 6
    )
    worst = 0.0
    for dimension in options.dimensions:
        count, smallest = DIMENSIONS[dimension][1], "mac-hello" if dimension.startswith("mac-") else "hello"
        floor = cost_of(workloads / f"{smallest}.args", smallest)
        small, large = (cost_of(prepared(workloads, dimension, n), smallest) for n in (count, 10 * count))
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
