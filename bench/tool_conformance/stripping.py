"""What is checked of strip: other tools see the same program in the stripped file, and it runs."""

import re
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.conformance import CheckError, run
from bench.tool_conformance.checks import LIGATE, Check, Comparison, difference, output_of
from bench.tool_conformance.corpus import ARCHIVE, ELF, LINKED, MACHO, OBJECT, File

EMULATORS = {
    "amd64": [],
    "arm64": ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"],
    "i386": ["qemu-i386", "-L", "/usr/i686-linux-gnu"],
}
PROGRAM_PACKAGES = ("coreutils", "busybox-static", "fzf", "hexyl")
# Debian has stripped its programs. These sections are left, and removing them has each file rebuilt.
LEFTOVERS = "-R .gnu_debuglink -R .gnu_debugaltlink -R .comment"
DYLD_TABLES = (
    "--bind --lazy-bind --weak-bind --rebase --exports-trie --chained-fixups --function-starts --data-in-code"
)

Judge = Callable[[File, Path, Path], str]  # of the original, the stripped copy and WORKLOADS


def _stripped(options: str, judge: Judge, file: File, workloads: Path) -> str:
    with TemporaryDirectory() as folder:
        copy = Path(folder) / file.path.name
        try:
            run(LIGATE, "strip", *options.split(), file.path, "-o", copy)
            return judge(file, copy, workloads)
        except CheckError as failure:
            return str(failure)


def _compare(command: str, before: Path, after: Path, noise: bytes = b"^$") -> str:
    texts = [output_of(*command.split(), each).replace(bytes(each), b"") for each in (before, after)]
    return difference(*(re.sub(noise, b"", text, flags=re.MULTILINE) for text in texts))


def _complaints(path: Path) -> int:
    return subprocess.run(["readelf", "-aW", path], capture_output=True, check=False).stderr.count(b"\n")


def _judge_elf(options: str, file: File, copy: Path, _workloads: Path) -> str:
    """GNU strip keeps the same sections, with the same contents and relocations."""
    theirs = copy.with_name("theirs")
    run(file.binutils_prefix + "strip", *options.split(), file.path, "-o", theirs)
    if _complaints(copy) > _complaints(file.path):
        return "readelf complains of it"
    objdump = file.binutils_prefix + "objdump"
    if file.kind != LINKED:
        return _compare(f"{objdump} -sr", theirs, copy) or _compare("nm -g", file.path, copy)
    return _compare(f"{objdump} -s", theirs, copy) or _compare(f"{objdump} -pTR", file.path, copy)


def _judge_program(file: File, copy: Path, _workloads: Path) -> str:
    before, after = (run(*EMULATORS[file.machine], each, "--help", check=False) for each in (file.path, copy))
    return difference(before.replace(str(file.path), "").encode(), after.replace(str(copy), "").encode())


def _judge_macho(file: File, copy: Path, workloads: Path) -> str:
    if file.kind == ARCHIVE:
        run(workloads / "bin/apple-libtool", "-static", "-o", copy.with_name("again.a"), copy)
        return _compare("llvm-nm-19 -gm", file.path, copy)
    architectures = run("llvm-lipo-19", "-archs", copy).split()
    sizes = [word for each in architectures for word in ("-a", each, "65536")]
    run(workloads / "bin/apple-codesign_allocate", "-i", copy, *sizes, "-o", copy.with_name("allocated"))
    objdump = "llvm-objdump-19 -m --arch=all"
    is_library = "EXECUTE" not in run(*objdump.split(), "--private-header", copy)
    return (
        _compare(f"{objdump} {DYLD_TABLES}", file.path, copy)
        or _compare(f"{objdump} --indirect-symbols", file.path, copy, rb"(?<=^0x[0-9a-f]{16}) +\d+")
        or _compare(f"llvm-nm-19 --arch=all -m {'-g' if is_library else '-u'}", file.path, copy)
    )


def _is_program(file: File) -> bool:
    """Go's programs hang under qemu, stripped or not."""
    is_runnable = file.path.name != "fzf" or not EMULATORS[file.machine]
    return is_runnable and file.path.parent.name in PROGRAM_PACKAGES and file.path.suffix != ".so"


def _check(options: str, what: str, applies: Callable[[File], bool], judge: Judge) -> Check:
    return Check(
        f"strip {options.removesuffix(LEFTOVERS)}({what})", applies, partial(_stripped, options, judge)
    )


def _is_linked_elf(file: File) -> bool:
    return (file.format, file.kind) == (ELF, LINKED) and file.path.suffix != ".debug"


CHECKS: list[Check | Comparison] = [
    _check(f"-s {LEFTOVERS}", "elf programs run", _is_program, _judge_program),
    *(
        _check(options, "linked elf", _is_linked_elf, partial(_judge_elf, options))
        for options in (f"-s {LEFTOVERS}", f"-S {LEFTOVERS}")
    ),
    _check(
        "--strip-unneeded ",
        "elf objects",
        lambda file: file.format == ELF and file.kind in (OBJECT, ARCHIVE),
        partial(_judge_elf, "--strip-unneeded"),
    ),
    *(
        _check(f"{options} ", MACHO, lambda file: file.format == MACHO, _judge_macho)
        for options in ("-s", "-S", "-x")
    ),
]
