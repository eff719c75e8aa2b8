"""Files of a megabyte or two whose thousands of entries all point at the same megabyte."""

import struct

import pytest

from ligate.formats.elf import abi
from ligate.formats.elf.image import Elf
from ligate.formats.macho import abi as macho_abi
from ligate.formats.macho.image import MachO
from trust.conftest import CAPS, DYLIB, SHARED

pytestmark = pytest.mark.ligate_only

MANY = 10_000
LONG = b"n" * (1 << 20) + b"\0"
HEADER = struct.Struct("<IIQQQQIIQQ")


class Draft:
    """A sample, with other contents for some sections and with more headers."""

    def __init__(self, folder, sample):
        self.data = bytearray(folder.read(sample))
        self.elf = Elf(memoryview(bytes(self.data)))
        start = self.elf.header["e_shoff"]
        self.headers = [
            list(HEADER.unpack_from(self.data, start + 64 * n)) for n in range(len(self.elf.sections))
        ]

    def store(self, contents):
        self.data += bytes(-len(self.data) % 8) + contents
        return len(self.data) - len(contents), len(contents)

    def extend(self, section, contents):
        """Return the offset of the addition."""
        self.headers[section.index][4:6] = self.store(bytes(self.elf.contents(section)) + contents)
        return section.size

    def finish(self):
        struct.pack_into(
            "<Q", self.data, 40, self.store(b"".join(HEADER.pack(*each) for each in self.headers))[0]
        )
        struct.pack_into("<H", self.data, 60, len(self.headers))
        return bytes(self.data)


def symbol_names(folder, count=MANY):
    draft = Draft(folder, "x86_64-member.o")
    symbols = draft.elf.find(abi.SHT_SYMTAB)
    name = draft.extend(draft.elf.sections[symbols.link], LONG)
    draft.extend(
        symbols, b"".join(struct.pack("<IBBHQQ", name + n, 16, 0, 0xFFF1, n, 0) for n in range(count))
    )
    return draft.finish()


def section_names(folder):
    draft = Draft(folder, "x86_64-member.o")
    name = draft.extend(draft.elf.sections[draft.elf.names_index], LONG)
    draft.headers += [[name + n, abi.SHT_PROGBITS, 0, 0, 0, 0, 0, 0, 1, 0] for n in range(MANY)]
    return draft.finish()


def section_contents(folder):
    draft = Draft(folder, "x86_64-member.o")
    draft.headers += [[1, abi.SHT_PROGBITS, abi.SHF_ALLOC, 0, *draft.store(LONG), 0, 0, 1, 0]] * MANY
    return draft.finish()


def library(folder, section_type, entries):
    """`entries` gives a section's new contents, from the offset of a long name."""
    draft = Draft(folder, "x86_64-library.so")
    strings = draft.elf.sections[draft.elf.find(abi.SHT_DYNSYM).link]
    name = draft.extend(strings, LONG)
    draft.headers[draft.elf.find(section_type).index][4:6] = draft.store(entries(name))
    return draft.finish()


def needed_libraries(folder):
    return library(folder, abi.SHT_DYNAMIC, lambda name: struct.pack("<QQ", abi.DT_NEEDED, name) * MANY)


def definition(index, aux, step):
    return struct.pack("<4H3I", 1, 0, index, 0xFFFF, 0, aux, step)


def version_names(folder):
    def entries(name):
        return b"".join(
            definition(n, 20, 28 * (n < MANY)) + struct.pack("<II", name, 0) for n in range(MANY + 1)
        )

    return library(folder, abi.SHT_GNU_VERDEF, entries)


def version_chains(folder):
    heads = b"".join(definition(n, 20 * (MANY + 1 - n), 20 * (n < MANY)) for n in range(MANY + 1))
    return library(folder, abi.SHT_GNU_VERDEF, lambda _: heads + struct.pack("<II", 1, 8) * MANY + bytes(8))


def macho_symbol_names(folder):
    data = bytearray(folder.read("arm64-member.mo"))
    command = MachO(memoryview(bytes(data))).find(macho_abi.LC_SYMTAB)
    entries = b"".join(struct.pack("<IBBHQ", 1 + n, 3, 0, 0, n) for n in range(MANY))
    struct.pack_into("<4I", data, command.offset + 8, len(data), MANY, len(data) + len(entries), len(LONG))
    return bytes(data) + entries + LONG


def macho_section_contents(folder, count=250):
    size = 72 + 80 * count
    header = struct.pack("<8I", 0xFEEDFACF, 0x100000C, 0, 1, 1, size, 0, 0)
    segment = struct.pack("<II16s4Q4I", 0x19, size, b"", 0, count << 20, 32 + size, 1 << 20, 7, 7, count, 0)
    sections = (
        struct.pack("<16s16s2Q8I", b"__data", b"__DATA", n << 20, 1 << 20, 32 + size, *[0] * 7)
        for n in range(count)
    )
    return header + segment + b"".join(sections) + LONG


def member(name, contents):
    return b"%-48b%-10d`\n%b" % (name, len(contents), contents + b"\n" * (len(contents) & 1))


def member_names(folder):
    return b"!<arch>\n" + member(b"//", LONG) + member(b"/0", b"") * MANY


def index_names(folder):
    index = struct.pack("<I", 8 * MANY) + bytes(8 * MANY) + struct.pack("<I", len(LONG)) + LONG
    return b"!<arch>\n" + member(b"__.SYMDEF", index) + member(b"a.o", folder.read("arm64-member.mo"))


CASES = [
    *[
        (make, each)
        for make in (symbol_names, section_names)
        for each in (SHARED, "ligate nm", "ligate strip -S")
    ],
    *[(section_contents, each) for each in (SHARED, f"{SHARED} -r", "ligate strip", "ligate readelf -a")],
    *[(make, SHARED) for make in (needed_libraries, version_names)],
    (version_chains, "ligate nm -D"),
    *[(make, each) for make in (macho_symbol_names, macho_section_contents) for each in (DYLIB, "ligate nm")],
    *[(member_names, each) for each in (SHARED, "ligate ar t")],
    (index_names, "ligate nm -s"),
]


@pytest.mark.parametrize(("make", "command"), CASES)
def test_table_built_to_overlap_is_refused(folder, make, command):
    folder.write("odd", make(folder))
    command = command.replace("-shared x86_64-member.o -r", "-r")
    assert "odd: damaged: its sections or names overlap far too much" in folder.error(f"{command} odd", CAPS)


def test_long_names_may_share_their_tails(folder):
    folder.write("odd", symbol_names(folder, 20))
    folder.run("ld.ligate -shared odd", CAPS).check()
    assert folder.run("ligate nm a.out", CAPS).check().stdout.count(" A nnnn") == 20
