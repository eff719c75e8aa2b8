"""SECTIONS, MEMORY and PHDRS put things where GNU ld puts them."""

import random

import pytest
from elf_file import covers
from toolchain import every_kind

pytestmark = pytest.mark.differs_in("lld", reason="it gives many commands another meaning")

OBJECT = """
    .globl _start, first, second, table, counter, buffer
    .text
    _start: .fill 5, 1, 0x90
    .section .text.second,"ax"
    .p2align 4
    second: .fill 3, 1, 0xc3
    .section .text.first,"ax"
    .p2align 2
    first: .fill 2, 1, 0xf4
    .section .rodata,"a"
    .p2align 3
    table: .dc.a counter
    .data
    .p2align 5
    counter: .long 7
    .bss
    .p2align 4
    buffer: .zero 100
"""
REST = ".rodata : { *(.rodata) } .data : { *(.data) } .bss : { *(.bss) *(COMMON) }"
ROM_AND_RAM = "MEMORY { rom (rx) : ORIGIN = 0x8000000, LENGTH = 64K\n ram (w!x) : org = 0x20000000, l = 1M }"

SCRIPTS = {
    "first match wins": f"SECTIONS {{ .a : {{ *(.text.f*) }} .text : {{ *(.text .text.*) }} {REST} }}",
    "orphans": "SECTIONS { . = 0x1000; .text : { *(.text) } _etext = .; . = 8K; .data : { *(.data) } }",
    "nothing but orphans": "SECTIONS { . = 0x5000; }",
    "sorting": f"SECTIONS {{ .text : {{ *(SORT(.text.*)) *(.text) }} {REST} }}",
    "sorting by alignment": f"SECTIONS {{ .text : {{ *(SORT_BY_ALIGNMENT(.text*)) }} {REST} }}",
    "flags": "SECTIONS { .w : { INPUT_SECTION_FLAGS(SHF_WRITE) *(.[db]* COMMON) } .r : { *(.[tr]*) } }",
    "alignment": f"SECTIONS {{ . = 0x101; .text : ALIGN(0x80) SUBALIGN(0x40) {{ *(.text*) }} {REST} }}",
    "odd address": f"SECTIONS {{ .text 0x1003 : {{ *(.text*) }} {REST} }}",
    "data and fill": f"""SECTIONS {{
        .text : {{ BYTE(1) *(.text) SHORT(0x1234) FILL(0x0a0b0c);
            *(.text.*) . += 7; QUAD(buffer) }} =0xdeadbeef
        .sizes : {{ LONG(SIZEOF(.bss)) FILL(1 + 1) . = ALIGN(16); SQUAD(-2) }}
        {REST} }}""",
    "forward references": f"""SECTIONS {{
        . = 0x10000 - code_size; .text : {{ *(.text*) }} =0 code_size = ALIGN(SIZEOF(.text), 64);
        early = later + 1; {REST} later = latest * 2; latest = ADDR(.bss); }}""",
    "reserved room": f"""SECTIONS {{ .text : {{ *(.text*) }} {REST}
        .stack : ALIGN(16) {{ . += 4K; top = .; }} }}""",
    "types": """SECTIONS { .text : { *(.text*) } .notes (INFO) : { *(.rodata) }
        .data (READONLY) : { *(.data) } .kept 0x9000 (NOLOAD) : { LONG(1) *(.bss COMMON) } }""",
    "constraints": """SECTIONS { .text : { *(.text*) }
        .a : ONLY_IF_RW { a = .; *(.rodata) } .b : ONLY_IF_RO { b = .; *(.data) }
        .c : ONLY_IF_RO { c = .; *(.rodata) } .d : ONLY_IF_RW { d = .; *(.data) } }""",
    "load addresses": """SECTIONS { .text 0x1000 : { *(.text*) }
        .data 0x80000 : AT(ADDR(.text) + SIZEOF(.text)) { *(.data) } .rodata : { *(.rodata) }
        .bss 0x90000 : { *(.bss COMMON) } stored = LOADADDR(.data); }""",
    "kept distance": """SECTIONS { .text 0xc0100000 : AT(0x1008) { *(.text*) }
        .data ALIGN(4K) : { *(.data) }
        .rodata 0x5000 : { *(.rodata) } }""",
    "empty sections": f"""SECTIONS {{ .text : {{ *(.text*) }} .none 0x9000 : AT(0x7000) {{ *(.none) }}
        .marked : ALIGN(256) {{ mark = .; }} {REST} }}""",
    "high half": """SECTIONS { . = 0xffffffff80100000; .text : AT(0x100000) { *(.text*) }
        . = ALIGN(4K); .data : { *(.data .rodata) } .bss : { *(.bss COMMON) } end = .; }""",
    "regions": f"""{ROM_AND_RAM} REGION_ALIAS("code", rom); top = ORIGIN(ram) + LENGTH(ram);
        SECTIONS {{ .text : {{ *(.text*) }} > code .data : {{ *(.data) }} > ram AT> rom
        .more : {{ BYTE(3) }} > ram .rodata : {{ *(.rodata) }} > rom .bss : {{ *(.bss COMMON) }} > ram }}""",
    "padding in storage": f"""{ROM_AND_RAM} SECTIONS {{ .text : {{ *(.text*) }} > rom
        .rodata : {{ *(.rodata) }} > ram AT> rom .data : ALIGN_WITH_INPUT {{ *(.data) }} > ram AT> rom }}""",
    "regions by attribute": f"{ROM_AND_RAM} SECTIONS {{ .text : {{ *(.text*) }} {REST} }}",
    "orphans in regions": f"""{ROM_AND_RAM}
        SECTIONS {{ .text : {{ *(.text) }} > rom .data : {{ *(.data) }} > ram AT> rom }}""",
    "overlay": f"""SECTIONS {{ .text 0x1000 : {{ *(.text) }}
        OVERLAY 0x3000 : AT(0x8000) {{ .one {{ *(.text.second) }} .two {{ *(.text.first) }} }}
        after = .; copy = __load_stop_two - __load_start_one; . = 0x9000; {REST} }}""",
    "program headers": """PHDRS { head PT_PHDR PHDRS; code PT_LOAD FILEHDR PHDRS; data PT_LOAD FLAGS(7); }
        SECTIONS { . = 0x400000 + SIZEOF_HEADERS; .text : { *(.text*) } :code .rodata : { *(.rodata) }
        . = ALIGN(4K); .data : { *(.data) } :data .bss : { *(.bss COMMON) } }""",
}


def link_by(toolchain, script, *arguments):
    return toolchain.ld_link("-T", toolchain.write("script.ld", script), *arguments)


def loaded_sections(program):
    """By name: address, load address, size, flags, type, and the contents unless gaps hold code padding."""
    found = {}
    for name, section in program.sections.items():
        if section["sh_flags"] & 2 and section["sh_size"]:
            stored, is_zero = None, section["sh_type"] == "SHT_NOBITS"
            for each in [] if is_zero else program.segments("PT_LOAD"):
                if 0 <= section["sh_offset"] - each["p_offset"] < each["p_filesz"]:
                    stored = each["p_paddr"] + section["sh_offset"] - each["p_offset"]
                    assert stored - each["p_paddr"] == section["sh_addr"] - each["p_vaddr"]
                    assert (each["p_vaddr"] - each["p_offset"]) % each["p_align"] == 0
            contents = None if is_zero or section["sh_flags"] & 4 else section.data()
            found[name] = (
                section["sh_addr"],
                stored,
                section["sh_size"],
                section["sh_flags"],
                is_zero,
                contents,
            )
    return found


def symbol_values(program):
    return {name: each.value for name, each in program.symbols.items() if each.binding == "STB_GLOBAL"}


@pytest.mark.parametrize("case", SCRIPTS)
@pytest.mark.host_only
def test_layout_equals_that_of_gnu_ld(toolchain, case):
    sources = toolchain.asm(OBJECT), toolchain.asm(".comm shared, 8, 8")
    ours = link_by(toolchain, SCRIPTS[case], *sources)
    theirs = link_by(toolchain.using(linker="bfd"), SCRIPTS[case], *sources)
    assert loaded_sections(ours) == loaded_sections(theirs)
    assert symbol_values(ours) == symbol_values(theirs)
    if "fill" in case:
        assert ours.sections[".text"].data() == theirs.sections[".text"].data()
    if "headers" in case:
        assert [each.header for each in ours.elf.iter_segments()] == [
            each.header for each in theirs.elf.iter_segments()
        ]


@every_kind
@pytest.mark.host_only
def test_the_default_script_of_gnu_ld_links_a_working_program(toolchain, kind):
    printed = toolchain.run("ld.bfd", "--verbose", *(["-pie"] if kind in ("pie", "static-pie") else []))
    script = toolchain.write("default.ld", printed.stdout.split("=" * 50)[1])
    main = toolchain.cxx("""
        #include <cstdio>
        #include <cstring>
        thread_local int seven = 7, zero;
        struct Say { Say(const char *text) { std::printf("%s ", text); } };
        Say late __attribute__((init_priority(300))) ("late");
        Say early __attribute__((init_priority(200))) ("early");
        int main(int, char **arguments) {
            try { throw seven + zero; }
            catch (int n) { std::printf("%d %d", n, std::strlen(*arguments) > 0); }
        }
    """)
    program = toolchain.link(main, "-T", script, "-Wl,--gc-sections")
    assert program.output() == "early late 7 1"
    assert program.segments("PT_GNU_RELRO")
    assert not [each for each in program.segments("PT_LOAD") if each["p_flags"] & 3 == 3]


@every_kind
@pytest.mark.ligate_only
def test_a_short_script_leaves_the_rest_of_a_c_program_to_orphan_placement(toolchain, kind):
    base = "0" if kind in ("pie", "static-pie") else "0x400000"
    script = f"""SECTIONS {{ . = {base} + SIZEOF_HEADERS; .text : {{ *(.text .text.*) }}
        . = ALIGN(4K); .data : {{ *(.data .data.*) }} .bss : {{ *(.bss .bss.* COMMON) }} }}"""
    main = toolchain.c("""
        #include <stdio.h>
        __thread int four = 4, two;
        __attribute__((constructor)) static void start(void) { two = 2; }
        int main() { printf("%d%d", four, two); }
    """)
    assert toolchain.link(main, "-T", toolchain.write("short.ld", script)).output() == "42"


@every_kind
@pytest.mark.parametrize("place", ["AFTER .data", "BEFORE .data", "BEFORE .bss"])
def test_insert_adds_a_table_to_the_default_layout(toolchain, place):
    script = f"SECTIONS {{ .jobs : {{ jobs = .; KEEP(*(SORT(.job.*))) jobs_end = .; }} }} INSERT {place};"
    main = toolchain.c("""
        #include <stdio.h>
        __attribute__((used, section(".job.b"))) static int b = 2;
        __attribute__((used, section(".job.a"))) static int a = 1;
        extern int jobs[], jobs_end[];
        int step = 1;
        int main() { for (int *job = jobs; job < jobs_end; job++) printf("%d", *job += step); }
    """)
    program = toolchain.link(main, "-T", toolchain.write("insert.ld", script), "-Wl,--gc-sections")
    assert program.output() == "23"
    assert program.segments("PT_GNU_RELRO")
    side, name = place.split()
    assert (program.sections[".jobs"]["sh_addr"] > program.sections[name]["sh_addr"]) == (side == "AFTER")


def test_a_script_among_the_inputs_adds_to_the_default_layout(toolchain):
    script = toolchain.write("extra.ld", "SECTIONS { .answer : { answer = .; LONG(42) } }")
    assert (
        toolchain.link(toolchain.c("extern int answer; int main() { return answer; }"), script).run().status
        == 42
    )


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("*b.o(.x)", b"b"),
        ("*libm.a:(.x)", b"mn"),
        ("*libm.a:n.o(.x)", b"n"),
        (":*(.x)", b"ba"),
        ("*(EXCLUDE_FILE(*a.o *libm.a) .x)", b"b"),
        ("EXCLUDE_FILE(*m.a:m.o) *(.x)", b"ban"),
        ("SORT(*[ab].o)(.x)", b"ab"),
        ("a.o(.x) b.o(.x)", b"ab"),
    ],
)
def test_rules_choose_by_file_and_archive(toolchain, rule, expected):
    objects = [toolchain.asm(f'.section .x,"a"; .ascii "{name}"', name=name) for name in "bamn"]
    toolchain.archive(*objects[2:], name="libm.a")
    script = f"SECTIONS {{ .chosen : {{ {rule} }} /DISCARD/ : {{ *(.x) }} }}"
    program = link_by(toolchain, script, "-e0", "b.o", "a.o", "--whole-archive", "libm.a")
    assert program.sections[".chosen"].data() == expected
    assert ".x" not in program.sections


def test_the_first_of_many_rules_for_few_or_many_files_takes_each_section(toolchain):
    chance = random.Random(3)
    names = ("xa", "xb", "ya")
    code = toolchain.asm("".join(f'.section .{name},"a"; .ascii "{name}##"\n' for name in names)).read_bytes()
    files = [f"part{number:02}.o" for number in range(60)]
    for file in files:
        (toolchain.directory / file).write_bytes(code.replace(b"##", file[4:6].encode()))
    choices = [*(f"*{file}" for file in files[:9]), "*art1?.o", "*7.o", "*t[0-4]?.o", "EXCLUDE_FILE(*3.o) *"]
    for _ in range(8):
        rules = [f"{chance.choice(choices)}(.{chance.choice([*names, 'x*', '?a'])})" for _ in range(14)]
        script = f"SECTIONS {{ .chosen : {{ {' '.join(rules)} }} /DISCARD/ : {{ *(.x? .y?) }} }}"
        ours, theirs = (
            link_by(each, script, "-e0", *files).sections[".chosen"].data()
            for each in (toolchain, toolchain.using(linker="bfd"))
        )
        assert ours == theirs, script


def test_a_rule_that_names_a_file_makes_it_an_input(toolchain):
    toolchain.asm(".text; .byte 1", name="first")
    script = "SECTIONS { .text : { first.o(.text) *(.text) } }"
    assert link_by(toolchain, script, "-e0", toolchain.asm(".byte 2")).sections[".text"].data() == b"\1\2"


def test_keep_saves_a_section_from_garbage_collection(toolchain):
    script = "SECTIONS { .text : { *(.text .text.first) KEEP(*(.text.second)) } }"
    symbols = link_by(toolchain, script, "--gc-sections", toolchain.asm(OBJECT)).symbols
    assert "second" in symbols
    assert "first" not in symbols


@pytest.mark.host_only
def test_constructors_stay_in_order_when_a_script_keeps_ctors_apart(toolchain):
    source = toolchain.asm('.globl _start; _start: nop; two: nop; .section .ctors,"aw"; .quad _start, two')
    program = link_by(toolchain, "SECTIONS { .text 0x10 : { *(.text) } .ctors : { *(.ctors) } }", source)
    assert program.sections[".ctors"].data()[::8] == b"\x10\x11"


def test_fill_covers_a_gap_of_megabytes(toolchain):
    script = "SECTIONS { .text : { *(.text) . = 3M; *(.text.first) . = 4M; } =0x010203 }"
    contents = link_by(toolchain, script, toolchain.asm(OBJECT)).sections[".text"].data()
    pattern = b"\1\2\3" * (1 << 20)
    assert contents == b"\x90" * 5 + pattern[: (3 << 20) - 5] + b"\xf4" * 2 + pattern[: (1 << 20) - 2]


@pytest.mark.ligate_only
def test_discarding_the_linkers_own_sections_leaves_a_working_program(toolchain):
    script = "SECTIONS { /DISCARD/ : { *(.note.*) *(.hash) *(.eh_frame*) } } INSERT AFTER .text;"
    arguments = "-T", toolchain.write("drop.ld", script), "-Wl,--build-id,--hash-style=both"
    program = toolchain.link(toolchain.c("int main() { return 3; }"), *arguments)
    assert program.run().status == 3
    assert not {".hash", ".eh_frame", ".note.gnu.build-id"} & set(program.sections)
    assert not program.tags("DT_HASH")


@pytest.mark.host_only
def test_a_position_independent_image_can_lie_in_the_high_half(toolchain):
    source = toolchain.asm(
        ".globl _start; _start: mov %fs:own@tpoff, %eax; .data; .quad _start, _GLOBAL_OFFSET_TABLE_\n"
        '.section .tdata,"awT"; own: .long 1'
    )
    script = "SECTIONS { . = 0xffffffff80000000; .text : { *(.text) } . = ALIGN(4K); .data : { *(.data) } }"
    program = link_by(toolchain, script, "-pie", "--no-dynamic-linker", source)
    assert program.elf["e_entry"] == 0xFFFFFFFF80000000
    assert program.tag_value("DT_RELA") == program.sections[".rela.dyn"]["sh_addr"]


def test_memory_usage_is_printed_as_gnu_ld_prints_it(toolchain):
    arguments = (
        "-T",
        toolchain.write("s.ld", SCRIPTS["regions"]),
        toolchain.asm(OBJECT),
        "--print-memory-usage",
    )
    expected = toolchain.using(linker="bfd").ld(*arguments).check().stdout
    assert toolchain.ld(*arguments).check().stdout == expected != ""


def test_orphans_can_be_reported_or_discarded(toolchain):
    script = f"SECTIONS {{ .text : {{ *(.text .text.second) }} {REST} .comment : {{ *(.comment) }} }}"
    arguments = "-T", toolchain.write("s.ld", script), toolchain.asm(OBJECT)
    assert ".text.first" in toolchain.ld(*arguments, "--orphan-handling=warn").check().stderr
    assert ".text.first" in toolchain.ld_error(*arguments, "--orphan-handling=error")
    assert ".text.first" not in toolchain.ld_link(*arguments, "--orphan-handling=discard").sections


@pytest.mark.differs_in("bfd", reason="it is lld's command")
def test_overwrite_sections_replaces_one_output_section(toolchain):
    script = "OVERWRITE_SECTIONS { .data : { answer = .; LONG(42) *(.data .data.*) } }"
    main = toolchain.c("extern int answer; int main() { return answer++; }")
    program = toolchain.link(main, "-T", toolchain.write("s.ld", script))
    assert program.run().status == 42
    assert program.symbols["answer"].value == program.sections[".data"]["sh_addr"]


@pytest.mark.differs_in("bfd", reason="version 2.40 has neither ASCIZ nor REVERSE")
def test_text_and_reversed_order(toolchain):
    source = toolchain.asm('.section .x.1,"a"; .ascii "1"; .section .x.2,"a"; .ascii "2"')
    program = link_by(toolchain, 'SECTIONS { .x : { *(REVERSE(.x.*)) ASCIZ "a\\n" } }', "-e0", source)
    assert program.sections[".x"].data() == b"21a\n\0"


def test_a_section_can_be_given_a_type(toolchain):
    program = link_by(
        toolchain, "SECTIONS { .n (TYPE = SHT_NOTE) : { QUAD(0) LONG(1) } }", toolchain.asm(OBJECT)
    )
    assert program.sections[".n"]["sh_type"] == "SHT_NOTE"


def test_startup_puts_its_file_first(toolchain):
    toolchain.asm(".byte 1", name="first")
    program = link_by(toolchain, "STARTUP(first.o)", "-e0", toolchain.asm(".byte 2"))
    assert program.sections[".text"].data() == b"\1\2"


@pytest.mark.ligate_only
@pytest.mark.host_only
def test_added_data_is_writable_even_if_the_program_has_no_other(toolchain):
    source = toolchain.asm("""
        .globl main; main: incl own(%rip); mov own(%rip), %eax; ret
        .section .data.rel.ro,"aw"; .quad 0
        .section .own,"aw"; own: .long 4
    """)
    script = toolchain.write("extra.ld", "SECTIONS { .own : { *(.own) } }")
    program = toolchain.ld_link(toolchain.start(), source, script)
    (relro,) = program.segments("PT_GNU_RELRO")
    assert not covers(relro, program.symbols["own"].value)
    assert program.run().status == 5
