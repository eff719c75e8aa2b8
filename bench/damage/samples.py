"""The intact files that the fuzzer damages. They are tiny, so that a case takes a millisecond or two."""

import shlex
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

SOURCES = Path(__file__).with_name("sources")
ELF_TARGETS = {"x86_64": "-fcf-protection", "aarch64": "-mbranch-protection=standard", "i386": ""}
MAC_TARGETS = {"x86_64": "11.0", "arm64": "13.0"}  # the first has opcodes, and the second chained fixups
CLANG = "clang-19 -c -O1 -fno-inline -ffile-compilation-dir=."
AR = "llvm-ar-19 qcsD"
ELF_RECORD = "-shared --gc-sections --icf=all x86_64-rich.o x86_64-library.so gnu.a"
MACHO_RECORD = "-dylib -undefined dynamic_lookup -dead_strip arm64-rich.mo arm64-library.dylib darwin.a"


def mac_target(architecture: str) -> str:
    return f"-arch {architecture} -platform_version macos {MAC_TARGETS[architecture]} 14.0"


def build_samples(folder: Path) -> None:
    """ELF objects end in `.o`, and Mach-O objects in `.mo`."""
    shutil.copytree(SOURCES, folder, dirs_exist_ok=True)
    (folder / "usr/lib").mkdir(parents=True, exist_ok=True)
    shutil.copy(folder / "libSystem.tbd", folder / "usr/lib/libSystem.B.tbd")
    for command in (*_elf_commands(), *_macho_commands()):
        subprocess.run(shlex.split(command), cwd=folder, check=True)


def _elf_commands() -> Iterator[str]:
    for name, flags in ELF_TARGETS.items():
        clang = f"{CLANG} --target={name}-linux-gnu {flags}"
        yield f"{clang} -fPIC -ffunction-sections rich.cc -o {name}-rich.o"
        yield f"{clang} -fno-pic -fcommon -g plain.c -o {name}-plain.o"
        yield f"{clang} -fPIC -ftls-model=initial-exec library.c -o {name}-library.o"
    clang = f"{CLANG} --target=x86_64-linux-gnu"
    yield f"{clang} {ELF_TARGETS['x86_64']} -fPIC -ffunction-sections -DEDITED rich.cc -o after.o"
    yield "gcc -c rare.s -o rare.o"
    yield f"{clang} -fno-pic user.c -o x86_64-user.o"
    yield f"{clang} -fPIC member.c -o x86_64-member.o"
    yield f"{clang} -fPIC -flto member.c -o bitcode.o"
    yield f"{clang} -fPIC -gdwarf-4 -ggnu-pubnames -ffunction-sections rich.cc -o dwarf4.o"
    yield f"{clang} -fPIC -g -ffunction-sections rich.cc -o dwarf5.o"
    yield f"{clang} -fPIC -g -gz=zlib -Wa,--crel,--allow-experimental-crel rich.cc -o compact.o"
    yield "llvm-objcopy-19 --compress-debug-sections=zstd dwarf5.o zstd.o"
    yield "gcc -c -O1 -fPIC -flto -frandom-seed=1 member.c -o gimple.o"
    lld = "ld.lld-19 -z max-page-size=64 --hash-style=both --build-id"
    for name in ELF_TARGETS:
        versioned = "-shared --version-script library.versions --undefined-version -soname library.so"
        yield f"{lld} {versioned} -z pack-relative-relocs {name}-library.o -o {name}-library.so"
    yield f"{lld} -e main -rpath $ORIGIN x86_64-user.o x86_64-member.o x86_64-library.so -o program.elf"
    yield "cp x86_64-library.so library.so"
    yield "cp x86_64-library.o a_member_with_a_long_name.o"
    members = "x86_64-member.o a_member_with_a_long_name.o"
    yield f"{AR} --format=gnu gnu.a {members}"
    yield f"{AR} --format=bsd bsd.a {members}"
    yield f"{AR} --thin thin.a {members}"
    yield f"{AR} intermediate.a bitcode.o gimple.o"
    yield f"ld.ligate {ELF_RECORD} --explain elf.explain -o recorded"


def _macho_commands() -> Iterator[str]:
    for name in MAC_TARGETS:
        clang = f"{CLANG} --target={name}-apple-macos11.0"
        yield f"{clang} rich.cc -o {name}-rich.mo"
        yield f"{clang} -fcommon -g plain.c -o {name}-plain.mo"
        yield f"{clang} classes.m -o {name}-classes.mo"
        for source in ("library", "user", "member"):
            yield f"{clang} {source}.c -o {name}-{source}.mo"
        lld = f"ld64.lld-19 {mac_target(name)} {'-fixup_chains' * (name == 'arm64')} libSystem.tbd"
        library = f"{name}-library.dylib"
        yield f"{lld} -dylib -install_name @rpath/{library} {name}-library.mo -o {library}"
        yield f"{lld} -rpath @loader_path {name}-user.mo {library} -o {name}-program.macho"
    umbrella = "-dylib -install_name umbrella.dylib -rpath @loader_path -reexport_library arm64-library.dylib"
    yield f"{lld} {umbrella} -o umbrella.dylib"
    yield f"{AR} --format=darwin darwin.a arm64-member.mo arm64-library.mo"
    yield "llvm-lipo-19 -create arm64-library.mo x86_64-library.mo -output objects.fat"
    yield f"ld64.ligate {mac_target('arm64')} {MACHO_RECORD} libSystem.tbd -explain macho.explain -o recorded"
