"""Links with inputs of their own. Each function makes the inputs, and returns the linker's arguments."""

import shutil
from pathlib import Path

from bench.links.workshop import PROGRAMS, Arguments, Word, Workshop, install, numbered

LIBRARY_COPIES = 56  # each has 19 MB of debug information
TEMPLATE_COPIES = 100
SMALL_OBJECTS = 20_000
# Templates that live in headers alone carry this name, so each copy of words.cpp gets its own.
TEMPLATE_TOKEN = "regex_traits"
PADDING = 64 << 20


def static_c(shop: Workshop) -> Arguments:
    return shop.link_command("gcc", "-static", shop.compile("primes.o", "gcc", PROGRAMS / "primes.c"))


def debug_libraries(shop: Workshop) -> Arguments:
    library = next(shop.debian("libstdc++6-12-dbg", "amd64").glob("**/debug/libstdc++.a"))
    listing = map(str.split, shop.run("nm", "--defined-only", library).splitlines())
    # Type n is the local symbol that names the COMDAT group of a constructor.
    names = {row[2] for row in listing if len(row) == 3 and (row[1].isupper() or row[1] in "un")}
    # The token is the ABI's namespace, so it renames many debug strings too.
    renames = "".join(
        f"{name} {name}.__cxx11\n" for name in sorted(names) if not name.startswith(("DW.ref", "_.stapsdt"))
    )
    shop.run("objcopy", f"--redefine-syms={shop.write('renames', renames)}", library, "libstdc++.a")
    copies = shop.copies(shop.folder / "libstdc++.a", "__cxx11", range(LIBRARY_COPIES))
    words = shop.compile("words.o", "g++", "-g", PROGRAMS / "words.cpp")
    return shop.link_command("g++", words, "-Wl,--whole-archive", *copies, "-Wl,--no-whole-archive")


def _template_objects(shop: Workshop, *compiler: Word) -> list[Path]:
    renames = [f"-D{name}={TEMPLATE_TOKEN}_{name}" for name in ("main", "count_words")]
    words = shop.compile("words.o", *compiler, "-g", *renames, PROGRAMS / "words.cpp")
    entries = [f"{numbered(TEMPLATE_TOKEN, copy).decode()}_main()" for copy in range(TEMPLATE_COPIES)]
    source = f"int {', '.join(entries)};\nint main() {{ return {' + '.join(entries)}; }}\n"
    main = shop.compile("main.o", *compiler, "-xc++", "-", text=source)
    return [main, *shop.copies(words, TEMPLATE_TOKEN, range(TEMPLATE_COPIES))]


def templates(shop: Workshop) -> Arguments:
    return shop.link_command("g++", *_template_objects(shop, "g++", "-ggnu-pubnames"))


def compressed_inputs(shop: Workshop) -> Arguments:
    def compressed(word: str) -> str:
        if not word.endswith("-words.o"):
            return word
        shop.run("objcopy", "--compress-debug-sections=zlib", word, Path(word).name)
        return str(shop.folder / Path(word).name)

    return [compressed(word) for word in shop.arguments_of("templates")]


def mac_templates(shop: Workshop) -> Arguments:
    hello = shop.arguments_of("mac-hello")
    target = hello[: hello.index("-syslibroot") + 2]
    clang = ("clang++-19", "--target=arm64-apple-macos14", "-isysroot", target[-1])
    return [*target, *map(str, _template_objects(shop, *clang)), "-lc++", "-lSystem"]


def small_objects(shop: Workshop, count: int = SMALL_OBJECTS) -> Arguments:
    step = shop.compile("step.o", "gcc", "-O1", PROGRAMS / "step.c").read_bytes()
    source = f"""#include <stdio.h>
        long step_00000(long);
        long step_{count:05}(long total) {{ return total; }}
        int main(void) {{ printf("%ld\\n", step_00000(0)); }}"""
    steps = [
        shop.write(f"{n}.o", step.replace(b"THIS_", b"%05d" % n).replace(b"NEXT_", b"%05d" % (n + 1)))
        for n in range(count)
    ]
    return shop.link_command("gcc", shop.compile("main.o", "gcc", "-xc", "-", text=source), *steps)


def rust(shop: Workshop) -> Arguments:
    install(*(f"librust-{crate}-dev" for crate in ("clap", "regex+default", "serde-json", "syn")))
    if not shutil.which("cargo"):
        install("cargo")
    shutil.copytree(PROGRAMS / "rust", shop.folder, dirs_exist_ok=True)
    # rustc's own choice of linker is dropped, and the rest is kept for the recorder.
    keeper = shop.write("cc", f"#!/bin/sh\nprintf '%s\\n' \"$@\" > '{shop.folder}/words'\nexec cc \"$@\"\n")
    keeper.chmod(0o755)
    crates = ("source.crates-io.replace-with='debian'", "source.debian.directory='/usr/share/cargo/registry'")
    options = [f"--config={setting}" for setting in crates]
    shop.run("cargo", "rustc", "-q", "--offline", *options, "--", "-Csave-temps", f"-Clinker={keeper}")
    words = (shop.folder / "words").read_text().splitlines()
    del words[words.index("-o") : words.index("-o") + 2]
    return shop.link_command("gcc", *(word for word in words if not word.startswith(("-B", "-fuse-ld"))))


def aarch64_clang(shop: Workshop) -> Arguments:
    install("g++-aarch64-linux-gnu")
    compiler = "aarch64-linux-gnu-g++"
    headers = shop.run("llvm-config-19", "--includedir").strip()
    main = shop.compile("clang.o", compiler, "-std=c++17", f"-I{headers}", PROGRAMS / "clang.cpp")
    wanted = {"libclang-19-dev": "libclang*.a", "llvm-19-dev": "libLLVM*.a", "libpolly-19-dev": "libPolly*.a"}
    archives = [
        path
        for package, pattern in wanted.items()
        for path in sorted(shop.debian(package, "arm64").glob(f"usr/lib/llvm-19/lib/{pattern}"))
    ]
    libraries = [
        min(shop.debian(package, "arm64").glob("**/lib*.so.*"))
        for package in ("zlib1g", "libzstd1", "libz3-4")
    ]
    search = [f"-Wl,-rpath,{library.parent}" for library in libraries]
    group: tuple[Word, ...] = ("-Wl,--gc-sections,--start-group", *archives, "-Wl,--end-group")
    return shop.link_command(compiler, main, *group, *libraries, *search)


def aarch64_thunks(shop: Workshop) -> Arguments:
    """Padding parts Clang's code from most of LLVM's, and takes the whole beyond a branch's 128 MiB."""
    source = f'.section .text.padding,"axR"\n.space {PADDING}\n.section .note.GNU-stack,""\n'
    padding = shop.compile("padding.o", "aarch64-linux-gnu-gcc", "-xassembler", "-", text=source)
    arguments = shop.arguments_of("aarch64")
    arguments.insert(next(at for at, word in enumerate(arguments) if "/libLLVM" in word), str(padding))
    return arguments
