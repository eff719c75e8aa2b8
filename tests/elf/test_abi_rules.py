"""Rules of the gABI and the psABIs that ordinary programs seldom meet."""

from struct import pack, pack_into, unpack

import pytest
from elf_file import covers
from toolchain import dynamic_kinds, every_target

on_aarch64 = pytest.mark.parametrize("target", ["aarch64"])


def patch_header(toolchain, path, name, offset, layout, value):
    elf = toolchain.open(path).elf
    contents = bytearray(path.read_bytes())
    pack_into(
        layout, contents, elf["e_shoff"] + elf.get_section_index(name) * elf["e_shentsize"] + offset, value
    )
    return toolchain.write(path.name, bytes(contents))


# Sections


@pytest.mark.parametrize(
    ("option", "text", "expected"),
    [
        pytest.param("-T", "", b"\2\1\3", marks=pytest.mark.differs_in("lld", reason="keeps .text in order")),
        ("-T", "SECTIONS { .text : { *(.text.c) *(.text.a) *(.text*) } meta : { *(meta) } }", b"\3\1\2"),
        pytest.param(
            "--symbol-ordering-file",
            "c\nb\na",
            b"\3\2\1",
            marks=pytest.mark.differs_in("bfd", reason="lacks it"),
        ),
    ],
)
def test_link_order_sections_are_in_the_order_of_what_they_describe(toolchain, option, text, expected):
    described = {"a": ".text.a", "b": ".text.unlikely.b", "c": ".text.c"}
    objects = [
        toolchain.asm(f"""
            .section {section},"ax"; {name}: nop
            .section meta,"ao",%progbits,{name}; .byte {number}""")
        for number, (name, section) in enumerate(described.items(), 1)
    ]
    options = [option, toolchain.write("order", text)] if text else []
    assert toolchain.ld_link("-e0", *objects, *options).sections["meta"].data() == expected


@pytest.mark.differs_in("lld", reason="links it")
def test_preinit_array_in_a_shared_object_is_an_error(toolchain):
    early = toolchain.asm('.section .preinit_array,"aw"; .dc.a 0', name="early")
    message = toolchain.ld_error("-shared", early)
    assert "early.o" in message
    assert ".preinit_array" in message
    assert toolchain.ld_link("-r", early).sections[".preinit_array"].data_size


def test_unknown_section_is_copied_unless_it_needs_special_handling(toolchain):
    source = '.section odd,"{}",%0x60000123; .byte 7'
    assert toolchain.ld_link("-e0", toolchain.asm(source.format("a"))).sections["odd"].data() == b"\7"
    assert "special.o" in toolchain.ld_error("-e0", toolchain.asm(source.format("0x102"), name="special"))


@pytest.mark.ligate_only
def test_section_type_of_an_application_is_not_taken_for_a_standard_one(toolchain):
    own = patch_header(toolchain, toolchain.asm('.section own,"a"; .byte 7'), "own", 4, "<I", 0x80000008)
    assert toolchain.ld_link("-e0", own).sections["own"].data() == b"\7"


@pytest.mark.host_only
@pytest.mark.differs_in("bfd", reason="drops one with a warning")
def test_second_table_of_relocations_does_not_replace_the_first(toolchain):
    path = toolchain.asm('.data; a: .quad a; .section other,"aw"; .quad a', name="twice")
    data = toolchain.open(path).elf.get_section_index(".data")
    assert "twice.o" in toolchain.ld_error("-e0", patch_header(toolchain, path, ".relaother", 44, "<I", data))


@pytest.mark.parametrize(
    "section",
    [
        pytest.param('early,"aw",%init_array', marks=pytest.mark.differs_in("bfd", reason="goes by names")),
        pytest.param(
            '.eh_frame,"aw",%progbits', marks=pytest.mark.differs_in("lld", reason="leaves it writable")
        ),
    ],
)
def test_writable_tables_are_protected_after_start_up(toolchain, section):
    table = toolchain.asm(f".section {section}; .long 0; .data; .byte 1")
    library = toolchain.ld_link("-shared", "-zrelro", table)
    address = library.sections[section.partition(",")[0]]["sh_addr"]
    assert covers(library.segments("PT_GNU_RELRO")[0], address)


# Properties


def stack_note(toolchain, size, marks=""):
    return toolchain.asm(f"""
        .section .note.gnu.property,"a"; .balign {4 if toolchain.target == "i386" else 8}
        .long 4, 2f - 1f, 5; .asciz "GNU"
        1: .long 1, 4f - 3f; 3: .dc.a {size}; 4: {marks}
        2:""")


@every_target
@pytest.mark.differs_in("lld", reason="drops them")
def test_output_has_the_largest_stack_size_and_any_objects_ban_on_copies(toolchain):
    notes = stack_note(toolchain, 0x500, ".long 2, 0"), stack_note(toolchain, 0x600), toolchain.asm("nop")
    stack = pack("<III", 1, 4, 0x600) if toolchain.target == "i386" else pack("<IIQ", 1, 8, 0x600)
    note = toolchain.ld_link("-shared", *notes).sections[".note.gnu.property"].data()
    assert note[16:] == stack + pack("<II", 2, 0)


@on_aarch64
@pytest.mark.ligate_only
def test_loader_finds_properties_that_a_script_joins_to_other_notes(toolchain):
    script = "SECTIONS { . = 0x400000 + SIZEOF_HEADERS; .note : { *(.note.own) *(.note.*) } }"
    own = toolchain.asm('.section .note.own,"a",%note; .long 4, 0, 1; .asciz "own"')
    program = toolchain.ld_link("-e0", own, "-zforce-bti", "-T", toolchain.write("notes.ld", script))
    (segment,) = program.segments("PT_GNU_PROPERTY")
    assert segment.data() == pack("<III4sIIQ", 4, 16, 5, b"GNU", 0xC0000000, 4, 1)
    assert program.read(segment["p_vaddr"], segment["p_memsz"]) == segment.data()


# Relocations


@pytest.mark.parametrize(
    "target", ["x86-64", pytest.param("i386", marks=pytest.mark.differs_in("lld", reason="lacks the type"))]
)
@dynamic_kinds
def test_size_relocation_gives_the_size_of_the_definition_in_use(toolchain):
    library = toolchain.library("char table[12] = {1};", name="libtable.so")
    size = toolchain.asm(".data; .globl size; size: .long table@SIZE + 1")
    program = toolchain.link(toolchain.c("extern int size; int main() { return size; }"), size, library)
    toolchain.library("char table[40] = {1};", name="libtable.so")
    assert program.run().status == 41


@pytest.mark.host_only
def test_size_relocation_in_a_library_follows_preemption(toolchain):
    source = (
        ".data; .globl size, table; .size size, 8; size: .quad table@SIZE; .size table, 4; table: .long 0"
    )
    main = toolchain.c("char table[40]; extern long size; int main() { return size; }", "-fPIC")
    assert toolchain.link(main, toolchain.shared(toolchain.asm(source))).run().status == 40


@pytest.mark.host_only
@pytest.mark.ligate_only
@pytest.mark.parametrize(
    ("r_type", "prefixes", "relaxed"),
    [
        (45, "d5 48", "d5 18"),
        (45, "2e 4c", "2e 49"),
        (48, "2e d5 48", "2e d5 18"),
        (51, "2e 2e 2e 48", "2e 2e 2e 48"),
    ],
)
def test_descriptor_is_reached_behind_long_prefixes(toolchain, r_type, prefixes, relaxed):
    path = toolchain.asm(f"""
        .byte {", ".join("0x" + each for each in prefixes.split())}, 0x8d, 0x05
        .reloc ., R_X86_64_GOTPC32_TLSDESC, x - 4; .long 0
        .section .tdata,"awT"; .globl x; x: .long 1""")
    contents = bytearray(path.read_bytes())
    contents[toolchain.open(path).sections[".rela.text"]["sh_offset"] + 8] = r_type
    path.write_bytes(contents)
    code = toolchain.ld_link("-e0", path).sections[".text"].data()
    assert code == bytes.fromhex(relaxed) + b"\xc7\xc0" + pack("<i", -4)  # mov $-4, the same register

    library = toolchain.ld_link("-shared", path)
    text, (relocation,) = library.sections[".text"], library.sections[".rela.dyn"].iter_relocations()
    assert text["sh_addr"] + text["sh_size"] + unpack("<i", text.data()[-4:])[0] == relocation["r_offset"]


@pytest.mark.parametrize("target", ["i386"])
@pytest.mark.ligate_only
def test_got_offset_in_data_is_not_taken_for_an_operand_without_a_base(toolchain):
    data = toolchain.asm(".data; .globl x; x: .long x@GOT; .byte 0, 0, 0, 5; .long x@GOT")
    first, _, second = unpack("<iii", toolchain.ld_link("-e0", data).sections[".data"].data())
    assert first == second < 0


@on_aarch64
@pytest.mark.parametrize("dynamic", [False, True])
def test_distance_to_an_absent_symbol_is_zero_on_aarch64(toolchain, dynamic):
    code = toolchain.asm("""
        .weak absent
        adr x0, absent; adrp x0, absent; add x0, x0, :lo12:absent; ldr x0, absent
        .section .rodata; .long absent - . + 4, absent; .quad absent - .""")
    libraries = [toolchain.ld_link("-shared", toolchain.asm("nop"))] if dynamic else []
    program = toolchain.ld_link("-e0", code, *libraries)
    assert unpack("<4I", program.sections[".text"].data()) == (0x10000000, 0x90000000, 0x91000000, 0x58000000)
    assert unpack("<IIQ", program.sections[".rodata"].data()) == (4, 0, 0)


@on_aarch64
@pytest.mark.differs_in("lld", reason="looks at one mention")
@pytest.mark.parametrize("other", ["bl vector", ".globl vector; vector: ret"])
def test_one_mention_marks_a_function_as_having_a_variant_calling_convention(toolchain, other):
    library = toolchain.ld_link(
        "-shared", toolchain.asm(other), toolchain.asm(".variant_pcs vector; bl vector")
    )
    assert "[VARIANT_PCS]" in toolchain.run("readelf", "--dyn-syms", "-W", library).stdout
    assert "AARCH64_VARIANT_PCS" in toolchain.run("readelf", "-d", library).stdout


@pytest.mark.parametrize(
    ("target", "code", "expected"),
    [
        ("x86-64", ".long aligned@tpoff", pack("<i", -64)),
        ("i386", ".long aligned@ntpoff", pack("<i", -64)),
        pytest.param(
            "aarch64",
            "movz x0, :tprel_g0:aligned",
            pack("<I", 0xD2800000 | 128 << 5),
            marks=pytest.mark.differs_in("bfd", reason="assumes an aligned block"),
        ),
    ],
)
def test_thread_pointer_is_aligned_even_if_a_script_misaligns_the_block(toolchain, code, expected):
    variables = '.section .tdata,"awT"; .long 1; .section .tbss,"awT",%nobits; .balign 64; aligned: .long 0'
    script = "SECTIONS { .text 0x400000 : { *(.text) } .tdata 0x410004 : { *(.tdata) } .tbss : { *(.tbss) } }"
    program = toolchain.ld_link(
        "-e0", toolchain.asm(f"{code}; {variables}"), "-T", toolchain.write("t", script)
    )
    assert program.sections[".text"].data() == expected
