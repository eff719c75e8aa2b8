"""Files with every kind of symbol, built once, for the tests of nm, objdump, dyld_info and the API."""

import difflib
import functools
import os
import subprocess
from pathlib import Path

from commands import HANG_SECONDS
from mac_toolchain import MacToolchain
from toolchain import LIGATE, Toolchain

C_SOURCE = """
    int puts(const char *);
    extern int table[], absent __attribute__((weak));
    int common_block[4];
    __thread int per_thread = 1, per_thread_zero;
    static int counter = 3, zeroed;
    const int constant = 7;
    __attribute__((visibility("hidden"))) int hidden = 4;
    __attribute__((weak)) int weak_data = 5;
    int *inside_table = &table[3], *to_counter = &counter;
    __attribute__((weak)) int weak_function(void) { return counter++ + zeroed++; }
    __attribute__((constructor)) static void prepare(void) { counter = table[1]; }
    int main(void) { puts("hi"); return weak_function() + table[2] + per_thread + absent + hidden; }
"""
CXX_SOURCE = """
    namespace shapes {
    template <class T> struct Box { static T last; T get(); };
    template <class T> T Box<T>::last;
    template <class T> T Box<T>::get() { static int calls; return last + calls++; }
    int area(Box<Box<int> *> *, double) { return Box<int>().get(); }
    }
"""
ELF_ASSEMBLY = """
    .globl absolute, chooser; absolute = 0x1234; local_absolute = 5
    .text; .type chooser, %gnu_indirect_function; chooser: ret
    .protected guarded; .globl guarded; guarded: ret; .size guarded, . - guarded
    .weak weak_object_use; .type weak_object_use, %object
    .data; .dc.a weak_object_use, chooser - 8
    .section .notes.plain; in_plain: .byte 1
    .section .debug_names2; in_debug: .byte 1
    .section .writable, "w"; in_writable: .byte 1
"""
MACHO_ASSEMBLY = """
    .globl _absolute; _absolute = 0x1234; local_absolute = 5
    .text; .p2align 2; .globl _first, _second, _droppable; _first: nop
    .alt_entry _second; _second: nop; .no_dead_strip _first
    .weak_def_can_be_hidden _droppable; .weak_definition _droppable; _droppable: ret
    .globl _private_weak; .private_extern _private_weak; .weak_definition _private_weak; _private_weak: ret
    .data; .p2align 3; _differences: .quad _droppable - _first + 4
    .comm _aligned, 32, 4
    .linker_option "-lSystem"
"""
VERSIONED_SOURCE = """
    int table[8];
    int old_get(void) { return 1; }
    int new_get(void) { return 2; }
    __asm__(".symver old_get, get@V1\\n.symver new_get, get@@V2");
"""


class Samples:
    """`elf[target]` and `macho` list names of files in `folder`."""

    def __init__(self, folder):
        self.folder = folder
        self.elf = {target: self._build_elf(target) for target in ("x86-64", "i386", "aarch64")}
        self.macho = [name for arch in ("arm64", "x86_64") for name in self._build_macho(arch)]
        mac = self._mac("arm64", "chains")
        for name in ("a.o", "lib.a", "chains.dylib"):
            mac.universal(f"arm64/{name}", f"x86_64/{name}", name=f"both/{name}")
            self.macho.append(f"both/{name}")
        mac.universal("arm64/a.o", name="both/lone.o")
        mac.universal("arm64/lib.a", name="both/lone.a")
        self.macho += ["both/lone.o", "both/lone.a"]

    def _build_elf(self, target):
        tools = Toolchain(self.folder, "lld", target, "gcc", "pie")
        objects = [
            tools.c(C_SOURCE, "-O1", "-g", "-fcommon", "-fPIC", name=f"{target}/a"),
            tools.cxx(CXX_SOURCE, "-fPIC", name=f"{target}/a_long_name_of_a_member"),
            tools.asm(ELF_ASSEMBLY.replace("chooser - 8", "guarded - 8"), name=f"{target}/b"),
        ]
        tools.has_cxx = False
        script = tools.write("versions", "V1 { global: table; get; local: *; }; V2 { global: get; } V1;")
        versioned = tools.c(VERSIONED_SOURCE, "-fPIC", name=f"{target}/v")
        library = tools.shared(versioned, f"-Wl,--version-script={script}", name=f"{target}/libv.so")
        tools.shared(*objects, library, "-Wl,-rpath,/one:$ORIGIN/two", name=f"{target}/liba.so")
        tools.using(kind="no-pie").link(objects[0], library, name=f"{target}/program")
        tools.archive(*objects, tools.asm("", name=f"{target}/empty"), name=f"{target}/lib.a")
        names = ("a.o", "b.o", "libv.so", "liba.so", "program", "lib.a")
        return [f"{target}/{name}" for name in names]

    def _mac(self, arch, encoding):
        return MacToolchain(self.folder, "lld", arch, encoding, Path())

    def _build_macho(self, arch):
        mac = self._mac(arch, "chains")
        objects = [
            mac.c(C_SOURCE, "-O1", "-g", "-fcommon", name=f"{arch}/a"),
            mac.cxx(CXX_SOURCE, "-g", name=f"{arch}/c"),
            mac.asm(MACHO_ASSEMBLY.replace("; ", "\n"), name=f"{arch}/b"),
        ]
        mac.asm(".globl _alias, _elsewhere\n_alias = _elsewhere", name=f"{arch}/alias")
        mac.archive(*objects, mac.asm("", name=f"{arch}/empty"), name=f"{arch}/lib.a")
        framework = "/Library/Frameworks/Tables.framework/Versions/A/Tables"
        others = [
            *("-weak_library", mac.tbd("Tables.tbd", "_table", install_name=framework)),
            *("-U", "_absent", "-rpath", "@loader_path/lib"),
        ]
        for encoding in ("chains", "opcodes"):
            mac = self._mac(arch, encoding)
            mac.link(objects[0], *others, name=f"{arch}/{encoding}")
            more = ["-lSystem", "-lc++", "-reexport_library", mac.tbd("libinner_debug.2.tbd", "_x")]
            mac.dylib(*objects, *others, *more, "-current_version", "2.3.4", name=f"{arch}/{encoding}.dylib")
        names = ("a.o", "b.o", "alias.o", "lib.a", "chains", "opcodes", "chains.dylib", "opcodes.dylib")
        return [f"{arch}/{name}" for name in names]

    def run(self, *command):
        return run_in(self.folder, *command)

    def ligate(self, *arguments):
        """The text of a command that must succeed."""
        result = self.run(LIGATE, *arguments)
        assert result.returncode == 0, result.stderr
        return result.stdout.decode()

    def assert_same(self, original, tool, flags, files):
        expected = self.run(original, *flags.split(), *files)
        assert expected.stdout, expected.stderr
        found = self.run(LIGATE, tool, *flags.split(), *files)
        assert b"Traceback" not in found.stderr, found.stderr.decode()
        lines = (each.stdout.decode().split("\n") for each in (expected, found))
        difference = list(difflib.unified_diff(*lines, "original", "ligate", lineterm=""))
        assert not difference, "\n".join(difference[:40])


def run_in(folder, *command):
    environment = {**os.environ, "LC_ALL": "C"}
    return subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, timeout=HANG_SECONDS, check=False
    )


def build_samples(tmp_path_factory):
    return _samples_in(tmp_path_factory.getbasetemp() / "samples")


@functools.cache
def _samples_in(folder):
    folder.mkdir(exist_ok=True)
    return Samples(folder)
