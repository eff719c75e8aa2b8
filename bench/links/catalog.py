"""Every benchmark link. NAME.args holds its command line, one argument a line, without -o."""

import sys
from pathlib import Path
from typing import NamedTuple

from bench.links import programs, variants
from bench.links.variants import Recipe, with_options
from bench.links.workshop import Workshop


class Link(NamedTuple):
    summary: str
    recipe: Recipe | None = None  # None if prepare-links makes it
    base: str = ""  # the link whose inputs it uses
    times_gnu_ld: bool = False  # which takes seconds over a large link
    lld_options: tuple[str, ...] = ()  # what lld needs to do the same work as the others


def _variant(base: str, *options: str) -> Link:
    shown = " ".join(options).replace("{folder}/", "")
    return Link(f"`{base}` with `{shown}`", with_options(base, *options), base)


LINKS = {
    "hello": Link("One C object, as a PIE", times_gnu_ld=True),
    "static": Link("One C object, with static glibc", programs.static_c, times_gnu_ld=True),
    "python": Link("CPython from its static library, with debug information", times_gnu_ld=True),
    "rust": Link("A debug build of a Rust program with four crates", programs.rust),
    "objects": Link("20,000 small C objects", programs.small_objects),
    "libllvm": Link("All of LLVM 19's static libraries, as one shared object"),
    "clang": Link("A C compiler from Clang's and LLVM's static libraries, with `--gc-sections`"),
    "templates": Link(
        "100 renamed copies of a C++ object that is full of templates, at `-O0 -g`", programs.templates
    ),
    "debug": Link(
        "Renamed copies of the debug `libstdc++.a`: 1 GB of debug information", programs.debug_libraries
    ),
    "aarch64": Link("`clang` for AArch64", programs.aarch64_clang),
    "thunks": Link(
        "`aarch64` with 64 MiB of padding, so that calls need thunks", programs.aarch64_thunks, "aarch64"
    ),
    "icf": _variant("clang", "--icf=all"),
    "map": _variant("clang", "-Map={folder}/clang.map"),
    "script": Link("`clang` with GNU ld's default `SECTIONS` script", variants.sections_script, "clang"),
    "relocatable": Link("`libllvm`'s archives with `-r`", variants.relocatable, "libllvm"),
    "version-names": Link(
        "`libllvm` with a version script of 50,000 names", variants.version_names, "libllvm"
    ),
    "version-patterns": Link(
        "`libllvm` with a version script of 200 patterns, 25 of them C++",
        variants.version_patterns,
        "libllvm",
    ),
    "gdb-index": _variant("templates", "--gdb-index"),
    "zlib": _variant("templates", "--compress-debug-sections=zlib"),
    "zstd": _variant("templates", "--compress-debug-sections=zstd"),
    "zlib-inputs": Link(
        "`templates` from objects with compressed debug sections", programs.compressed_inputs, "templates"
    ),
    "mac-hello": Link("One C object, for arm64 macOS like the rest"),
    "mac-llvm": Link("LLVM 23's static libraries, with `-all_load`"),
    "mac-exports": Link("A million exported functions"),
    "mac-dead-strip": _variant("mac-llvm", "-dead_strip"),
    "mac-no-dedup": _variant("mac-llvm", "-no_deduplicate"),
    "mac-dedup": Link(
        "`mac-llvm` again, with ld64.lld told to fold functions as the others do",
        with_options("mac-llvm"),
        "mac-llvm",
        lld_options=("--icf=safe",),
    ),
    "mac-no-exports": _variant("mac-llvm", "-no_exported_symbols"),
    "mac-debug": Link("`templates`, with a debug map", programs.mac_templates),
}


def prepare(workloads: Path, name: str) -> None:
    link, path = LINKS[name], workloads / f"{name}.args"
    if path.exists():
        return
    if not link.recipe:
        sys.exit(f"{path} is missing: run bench/prepare-links first")
    if link.base:
        prepare(workloads, link.base)
    print(f"Preparing {path}", file=sys.stderr)
    path.write_text("".join(f"{word}\n" for word in link.recipe(Workshop(workloads, name))))
