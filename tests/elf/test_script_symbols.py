"""Assignments, expressions and the commands outside SECTIONS; and what is said about a bad script."""

import random

import pytest
from toolchain import every_kind

from .test_script_layout import OBJECT, ROM_AND_RAM, link_by, symbol_values

TERMS = """. 0 1 3 0x40 010 2K 1M 11h 101b first counter table fixed outside inside SIZEOF(.text) ADDR(.data)
    LOADADDR(.data) ALIGNOF(.data) ALIGN(32) CONSTANT(MAXPAGESIZE) DEFINED(first) DEFINED(nothing)"""
FORMS = """{}_+_{} {}_-_{} {}_+_{} {}_-_{} {}_*_{} {}_&_{} {}_|_{} {}_==_{} {}_!=_{} {}_<_{} {}_>=_{} {}_&&_{}
    {}_||_{} ({}) -{} ~{} !{} ({})_/_3 ({})_%_5 (({})_<<_3) (({})_>>_2) ({}_?_{}_:_{})
    ABSOLUTE({}) MAX({},{}) MIN({},{}) ALIGN({},16) LOG2CEIL({})"""


def random_expression(choose, depth):
    if not depth:
        return choose(TERMS.split())
    form = choose(FORMS.split()).replace("_", " ")
    return form.format(*(random_expression(choose, choose(range(depth))) for _ in range(form.count("{}"))))


@pytest.mark.differs_in("lld", reason="it has no section-relative arithmetic")
@pytest.mark.parametrize("feature", ["", 'LD_FEATURE("SANE_EXPR")'])
def test_random_expressions_have_the_values_that_gnu_ld_gives(toolchain, feature):
    choose = random.Random(1).choice
    expressions = {f"s{index}": random_expression(choose, 3) for index in range(1000)}
    lines = [f"{name} = {expression};\n" for name, expression in expressions.items()]
    script = f"""{feature} SECTIONS {{ fixed = 0x123; . = 0x10008; .text : {{ *(.text*) inside = .; }}
        outside = .; .data 0x20000 : AT(0x30000) {{ *(.data) }}
        .rodata : {{ *(.rodata) {"".join(lines[:500])} }}
        {"".join(lines[500:])} }}"""
    source = toolchain.asm(OBJECT)
    ours, theirs = (
        symbol_values(link_by(each, script, source)) for each in (toolchain, toolchain.using(linker="bfd"))
    )
    assert {f"{name} = {each}" for name, each in expressions.items() if ours[name] != theirs[name]} == set()


@every_kind
@pytest.mark.differs_in("bfd", reason="its --defsym acts at its place on the command line")
def test_defsym_makes_aliases_and_addresses(toolchain):
    main = toolchain.c("""
        int pair[2] = {1, 2};
        extern int other_half, alias(void);
        int *pointer = &other_half;
        int main() { return alias() + other_half + *pointer; }
    """)
    library = toolchain.archive(toolchain.c("int real(void) { return 30; }"))
    options = "-Wl,--defsym=alias=real,--defsym,other_half=pair+4,--defsym=size=2*8K,--gc-sections"
    program = toolchain.link(main, library, options)
    assert program.run().status == 34
    assert program.symbols["alias"].type == "STT_FUNC"
    assert (program.symbols["size"].value, program.symbols["size"].section) == (16384, "SHN_ABS")


def test_a_shared_object_exports_what_its_script_defines(toolchain):
    script = toolchain.write("names.ld", "other = real; HIDDEN(secret = real); PROVIDE(unused = real);")
    library = toolchain.library("int real(void) { return 5; }", script)
    assert {"other", "secret", "unused"} & library.exports == {"other"}
    assert (
        toolchain.link(toolchain.c("int other(void); int main() { return other(); }"), library).run().status
        == 5
    )


def test_provide_defines_only_what_is_used_and_missing(toolchain):
    source = toolchain.asm(".globl _start, own; _start: .long used, veiled, own, chained; own = 9")
    script = """PROVIDE(used = 1); PROVIDE(used = 2); PROVIDE(own = 3); PROVIDE(unused = nowhere);
        PROVIDE_HIDDEN(veiled = 4); PROVIDE(link = 5); PROVIDE(chained = link + 1);"""
    program = toolchain.ld_link(source, toolchain.write("provide.ld", script))
    assert list(program.sections[".text"].data()[::4]) == [1, 4, 9, 6]
    assert "unused" not in program.symbols


def test_provide_keeps_the_section_that_it_refers_to(toolchain):
    main = toolchain.c("int handler(void); int main() { return handler(); }")
    fallback = toolchain.c("int fallback(void) { return 8; }", "-ffunction-sections")
    script = toolchain.write("provide.ld", "PROVIDE(handler = fallback);")
    assert toolchain.link(main, fallback, script, "-Wl,--gc-sections").run().status == 8


@pytest.mark.parametrize(
    ("definition", "options", "expected"),
    [("", [], 101), (".weak size; size = 7", [], 8), ("", ["--defsym=size=20"], 21)],
)
@pytest.mark.ligate_only
def test_defined_lets_a_script_give_a_default(toolchain, definition, options, expected):
    source = toolchain.asm(f".globl _start; _start: .dc.a size; {definition}")
    program = link_by(toolchain, "size = DEFINED(size) ? size : 100; size += 1;", source, *options)
    assert program.symbols["size"].value == expected


@pytest.mark.differs_in("lld", reason="its SEARCH_DIR serves only later inputs")
@pytest.mark.host_only
def test_commands_name_the_entry_the_output_and_more_inputs(toolchain):
    toolchain.archive(toolchain.asm(".globl begin; nop; begin: nop"), name="folder/libbegin.a")
    toolchain.archive(toolchain.asm(".globl vectors; .data; vectors: .long 1"), name="folder/libvectors.a")
    toolchain.write("folder/inner.ld", "*(.text)")
    toolchain.write("folder/names.ld", "ENTRY(begin) EXTERN(vectors) INPUT(-lvectors)")
    script = """OUTPUT_FORMAT("elf64-x86-64") OUTPUT_ARCH(i386:x86-64) OUTPUT(image) SEARCH_DIR(folder)
        INCLUDE names.ld
        SECTIONS { .text 0x7000 : { INCLUDE inner.ld } }"""
    toolchain.ld("-lbegin", "-T", toolchain.write("main.ld", script)).check()
    assert toolchain.open("image").elf["e_entry"] == 0x7001
    assert "vectors" in toolchain.open("image").symbols
    assert link_by(toolchain, script, "-lbegin", "-e", "0x10").elf["e_entry"] == 0x10


@pytest.mark.host_only
def test_output_format_binary_writes_the_stored_image(toolchain):
    script = "OUTPUT_FORMAT(binary) SECTIONS { .text 0x7c00 : { *(.text) } .mark 0x7dfe : { SHORT(0xaa55) } }"
    toolchain.ld("-T", toolchain.write("boot.ld", script), toolchain.asm("hlt"), "-e0", "-o", "boot").check()
    assert (toolchain.directory / "boot").read_bytes() == b"\xf4" + bytes(509) + b"\x55\xaa"


def test_a_script_can_hold_a_version_block(toolchain):
    script = toolchain.write("versions.ld", "VERSION { V1 { global: shown; local: *; }; } mark = 1;")
    assert toolchain.library("int shown, other;", script).exports - {"V1"} == {"shown"}


@pytest.mark.ligate_only
def test_a_script_may_come_from_windows(toolchain):
    script = b"\xef\xbb\xbf/* caf\xe9 */\r\nSECTIONS\r\n{\r\n\t.text 0x5000:{*(.text*)}\r\n}\r\n"
    assert link_by(toolchain, script, toolchain.asm(OBJECT)).symbols["_start"].value == 0x5000


@pytest.mark.ligate_only
@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("SECTIONS {\n  .text : { *(.text) ", "2:22: expected '}', but the script ends"),
        ("SECTIONS { a = 1\n b = 2; }", "2:2: expected ';', not 'b'"),
        ("SECTION { }", "1:1: expected a linker script command, not 'SECTION'"),
        ("a = 12q;", "1:5: '12q' is not a number"),
        ("a = " + "(" * 5000, "nested too deeply"),
        ("a = 1" + " + 1" * 5000 + ";", "nested too deeply"),
        ("a = 1 + nowhere;", "1:9: undefined symbol: nowhere"),
        ("a = b; b = a;", "1:5: undefined symbol: b"),
        ("a = 1 / (SIZEOF(.none));", "1:7: division by zero"),
        ("a = ADDR(.none);", "1:5: there is no output section .none"),
        ('\nASSERT(SIZEOF(.text) < 2, "too much code")', "2:1: too much code"),
        ("INCLUDE script.ld", "1:9: linker scripts include each other without end"),
        ("INCLUDE none.ld", "1:9: cannot find the linker script none.ld"),
        ("OUTPUT_FORMAT(pe-i386)", "1:14: the format pe-i386 is not supported"),
        ("SECTIONS { .text : { *(.text) . = 2; } }", "1:31: the location counter cannot move back"),
        ("SECTIONS { .text : { . += SIZEOF(.text) + 1; } }", "does not settle"),
        ("SECTIONS { .text : { . += 1 << 60; } }", "1:22: this makes .text too large"),
        ("SECTIONS { .text : ALIGN(3) { *(.text) } }", "1:26: the alignment 0x3 is not a power of two"),
        ("SECTIONS { .text -2 : { *(.text) } }", "runs past the end of the address space"),
        ("SECTIONS { .text : { *(.text) } > rom }", "1:12: there is no memory region rom"),
        ("SECTIONS { .text : { *(.text) } :code } PHDRS { }", "1:12: PHDRS has no program header code"),
        ("PHDRS { a PT_LOAD FILEHDR PHDRS; } SECTIONS { }", "1:9: there is no room for the headers"),
        ("SECTIONS { } INSERT AFTER .none", "1:27: there is no output section .none"),
        ("SECTIONS { .text 8 : { *(.text) } .data 10 : { *(.data) } }", "overlaps .text [0x8, 0xd)"),
        ("SECTIONS { .text 0 : { *(.text) } .data 4K : AT(2) { *(.data) } }", "as stored, .data"),
        ("SECTIONS { /DISCARD/ : { *(.data) } }", "counter refers to a section that was discarded"),
        (
            "SECTIONS { /DISCARD/ : { *(.text.*) } } a = first + 1;",
            "first lies in a section that was discarded",
        ),
        ("NOCROSSREFS(.data .rodata)", "1:12: .rodata may not refer to .data"),
        ("NOCROSSREFS_TO(.data .text .rodata)", "refers to counter"),
        ("MEMORY { m (rwx) : o = 0, l = 4 } SECTIONS { }", "1:10: the region m overflowed by"),
        (
            "MEMORY { m (x) : o = 0, l = 4K } SECTIONS { .data : { *(.data) } }",
            "no memory region takes .data",
        ),
        (ROM_AND_RAM + "SECTIONS { .text 16 : { *(.text) } > rom }", "does not fit in the region rom"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_script_is_reported_at_its_line_and_column(toolchain, script, message):
    toolchain.write("script.ld", script)
    expected = f"script.ld:{message}" if message[0].isdigit() else message
    assert expected in toolchain.ld_error("-T", "script.ld", toolchain.asm(OBJECT))


@pytest.mark.differs_in("lld", reason="it has only the option")
def test_force_group_allocation_lets_rules_take_the_members_of_groups(toolchain):
    source = toolchain.asm('.section .text.f,"axG",@progbits,f,comdat; f: ret')
    rules = "SECTIONS { .code : { *(.text*) } }"
    for command, home in (("", ".text.f"), ("FORCE_GROUP_ALLOCATION", ".code")):
        toolchain.ld("-r", "-T", toolchain.write("s.ld", f"{command} {rules}"), source, "-o", "r.o").check()
        assert toolchain.open("r.o").symbols["f"].section == home
