"""Links that are ordinary but for their size: 100,000 inputs, and an output over 4 GiB.

python -m bench.damage.sizes DIR    needs 9 GB there for a while
"""

import struct
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.damage.samples import SOURCES, mac_target
from ligate.core.buffers import SMALL
from ligate.formats.elf.image import Elf

PLACEHOLDER = 0x5EED5EED
COUNTING = f"""
    extern long total;
    int number_000000 = {PLACEHOLDER};
    __attribute__((constructor)) static void add(void) {{ total += number_000000; }}
"""
HUGE_SIZE = (4 << 30) + (64 << 20)
HUGE = '.section .ldata,"awl"\n.globl huge\nhuge: .byte 0\n.section .note.GNU-stack,""\n'
READING_HUGE = f"""
    extern char huge[];
    char after[1 << 17] = {{3}}, *far = huge + {HUGE_SIZE - 1}L;
    int main(void) {{ return !(huge[0] == 1 && *far == 2 && after[0] == 3); }}
"""


def _run(folder: Path, *command: str) -> str:
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout


def _compile(folder: Path, name: str, source: str, *flags: str) -> bytes:
    (folder / name).write_text(source)
    _run(folder, "clang-19", "-c", *flags, name, "-o", f"{Path(name).stem}.o")
    return (folder / name).with_suffix(".o").read_bytes()


def _write_many(folder: Path, count: int, triple: str) -> None:
    """`main.o` succeeds if each object that `objects` lists has added its number. A third get mapped."""
    template = _compile(folder, "template.c", COUNTING, f"--target={triple}")
    for number in range(count):
        contents = template.replace(b"000000", b"%06d" % number)
        with open(folder / f"{number}.o", "wb") as file:
            file.write(contents.replace(struct.pack("<I", PLACEHOLDER), struct.pack("<I", number)))
            file.truncate(len(contents) if number % 3 else SMALL)
    (folder / "objects").write_text("".join(f"{number}.o\n" for number in range(count)))
    main = f"long total; int main(void) {{ return total != {sum(range(count))}; }}"
    _compile(folder, "main.c", main, f"--target={triple}")


def link_many_elf_objects(folder: Path, count: int, open_files: int) -> None:
    """As objects, in an archive and in a thin one."""
    _write_many(folder, count, "x86_64-linux-gnu")
    limited = "prlimit", f"--nofile={open_files}"
    _run(folder, *limited, "ligate", "ar", "qc", "whole.a", "@objects")
    _run(folder, *limited, "ligate", "ar", "qcT", "thin.a", "@objects")
    if (listed := _run(folder, *limited, "ligate", "nm", "@objects").count(" D number_")) != count:
        raise RuntimeError(f"nm listed {listed} of {count} symbols")
    for inputs in ("@objects", "whole.a", "thin.a"):
        options = f"-Wl,--whole-archive,{inputs},--no-whole-archive"
        _run(folder, *limited, "clang-19", "-fuse-ld=ligate", "main.o", options, "-o", "program")
        _run(folder, "./program")


def link_many_macho_objects(folder: Path, count: int, open_files: int) -> None:
    _write_many(folder, count, "x86_64-apple-macos11")
    inputs = "main.o", "-filelist", "objects", str(SOURCES / "libSystem.tbd")
    _run(folder, "prlimit", f"--nofile={open_files}", "ld64.ligate", *mac_target("x86_64").split(), *inputs)
    _run(folder, "ligate", "dyld", "a.out")


def link_huge_output(folder: Path) -> None:
    """One section of the input is larger than 4 GiB. It is sparse there, and not in the output."""
    data = bytearray(_compile(folder, "huge.s", HUGE))
    image = Elf(memoryview(bytes(data)))
    index = next(each.index for each in image.sections if each.name == b".ldata")
    struct.pack_into("<QQ", data, image.header["e_shoff"] + 64 * index + 24, len(data), HUGE_SIZE)
    with open(folder / "huge.o", "wb") as file:
        file.write(data + b"\1")
        file.seek(len(data) + HUGE_SIZE - 1)
        file.write(b"\2")
    _compile(folder, "main.c", READING_HUGE, "-g", "-mcmodel=medium")
    _run(folder, "clang-19", "-fuse-ld=ligate", "-Wl,--build-id", "huge.o", "main.o", "-o", "program")
    _run(folder, "./program")
    symbols = _run(folder, "ligate", "nm", "program")
    if (folder / "program").stat().st_size < HUGE_SIZE or symbols != _run(folder, "nm", "program"):
        raise RuntimeError("the output is too small, or its symbols are not as GNU nm reads them")
    _run(folder, "ligate", "strip", "program")
    _run(folder, "./program")


def main() -> None:
    checks = {
        "100,000 ELF objects, 1,024 open files": lambda at: link_many_elf_objects(at, 100_000, 1024),
        "100,000 Mach-O objects, 1,024 open files": lambda at: link_many_macho_objects(at, 100_000, 1024),
        "an ELF output over 4 GiB": link_huge_output,
    }
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    for name, check in checks.items():
        began = time.monotonic()
        with TemporaryDirectory(dir=sys.argv[1]) as folder:
            check(Path(folder))
        print(f"ok: {name} ({time.monotonic() - began:.0f} s)", flush=True)


if __name__ == "__main__":
    main()
