"""What is checked of ar and ranlib, and builds that use them together with strip."""

import shutil
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from bench import mac_programs
from bench.conformance import CheckError, run
from bench.packages.sources import fetch
from bench.tool_conformance.checks import LIGATE, Check, Comparison, Scenario, difference, output_of
from bench.tool_conformance.corpus import ARCHIVE, ELF, MACHO, File

LUA_SCRIPT = "print(('%d'):format(select(2, pcall(error, 6 * 7))))"


def _same_listing(file: File, _workloads: Path) -> str:
    original = "ar" if file.format == ELF else "llvm-ar-19"
    return difference(output_of(original, "tv", file.path), output_of(LIGATE, "ar", "tv", file.path))


def _same_bytes_as_gnu(file: File, _workloads: Path) -> str:
    """Unpack it, and pack it again with both tools."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        output_of(LIGATE, "ar", "x", f"--output={folder}", file.path)
        members = [folder / each for each in output_of("ar", "t", file.path).decode().splitlines()]
        output_of(file.binutils_prefix + "ar", "rcsD", folder / "theirs.a", *members)
        output_of(LIGATE, "ar", "rcsD", folder / "ours.a", *members)
        is_same = (folder / "ours.a").exists() and (folder / "ours.a").read_bytes() == (
            folder / "theirs.a"
        ).read_bytes()
    return "" if is_same else "the archives differ"


def _same_index_as_apple(file: File, _workloads: Path) -> str:
    def index(path: Path) -> bytes:
        return b"\n".join(
            sorted(output_of("llvm-nm-19", "--print-armap", path).partition(b"\n\n")[0].splitlines())
        )

    with TemporaryDirectory() as folder:
        copy = Path(shutil.copy(file.path, folder))
        return run(LIGATE, "ranlib", copy, check=False) or difference(index(file.path), index(copy))


def _build_zlib(workloads: Path, folder: Path) -> None:
    """Its own tests run on the stripped programs, linked again from the stripped archive."""
    top = Path(shutil.copytree(fetch("zlib", workloads / "packages"), folder / "zlib"))
    tools = [f"AR={LIGATE} ar", f"RANLIB={LIGATE} ranlib"]
    run("env", "-C", top, *tools, "CFLAGS=-O1 -g", "./configure")
    if f"{LIGATE} ar rc libz.a" not in run("make", "-C", top, "static", "shared"):
        raise CheckError("the build used another archiver")
    run(LIGATE, "strip", top / "libz.a")
    run("make", "-C", top, "static")
    programs = [top / name for name in ("example", "minigzip", "examplesh", "minigzipsh")]
    run(LIGATE, "strip", *programs, top / "libz.so")
    if any(b".debug_info" in each.read_bytes() for each in [*programs, top / "libz.a", top / "libz.so"]):
        raise CheckError("debug information is left")
    run("make", "-C", top, "-o", "static", "-o", "shared", "teststatic", "testshared")


def _build_lua_for_macos(arch: str, workloads: Path, folder: Path) -> None:
    """Apple's linker takes our archive of our stripped objects, and makes the same code from it."""
    objects = mac_programs.objects(workloads, "lua", arch)
    target = [
        "-arch",
        arch,
        "-platform_version",
        "macos",
        "13.0",
        "14.0",
        "-syslibroot",
        f"{mac_programs.SYSROOT}/sdk",
    ]
    archive, program = folder / "liblua.a", folder / "lua"
    run(LIGATE, "ar", "rcs", archive, *objects)
    texts = []
    for options in ([], ["-S"], ["-x"]):
        if options:
            run(LIGATE, "strip", *options, archive)
        for loading in ([], ["-all_load"]):
            if messages := run(workloads / "bin/ld64", *target, *loading, archive, "-lSystem", "-o", program):
                raise CheckError(messages)
        texts.append(output_of("llvm-objdump-19", "-s", program))
    if fault := difference(texts[0], texts[1]) or difference(texts[0], texts[2]):
        raise CheckError(fault)
    run(LIGATE, "strip", program)
    run(
        workloads / "bin/apple-codesign_allocate",
        "-i",
        program,
        "-a",
        arch,
        "16384",
        "-o",
        folder / "allocated",
    )
    if (answer := run(LIGATE, "dyld", program, "-e", LUA_SCRIPT)) != "42\n":
        raise CheckError(f"Lua printed {answer}")


CHECKS: list[Check | Comparison] = [
    Check("ar tv", lambda file: file.kind == ARCHIVE, _same_listing),
    Check(
        "ar x, then rcsD (elf)", lambda file: (file.kind, file.format) == (ARCHIVE, ELF), _same_bytes_as_gnu
    ),
    Check("ranlib (macho)", lambda file: (file.kind, file.format) == (ARCHIVE, MACHO), _same_index_as_apple),
]
SCENARIOS = [
    Scenario("zlib, built with ar and strip", _build_zlib),
    *(
        Scenario(f"Lua for {arch} macOS, built with ar, strip and ld64", partial(_build_lua_for_macos, arch))
        for arch in mac_programs.ARCHITECTURES
    ),
]
