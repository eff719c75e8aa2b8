"""Which command is given which damaged sample, and how often."""

from collections.abc import Iterator
from typing import NamedTuple

from bench.damage.samples import ELF_TARGETS, MAC_TARGETS, mac_target

DAMAGED = "specimen"  # the name of the file, which stands as {} in a command
STATE = "incremental state"
LD = "ld.ligate -nostdlib --sysroot=. -L."
OUT = "--threads=1 -o out"


class Scenario(NamedTuple):
    format: str
    sample: str
    command: str
    weight: float
    is_text: bool = False
    fails: bool = False  # even with the sample intact: the diagnosis of an error reads the inputs too

    @property
    def words(self) -> list[str]:
        return self.command.replace("{}", DAMAGED).split()


def ld(arguments: str) -> str:
    return f"{LD} {arguments} {OUT}"


def ld64(arguments: str, architecture: str = "arm64") -> str:
    return f"ld64.ligate {mac_target(architecture)} -Z -syslibroot . {arguments} libSystem.tbd {OUT}"


def _each(format: str, samples: str, weight: float, *commands: str, **traits: bool) -> Iterator[Scenario]:
    """`weight` is shared among all pairs of a sample and a command."""
    pairs = [(sample, command) for sample in samples.split() for command in commands]
    return (Scenario(format, sample, command, weight / len(pairs), **traits) for sample, command in pairs)


def _elf_links() -> Iterator[Scenario]:
    for name in ELF_TARGETS:
        errata = "--fix-cortex-a53-843419 --fix-cortex-a53-835769" * (name == "aarch64")
        rich, library = f"{name}-rich.o", f"{name}-library.so"
        shared = f"-shared --eh-frame-hdr {errata} {{}}"
        commands = [
            shared,
            f"{shared} --gc-sections --icf=safe -z pack-relative-relocs {library}",
            f"{shared} -z muldefs {rich} --emit-relocs",
            f"-pie -e value --unresolved-symbols=ignore-all {{}} {library} -Map side --icf=all",
            "-r {}",
        ]
        yield from _each("ELF", rich, 4, *map(ld, commands))
        yield from _each("ELF", rich, 0.2, ld(f"{shared} --explain record"))
        yield from _each("ELF", rich, 0.1, ld(f"-e value {{}} {rich}"), fails=True)
        yield from _each("ELF", f"{name}-plain.o", 2, ld("-static {}"), ld("-r -d {}"), ld("-N {} -s"))
        yield from _each("ELF", library, 0.7, ld(f"-shared {rich} --as-needed {{}}"))
    yield from _each("ELF", "x86_64-plain.o", 0.5, ld("-T layout.lds {}"), ld("--oformat binary {}"))
    yield from _each("ELF", "x86_64-library.so", 2, ld("-e main x86_64-user.o x86_64-member.o {}"))
    yield from _each("ELF", "program.elf", 0.3, ld("-shared x86_64-library.o -z muldefs -R {}"))
    yield from _each("ELF", "dwarf4.o dwarf5.o", 2, ld("-shared --gdb-index {}"))
    yield from _each("ELF", "dwarf4.o dwarf5.o", 0.4, ld("-shared -z defs {}"), fails=True)
    yield from _each("ELF", "compact.o zstd.o", 2, ld("-shared {}"), ld("-r {}"))
    versioned = "-shared --version-script library.versions --undefined-version {}"
    links = (
        versioned,
        f"{versioned} --gc-sections -q",
        "-static {} --icf=all",
        "-pie {}",
        "-r {} --gc-sections -e old",
    )
    yield from _each("ELF", "rare.o", 4, *map(ld, links))
    options = [
        "--gc-sections --why-live=* --print-gc-sections --icf=all --print-icf-sections --cref -y value",
        "--compress-debug-sections=zlib --separate-debug-file=debug --build-id",
        "--symbol-ordering-file elf.names --sort-section=name --wrap=puts --dynamic-list dynamic.list",
        "-T inserted.lds --unique --hash-style=sysv -z nosectionheader",
    ]
    yield from _each("ELF", "dwarf5.o", 2, *(ld(f"-shared {{}} {each}") for each in options))


def _macho_links() -> Iterator[Scenario]:
    for name in MAC_TARGETS:
        dylib = "-dylib -undefined dynamic_lookup {}"
        commands = dylib, f"{dylib} -dead_strip {name}-library.dylib", f"{dylib} -map side", "-r {}"
        yield from _each("Mach-O", f"{name}-rich.mo", 4, *(ld64(each, name) for each in commands))
        yield from _each("Mach-O", f"{name}-rich.mo", 0.2, ld64(f"{dylib} -explain record", name))
        yield from _each("Mach-O", f"{name}-classes.mo", 1.5, ld64(dylib, name), ld64("-r {}", name))
        yield from _each("Mach-O", f"{name}-plain.mo", 2, ld64("{}", name), ld64("-r {}", name))
        yield from _each("Mach-O", f"{name}-plain.mo", 0.2, ld64(f"{{}} {name}-plain.mo", name), fails=True)
        yield from _each("Mach-O", f"{name}-library.dylib", 1.5, ld64(f"{name}-user.mo {{}}", name))
    options = [
        "-dead_strip -why_live * -order_file macho.order -exported_symbols_list macho.names",
        "-flat_namespace -alias_list macho.aliases -x -no_fixup_chains -interposable",
        "-no_compact_unwind -rename_section __TEXT __text __TEXT __code -verbose_deduplicate",
    ]
    bundle = "-bundle -undefined dynamic_lookup {}"
    yield from _each("Mach-O", "arm64-rich.mo", 1.5, *(ld64(f"{bundle} {each}") for each in options))
    uses = "-dylib arm64-user.mo -reexport_library {}", "-flat_namespace arm64-user.mo {}"
    yield from _each("Mach-O", "arm64-library.dylib", 0.6, *map(ld64, uses))
    yield from _each("Mach-O", "umbrella.dylib objects.fat", 1, ld64("arm64-user.mo {}"))


def _tools() -> Iterator[Scenario]:
    objects, images = "x86_64-rich.o i386-plain.o compact.o", "x86_64-library.so i386-library.so program.elf"
    anywhere = "nm -aSn {}", "nm -C --json {}", "objdump -x {}", "strip {} -o out", "strip -S {} -o out"
    elf = "readelf -aW {}", "readelf -a --json {}", "readelf -x1 -p2 {}", "strip --only-keep-debug {} -o out"
    yield from _each("ELF", f"{objects} {images}", 10, *anywhere, *elf)
    yield from _each("ELF", images, 4, "nm -D {}", "objdump -TR {}", "readelf -DsrI {}")
    yield from _each("ELF", "program.elf library.so", 1, "audit --sysroot . --all {}")
    yield from _each("ELF", "library.so", 0.3, "exports {} --sysroot . --used-by program.elf")
    objects = "arm64-rich.mo x86_64-classes.mo objects.fat"
    images = "arm64-library.dylib x86_64-library.dylib arm64-program.macho x86_64-program.macho"
    yield from _each("Mach-O", f"{objects} {images}", 8, *anywhere[:3], "nm -m {}", "strip -x {} -o out")
    tables = "objdump -m --exports-trie --bind --lazy-bind --weak-bind --rebase --indirect-symbols {}"
    info = "dyld_info -platform -segments -linked_dylibs -inits -exports -imports -fixups {}"
    unchecked = "dyld_info -no_validate -fixup_chains -opcodes -function_starts -fixups {}"
    yield from _each("Mach-O", images, 7, tables, info, unchecked, "objdump --json -xR {}", anywhere[3])
    programs = "arm64-program.macho x86_64-program.macho"
    yield from _each("Mach-O", programs, 1, "dyld --check --syslibroot . {}", "audit --syslibroot . {}")
    yield from _each("ELF", "x86_64-plain.o aarch64-library.so", 0.4, "objdump -dr {}")
    yield from _each("Mach-O", "arm64-plain.mo x86_64-program.macho", 0.4, "objdump -dr {}")


def _archives() -> Iterator[Scenario]:
    links = ld("-e main x86_64-user.o {}"), ld("-shared --whole-archive {}")
    yield from _each("archive", "gnu.a bsd.a thin.a", 3, *links)
    yield from _each("archive", "darwin.a", 2, ld64("arm64-user.mo {}"), ld64("-dylib -ObjC -all_load {}"))
    yield from _each("archive", "gnu.a bsd.a thin.a darwin.a", 4, "ar tv {}", "ar s {}", "nm -s {}")
    yield from _each("archive", "gnu.a darwin.a", 1, "strip -S {} -o out", "ar x --output extracted {}")
    yield from _each("archive", "intermediate.a", 2, "ar s {}", "nm {}")


def _texts() -> Iterator[Scenario]:
    def each(format: str, samples: str, weight: float, *commands: str) -> Iterator[Scenario]:
        return _each(format, samples, weight, *commands, is_text=True)

    yield from each("tbd", "v3.tbd v4.tbd v5.tbd", 7, ld64("arm64-user.mo {}"))
    yield from each("linker script", "layout.lds paged.lds inserted.lds", 7, ld("-T {} x86_64-plain.o"))
    yield from each("linker script", "group.lds", 1, ld("-e main x86_64-user.o {}"))
    library, dylib = "-shared x86_64-rich.o", "-dylib -undefined dynamic_lookup arm64-rich.mo"
    yield from each("list", "library.versions", 2, ld(f"{library} x86_64-library.o --version-script {{}}"))
    yield from each("list", "dynamic.list", 1, ld(f"{library} --dynamic-list {{}}"))
    names = ld(f"{library} --symbol-ordering-file {{}}"), ld(f"{library} --retain-symbols-file {{}}")
    yield from each("list", "elf.names", 0.3, *names, "strip -w --keep-symbols {} x86_64-rich.o -o out")
    exports = ld64(f"{dylib} -exported_symbols_list {{}}"), ld64(f"{dylib} -unexported_symbols_list {{}}")
    yield from each("list", "macho.names", 1, *exports)
    yield from each("list", "macho.order", 0.4, ld64(f"{dylib} -order_file {{}}"))
    yield from each("list", "macho.aliases", 0.3, ld64(f"{dylib} -alias_list {{}}"))
    yield from each("list", "macho.files", 0.1, ld64("-filelist {}"))
    yield from each("response file", "elf.rsp", 1, ld("@{}"))
    yield from each("response file", "macho.rsp", 1, ld64("@{}"))
    yield from each("MRI script", "merge.mri", 0.3, "ar -M")


def _records() -> Iterator[Scenario]:
    questions = "why {} *value *member", "why --json {} *twin* *.a", "report {}"
    yield from _each("explain record", "elf.explain macho.explain", 3, *questions)
    yield from _each("explain record", "elf.explain", 0.4, "report elf.explain {}", "report --json {}")


def _incremental_links() -> Iterator[Scenario]:
    others = "x86_64-member.o x86_64-library.so --eh-frame-hdr --incremental"
    yield from _each("ELF", "after.o", 0.25, ld(f"-shared {{}} {others}"))
    yield from _each(STATE, "after.o", 0.25, ld(f"-shared edited.o {others}"))


SCENARIOS = [
    *_elf_links(),
    *_macho_links(),
    *_tools(),
    *_archives(),
    *_texts(),
    *_records(),
    *_incremental_links(),
]
