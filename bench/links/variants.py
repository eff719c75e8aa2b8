"""Links that add options to another link."""

import re
from collections import Counter
from collections.abc import Callable

from bench.links.workshop import Arguments, Workshop

Recipe = Callable[[Workshop], Arguments]

EXPORTED_NAMES = 50_000


def with_options(base: str, *options: str) -> Recipe:
    """`{folder}` in an option stands for the link's own folder."""
    return lambda shop: [*shop.arguments_of(base), *(each.format(folder=shop.folder) for each in options)]


def relocatable(shop: Workshop) -> Arguments:
    archives = [word for word in shop.arguments_of("libllvm") if word.endswith(".a")]
    return ["-r", "-m", "elf_x86_64", "--whole-archive", *archives]


def sections_script(shop: Workshop) -> Arguments:
    """GNU ld prints its built-in script between two rules."""
    script = re.split(r"={20,}", shop.run("ld.bfd", "-pie", "--verbose"))[1]
    return [*shop.arguments_of("clang"), "-T", str(shop.write("default.ld", script))]


def _llvm_exports(shop: Workshop) -> list[str]:
    library = shop.run("llvm-config-19", "--link-shared", "--libfiles").strip()
    listing = shop.run("nm", "-D", "--defined-only", "--without-symbol-versions", library)
    return sorted({name for _, kind, name in map(str.split, listing.splitlines()) if kind != "A"})


def _with_version_script(shop: Workshop, lines: list[str]) -> Arguments:
    exported = "".join(f"    {line};\n" for line in lines)
    script = shop.write("exports.map", f"LLVM {{\n  global:\n{exported}  local: *;\n}};\n")
    return [*shop.arguments_of("libllvm"), f"--version-script={script}", "--undefined-version"]


def version_names(shop: Workshop) -> Arguments:
    return _with_version_script(shop, _llvm_exports(shop)[:EXPORTED_NAMES])


def version_patterns(shop: Workshop) -> Arguments:
    """The largest classes, by a mangled prefix, by any part of a name, or as C++ spells them."""
    found = (re.match(r"_ZN4llvm(\d+)(\w+)", name) for name in _llvm_exports(shop))
    counts = Counter(match[2][: int(match[1])] for match in found if match)
    classes = [name for name, _ in counts.most_common(200)]
    prefixes = [f"_ZN4llvm{len(name)}{name}*" for name in classes[:150]]
    parts = [f"*{len(name)}{name}*" for name in classes[150:175]]
    spelled = " ".join(f"llvm::{name}::*;" for name in classes[175:])
    return _with_version_script(shop, ["LLVM*", *prefixes, *parts, f'extern "C++" {{ {spelled} }}'])
