"""The assembler, start files and linkers of an ELF target."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from bench.differential import machines
from bench.differential.elf_commands import GNU, LIGATE, LLD, Link
from bench.differential.machines import Machine
from bench.differential.processes import Folder, Result, import_ligate


@dataclass(frozen=True)
class Target:
    machine: Machine
    processor: str
    emulation: str
    format: str
    loader: str
    emulator: tuple[str, ...] = ()


TARGETS = {
    "x86-64": Target(machines.X86_64, "x86_64", "elf_x86_64", "elf64-x86-64", "ld-linux-x86-64.so.2"),
    "i386": Target(machines.I386, "i686", "elf_i386", "elf32-i386", "ld-linux.so.2"),
    "aarch64": Target(
        machines.AARCH64,
        "aarch64",
        "aarch64linux",
        "elf64-littleaarch64",
        "ld-linux-aarch64.so.1",
        ("qemu-aarch64", "-cpu", "cortex-a72"),  # glibc does not sign the slots that -z pac-plt checks
    ),
}

# What gcc would pass for each kind of executable, before and after the inputs.
_ARCHIVES = "--start-group libgcc.a libgcc_eh.a libc.a --end-group"
KINDS = {
    "pie": ("-pie Scrt1.o crti.o crtbeginS.o", "libc.so.6 crtendS.o crtn.o"),
    "no-pie": ("crt1.o crti.o crtbegin.o", "libc.so.6 crtend.o crtn.o"),
    "static": ("-static crt1.o crti.o crtbeginT.o", f"{_ARCHIVES} crtend.o crtn.o"),
    "static-pie": (
        "-static -pie --no-dynamic-linker -z text rcrt1.o crti.o crtbeginS.o",
        f"{_ARCHIVES} crtendS.o crtn.o",
    ),
}

# Each linker lists what it loads, and lld is given the defaults that Ligate shares with GNU ld.
DEFAULTS = {
    GNU: ["-t", "-t"],
    LLD: ["-t", "--threads=1", "--fortran-common", "-z", "nostart-stop-gc", "--undefined-version"],
    LIGATE: ["-t"],
}
OBJECT = re.compile(r"\b(?:u\d+|lib\d|program)\.o\b")
NEEDED = re.compile(r"\(NEEDED\).*\[(lib\d\.so)\]")
SYMBOL = re.compile(r"(\d+) (\w+) +(\w+) +(\w+) +(\w+) ((?:__wrap_)?[fvt]\d\w*)(@\S+)?")


@dataclass
class Linked:
    result: Result
    objects: list[str] = field(default_factory=list)  # and members, in the order of loading
    needed: list[str] = field(default_factory=list)
    facts: dict[str, str] = field(default_factory=dict)


class ElfToolchain:
    def __init__(self, name: str, shared: Folder, lld: str) -> None:
        import_ligate("ligate.elf")
        self.name, self.target = name, TARGETS[name]
        self.linkers = {LIGATE: "ld.ligate", GNU: self.tool("ld.bfd"), LLD: lld}
        self.shared = shared
        self.paths: dict[str, str] = {}
        self.main, source = str(shared.path / f"main-{name}.o"), str(Path(__file__).with_name("main.c"))
        shared.require(self.tool("gcc"), "-c", "-O1", "-fPIE", source, "-o", self.main)

    def tool(self, name: str) -> str:
        return f"{self.target.processor}-linux-gnu-{name}"

    def archive(self, folder: Folder, name: str, members: list[str]) -> None:
        # Without a format, ar loads every plugin, which takes longer than a link.
        folder.require(self.tool("ar"), f"--target={self.target.format}", "qcs", name, *members)

    def link(self, folder: Folder, linker: str, link: Link, kind: str) -> Linked:
        """Each linker writes to a folder of its own, and reads its own libraries and partial links there."""
        command = [self.linkers[linker], "-m", self.target.emulation]
        inputs = []
        for each in link.inputs:
            own = replace(each, file=f"{linker}/{each.file}")
            if (
                each.is_partial
                and (result := folder.run(*command, "-r", *each.members, "-o", own.file)).status
            ):
                return Linked(result)
            inputs += (own if each.is_partial or each.is_library else each).words
        command += [*DEFAULTS[linker], "--eh-frame-hdr", *link.words(linker)]
        if link.output == "program":
            command += self._with_c_library(inputs, kind)
        else:
            command += ["-shared", "-soname", link.output, "-rpath", "$ORIGIN", *inputs]
        linked = Linked(folder.run(*command, "-o", f"{linker}/{link.output}"))
        linked.objects = OBJECT.findall(linked.result.output)
        if not linked.result.status:
            listing = folder.require("readelf", "-Wds", f"{linker}/{link.output}")
            linked.needed = NEEDED.findall(listing)
            linked.facts = {f"{link.output} needs": " ".join(linked.needed)} | _symbols(link.output, listing)
        return linked

    def _with_c_library(self, inputs: list[str], kind: str) -> list[str]:
        before, after = ([self._find(word) for word in words.split()] for words in KINDS[kind])
        if "static" not in kind:
            loader, folder = self._find(self.target.loader), Path(self._find("libc.so.6")).parent
            after += [loader, "--dynamic-linker", loader, "-rpath", f"$ORIGIN:{folder}"]
        return [*before, "main.o", *inputs, *after]

    def _find(self, word: str) -> str:
        if "." in word and word not in self.paths:
            path = self.shared.require(self.tool("gcc"), f"-print-file-name={word}").strip()
            self.paths[word] = str(Path(path).resolve())
        return self.paths.get(word, word)


def _symbols(output: str, listing: str) -> dict[str, str]:
    """A weak import matters only if the loader finds it, which the run shows."""
    # readelf has these two names only for files that are marked as GNU's.
    listing = listing.replace("OBJECT  <OS specific>: 10", "OBJECT UNIQUE").replace(
        "<OS specific>: 10", "IFUNC"
    )
    dynamic, _, static = listing.partition("Symbol table '.symtab'")
    facts = {}
    for size, type, binding, visibility, section, name, version in SYMBOL.findall(dynamic):
        if binding == "LOCAL":
            continue
        if section != "UND":
            facts[f"{name} {output} exports"] = f"{type} {size} {binding} {visibility} {version}".strip()
        elif binding != "WEAK":
            facts[f"{name} {output} imports"] = version
    for _, type, binding, visibility, section, name, _ in SYMBOL.findall(static):
        if binding != "LOCAL" and visibility != "HIDDEN" and section != "UND":
            facts[f"{name} {output} symbol"] = type.replace("IFUNC", "FUNC")
    return facts
