"""A short run of the fuzzer, and the kinds of damage that it has found."""

import struct
import sys

import pytest
from commands import run_command
from mac_toolchain import ROOT

from bench.damage.cases import scenario_of
from bench.damage.scenarios import SCENARIOS
from ligate.formats.elf.image import Elf
from trust.conftest import LD, LD64

pytestmark = pytest.mark.ligate_only

CASES = 4000


def test_damaged_files_are_read_or_refused(samples):
    assert {scenario_of(seed).format for seed in range(CASES)} == {each.format for each in SCENARIOS}
    fuzzer = sys.executable, "-m", "bench.damage", f"--samples={samples}", f"--cases={CASES}", "--jobs=1"
    table = run_command(ROOT, *fuzzer).check().stdout
    counts = table.partition("| All |")[2].partition("|\n")[0].replace(",", "").split("|")
    total, accepted, named, _, failed = map(int, counts)
    assert (total, failed) == (CASES, 0)
    assert min(accepted, named) > CASES // 4  # the damage is neither harmless nor always caught at the door


def test_both_files_are_named_when_their_architectures_differ(folder):
    message = folder.run("ligate exports aarch64-library.so --sysroot . --used-by program.elf").stderr
    assert "program.elf: it is for x86_64, and aarch64-library.so for " in message


def with_section_field(folder, sample, section, offset, value):
    """The sample as bad.o, with another value in a word of that section's header."""
    data = bytearray(folder.read(sample))
    image = Elf(memoryview(bytes(data)))
    index = next(each.index for each in image.sections if each.name == section)
    at = image.header["e_shoff"] + image.header["e_shentsize"] * index + offset
    struct.pack_into("<Q" if image.wide else "<I", data, at, value)
    folder.write("bad.o", bytes(data))


def test_size_of_a_rel_table_is_checked_before_room_is_made_for_it(folder):
    with_section_field(folder, "i386-plain.o", b".rel.text", 20, 0xFFFFFFF8)
    message = folder.error(f"{LD} -static bad.o", ["prlimit", f"--as={1 << 30}"])
    assert "bad.o: " in message and "memory" not in message


def test_damage_in_expanded_relocations_is_traced_to_its_file(folder):
    data = bytearray(folder.read("i386-rich.o"))
    at = next(each.offset for each in Elf(memoryview(bytes(data))).sections if each.name == b".rel.eh_frame")
    data[at : at + 24] = data[at + 16 : at + 24] + data[at : at + 16]
    folder.write("bad.o", bytes(data))
    assert "bad.o: damaged: the relocations of .eh_frame" in folder.error(f"{LD} -shared bad.o")


def test_mergeable_section_with_a_vast_alignment_is_copied_whole(toolchain):
    strings = '.section .texts,"aMS",@progbits,1\n.p2align 22\n' + "".join(
        f'.asciz "{n}"\n' for n in range(2000)
    )
    library = toolchain.ld_link("-shared", toolchain.asm(strings))
    assert library.sections[".texts"].data().split(b"\0")[:-1] == [b"%d" % n for n in range(2000)]


@pytest.mark.parametrize("option", ["--gdb-index", "-S"])
def test_export_in_a_dropped_debug_section(toolchain, option):
    odd = toolchain.asm(".section .debug_gnu_pubnames\n.globl lost\nlost:")
    library = toolchain.ld_link("-shared", option, odd, toolchain.c("int kept;", "-g", "-ggnu-pubnames"))
    assert ".debug_gnu_pubnames" not in library.sections


def test_tagged_value_in_a_text_stub(folder):
    folder.write("bad.tbd", folder.read("v4.tbd").replace(b"- targets: [ arm64-macos ]", b"- targets: !a b"))
    assert "bad.tbd: malformed text stub" in folder.error(f"{LD64} arm64-user.mo bad.tbd")


def test_damaged_thin_archive_is_named(folder):
    folder.write("bad.a", folder.read("thin.a")[:-2] + b"xx")
    assert "bad.a: damaged" in folder.error(f"{LD} -shared bad.a")


def test_script_is_named_when_what_it_asks_for_is_missing(folder):
    for missing in ("-labsent", "./absent/../absent.o", "/"):
        folder.write("asking", f"INPUT({missing})")
        assert "asking" in folder.error(f"{LD} -shared asking")


def test_size_beyond_32_bits_is_an_error(folder):
    with_section_field(folder, "i386-rich.o", b".tbss", 20, 0xFFFFFFFF)
    assert "exceeds 32 bits" in folder.error(f"{LD} -shared bad.o")
