"""What is checked of nm, objdump and dyld_info."""

from bench.tool_conformance import dyld_info
from bench.tool_conformance.checks import Check, Comparison, output_of
from bench.tool_conformance.corpus import ARCHIVE, ELF, LINKED, MACHO, File

NM_FLAGS = (
    *("", "-a", "-ap", "-g", "-u", "--defined-only", "-n", "-r", "-anr", "-S", "-A", "-j", "-P", "-PA", "-C"),
    *("--size-sort", "-Sr --size-sort", "-a --size-sort", "-W", "-t d", "-f sysv"),
)
ELF_NM_FLAGS = (*NM_FLAGS, "-D", "-DC", "-DnS", "-DP", "-D -f sysv", "-s", "--special-syms")
MACHO_NM_FLAGS = (*NM_FLAGS, "-U", "-m", "-ma", "-mu", "-mC", "-m -arch all", "-A -arch all", "--print-armap")
OBJDUMP_FLAGS = ("-t", "-tC", "-h", "-p", "-r", "-rC", "-s")
ELF_OBJDUMP_FLAGS = (*OBJDUMP_FLAGS, "-T", "-TC", "-f", "-hs -j .data -j .rodata")
OTOOL_FLAGS = (
    *(
        "--indirect-symbols",
        "--exports-trie",
        "--bind",
        "--lazy-bind",
        "--weak-bind",
        "--rebase",
        "--dylibs-used",
    ),
    *("--dylib-id --rpaths --rebase --bind --exports-trie", "--function-starts", "--private-header"),
    *("-t", "-h", "-p", "-r", "-thpr --arch=all"),
)


def _is_dynamic(file: File) -> bool:
    """llvm-objdump stops at the first file that is not."""
    return file.kind == LINKED and b"There is no dynamic" not in output_of("readelf", "-d", file.path)


def _is_image(file: File) -> bool:
    return file.format == MACHO and file.kind != ARCHIVE


CHECKS: list[Check | Comparison] = [
    *(Comparison("nm", flags, "nm", ELF) for flags in ELF_NM_FLAGS),
    *(Comparison("nm", flags, "llvm-nm-19", MACHO) for flags in MACHO_NM_FLAGS),
    *(Comparison("objdump", flags, "llvm-objdump-19", ELF) for flags in ELF_OBJDUMP_FLAGS),
    *(Comparison("objdump", flags, "llvm-objdump-19", ELF, _is_dynamic) for flags in ("-R", "-RC")),
    *(Comparison("objdump", flags, "llvm-objdump-19", MACHO) for flags in OBJDUMP_FLAGS),
    *(Comparison("objdump", f"-m {flags}", "llvm-objdump-19", MACHO) for flags in OTOOL_FLAGS),
    Check("dyld_info agrees with llvm-objdump (macho)", _is_image, dyld_info.agrees_with_llvm),
    Check("dyld_info -validate_only (macho)", _is_image, dyld_info.is_valid),
]
