"""Build a small x86-64 Linux kernel with a linker, boot it in QEMU, and load a module.

    python -m bench.linux build/workloads ld.ligate

The source is Debian's linux-source package. Objects stay in WORKLOADS/linux, so a later run only links.
"""

import argparse
import os
import shutil
import sys
from pathlib import Path

from bench.conformance import CheckError, run, tail
from bench.links.workshop import PROGRAMS

# On top of tinyconfig: a console; relocations, for which the kernel reads --emit-relocs; and modules.
OPTIONS = """64BIT PRINTK TTY SERIAL_8250 SERIAL_8250_CONSOLE RELOCATABLE RANDOMIZE_BASE
    MODULES BLK_DEV_INITRD BINFMT_ELF"""
LINKED = (
    "vmlinux.o",
    "vmlinux",
    "arch/x86/entry/vdso/vdso64.so.dbg",
    "arch/x86/realmode/rm/realmode.elf",
    "arch/x86/boot/compressed/vmlinux",
    "arch/x86/boot/setup.elf",
    "greeting/greeting.ko",
)
EXPECTED = ("Linux version ", "the module says 42", "the vDSO tells the time")


def unpack(folder: Path) -> Path:
    source = folder / "source"
    if not source.exists():
        archives = sorted(Path("/usr/src").glob("linux-source-*.tar.xz"))
        if not archives:
            raise CheckError("there is no kernel source in /usr/src: install linux-source")
        partial = folder / "unpacking"
        partial.mkdir(parents=True, exist_ok=True)
        run("tar", "-xf", archives[-1], "-C", partial, "--strip-components=1")
        partial.rename(source)
    return source


def build(source: Path, objects: Path, linker: str) -> None:
    make = ("make", "-C", source, f"O={objects}", f"LD={linker}", f"-j{os.cpu_count()}")
    if not (objects / ".config").exists():
        run(*make, "tinyconfig")
    switches = [word for name in OPTIONS.split() for word in ("--enable", name)]
    run(source / "scripts/config", "--file", objects / ".config", *switches)
    for name in LINKED:
        (objects / name).unlink(missing_ok=True)
    module = objects / "greeting"
    module.mkdir(exist_ok=True)
    shutil.copy2(PROGRAMS / "greeting.c", module)
    (module / "Kbuild").write_text("obj-m := greeting.o\n")
    log = run(*make, "olddefconfig") + run(*make, "bzImage", "modules") + run(*make, f"M={module}", "modules")
    (objects / "build.log").write_text(log)
    if complaints := [line for line in log.splitlines() if f"{Path(linker).name}: warning" in line]:
        raise CheckError(tail("\n".join(complaints)))


def boot(objects: Path) -> str:
    """Return what the console shows. When init exits the kernel panics, which ends the emulator."""
    init, listing, archive = objects / "first-process", objects / "initramfs.list", objects / "initramfs"
    run("gcc", "-static", "-O2", PROGRAMS / "init.c", "-o", init)
    files = f"file /init {init} 755 0 0\nfile /greeting.ko {objects}/greeting/greeting.ko 644 0 0\n"
    listing.write_text("dir /dev 755 0 0\nnod /dev/console 600 0 0 c 5 1\n" + files)
    run("sh", "-c", '"$0" "$1" > "$2"', objects / "usr/gen_init_cpio", listing, archive)
    machine = ("-nodefaults", "-display", "none", "-serial", "stdio", "-no-reboot", "-m", "256")
    system = ("-kernel", objects / "arch/x86/boot/bzImage", "-initrd", archive)
    return run("qemu-system-x86_64", *machine, *system, "-append", "console=ttyS0 panic=-1")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("workloads", type=Path, help="a folder for the source and the objects")
    parser.add_argument("linker", help="the linker, for the kernel's LD")
    options = parser.parse_args()
    folder = options.workloads.resolve() / "linux"
    try:
        if not (linker := shutil.which(options.linker)):
            raise CheckError(f"cannot find {options.linker}")
        build(unpack(folder), folder / "objects", os.path.abspath(linker))
        console = boot(folder / "objects")
        for expected in EXPECTED:
            if expected not in console:
                raise CheckError(f"the console does not show {expected!r}\n{tail(console)}")
    except CheckError as error:
        print(f"FAIL  linux: {error}")
        return 1
    banner = next(line for line in console.splitlines() if EXPECTED[0] in line)
    print(f"ok    linux: boots, loads a module and serves its vDSO\n      {banner}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
