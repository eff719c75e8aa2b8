"""Options that move, order or describe sections and segments."""

import pytest
from toolchain import every_kind

from .test_script_layout import OBJECT, link_by

HELLO = '#include <stdio.h>\nint count = 4; int main() { printf("hello %d", ++count); }'


def flags_of_loads(program):
    return [each["p_flags"] for each in program.segments("PT_LOAD")]


def in_order(program, *names):
    return sorted(names, key=lambda name: program.symbols[name].value) == list(names)


@pytest.mark.parametrize("kind", ["no-pie", "static"])
def test_sections_start_where_options_say(toolchain):
    options = "-Wl,-Ttext=800000,-Tdata=0xa00000,-Tbss,0xc00000,--section-start=own=0xe00000"
    program = toolchain.link(toolchain.c(HELLO + '__attribute__((section("own"))) int mine = 1;'), options)
    assert program.output() == "hello 5"
    starts = [program.sections[name]["sh_addr"] for name in (".text", ".data", ".bss", "own")]
    assert starts == [0x800000, 0xA00000, 0xC00000, 0xE00000]


def test_a_boot_sector_starts_with_its_code(toolchain):
    program = toolchain.ld_link("-N", "-Ttext", "0x7c00", toolchain.asm(OBJECT))
    (segment,) = program.segments("PT_LOAD")
    assert (segment["p_vaddr"], segment["p_flags"]) == (0x7C00, 7)
    assert in_order(program, "_start", "table", "counter", "buffer")
    assert len(program.bytes) < 4096


@every_kind
@pytest.mark.ligate_only
@pytest.mark.parametrize("option", ["-Ttext-segment=0x10000000", "--image-base=0x10000000"])
def test_the_image_starts_at_its_base(toolchain, option, kind):
    program = toolchain.link(toolchain.c(HELLO), f"-Wl,{option}")
    assert program.segments("PT_LOAD")[0]["p_vaddr"] == 0x10000000
    if kind != "static-pie":  # glibc takes the address of a static PIE's headers for its load bias
        assert program.output() == "hello 5"


@pytest.mark.differs_in("lld", reason="it has no -Ttext-segment")
def test_segment_start_sees_the_options(toolchain):
    script = 'a = SEGMENT_START("text-segment", 1); b = SEGMENT_START("rodata-segment", 2);'
    symbols = link_by(toolchain, script, "-Ttext-segment=0x50000", toolchain.asm(OBJECT)).symbols
    assert (symbols["a"].value, symbols["b"].value) == (0x50000, 2)


@pytest.mark.differs_in("lld", reason="it has no -Trodata-segment")
def test_read_only_data_starts_where_its_option_says(toolchain):
    program = toolchain.ld_link("-Trodata-segment=0x700000", toolchain.asm(OBJECT))
    assert program.symbols["table"].value == 0x700000


@pytest.mark.parametrize("kind", ["static"])
@pytest.mark.ligate_only
def test_omagic_makes_code_writable(toolchain):
    main = toolchain.c("int main() { *(volatile char *)main = 0; return 6; }")
    assert toolchain.link(main, "-Wl,-N").run().status == 6


def test_nmagic_keeps_a_scripts_first_section_near_the_start_of_the_file(toolchain):
    program = link_by(toolchain, "SECTIONS { . = 1M; .text : { *(.text*) } }", "-n", toolchain.asm(OBJECT))
    assert program.sections[".text"]["sh_offset"] < 512


@pytest.mark.differs_in("bfd", reason="these are lld's options")
def test_segments_can_be_joined_or_kept_apart(toolchain):
    main = toolchain.c(HELLO)
    joined = toolchain.link(main, "-Wl,--no-rosegment")
    apart = toolchain.link(main, "-Wl,-z,separate-loadable-segments")
    assert joined.output() == apart.output() == "hello 5"
    assert set(flags_of_loads(joined)) == {5, 6}
    assert not any(each["p_offset"] % 4096 for each in apart.segments("PT_LOAD"))


@pytest.mark.differs_in("bfd", reason="it has no -z nognustack")
def test_the_stack_header_has_a_size_or_is_omitted(toolchain):
    source = toolchain.asm(OBJECT)
    assert (
        toolchain.ld_link("-z", "stack-size=0x200000", source).segments("PT_GNU_STACK")[0]["p_memsz"]
        == 2 << 20
    )
    assert not toolchain.ld_link("-z", "nognustack", source).segments("PT_GNU_STACK")


@pytest.mark.ligate_only
def test_warnings_about_executable_memory_can_be_turned_on_and_off(toolchain):
    plain, asking = toolchain.asm(OBJECT), toolchain.c("int unused;", "-Wa,--execstack")
    assert "executable stack" in toolchain.ld(plain, asking).check().stderr
    assert toolchain.ld(plain, asking, "--no-warn-execstack").check().stderr == ""
    assert "executable stack" in toolchain.ld_error(plain, asking, "--error-execstack")
    assert "-z execstack" in toolchain.ld(plain, "-z", "execstack", "--warn-execstack").check().stderr
    assert "writable and executable" in toolchain.ld(plain, "-N", "--warn-rwx-segments").check().stderr
    assert "writable and executable" in toolchain.ld_error(plain, "-N", "--error-rwx-segments")


@pytest.mark.differs_in("bfd", reason="it is lld's option")
@pytest.mark.parametrize("script", ["", "SECTIONS { .text : { *(.text .text.*) } }"])
def test_a_symbol_ordering_file_puts_functions_first(toolchain, script):
    source = toolchain.asm(OBJECT + '.section .text.local,"ax"; local: ret')
    order = toolchain.write("order.txt", "# hot\r\nfirst\r\n\r\nlocal\r\nmissing\r\n")
    arguments = "-T", toolchain.write("s.ld", script), "--symbol-ordering-file", order, source
    assert "missing" in toolchain.ld(*arguments).check().stderr
    assert in_order(toolchain.open("a.out"), "first", "local", "_start", "second")
    assert toolchain.ld(*arguments, "--no-warn-symbol-ordering").check().stderr == ""


@pytest.mark.differs_in("lld", reason="it sorts only under a script")
def test_sort_section_orders_by_name_or_alignment(toolchain):
    source = toolchain.asm(OBJECT)
    assert in_order(toolchain.ld_link("--sort-section=name", source), "_start", "first", "second")
    assert in_order(toolchain.ld_link("--sort-section=alignment", source), "second", "first", "_start")


def test_unique_keeps_orphans_apart(toolchain):
    sources = [toolchain.asm('.section own,"a"; .byte 1') for _ in range(2)]
    assert toolchain.ld_link("--unique", toolchain.asm(OBJECT), *sources).section_names.count("own") == 2


@pytest.mark.differs_in("lld", reason="its --unique takes no pattern")
def test_unique_takes_matching_sections_out_of_their_usual_place(toolchain):
    program = toolchain.ld_link("--unique=.text.f*", toolchain.asm(OBJECT))
    assert (program.symbols["first"].section, program.symbols["second"].section) == (".text.first", ".text")


@pytest.mark.differs_in("bfd", reason="it is lld's option")
def test_text_section_prefixes_can_be_kept(toolchain):
    source = toolchain.asm(OBJECT + '.section .text.hot.f,"ax"; f: ret')
    assert toolchain.ld_link("-z", "keep-text-section-prefix", source).symbols["f"].section == ".text.hot"


@pytest.mark.ligate_only
@pytest.mark.host_only
def test_start_and_stop_symbols_follow_their_options(toolchain):
    source = toolchain.asm("""
        .globl _start; .weak __start_own; _start: lea __start_own(%rip), %rax
        .section own,"a"; .byte 1
    """)
    assert "own" not in toolchain.ld_link("--gc-sections", "-z", "start-stop-gc", source).sections
    hidden = toolchain.ld_link("-shared", "-z", "start-stop-visibility=hidden", source)
    assert "__start_own" not in hidden.exports
    assert "__start_own" in toolchain.ld_link("-shared", source).exports


@pytest.mark.ligate_only
def test_no_check_sections_allows_an_overlap(toolchain):
    arguments = "-Ttext=0x1000", "-Tdata=0x1002", toolchain.asm(OBJECT)
    assert "overlaps" in toolchain.ld_error(*arguments)
    assert toolchain.ld_link("--no-check-sections", *arguments).sections[".data"]["sh_addr"] == 0x1002


@pytest.mark.ligate_only
def test_a_default_script_yields_to_another(toolchain):
    default = toolchain.write("default.ld", "SECTIONS { .text 0x3000 : { *(.text) } }")
    arguments = "-dT", default, toolchain.asm(OBJECT)
    assert toolchain.ld_link(*arguments).symbols["_start"].value == 0x3000
    assert link_by(toolchain, "SECTIONS { . = 0x4000; }", *arguments).symbols["_start"].value == 0x4000


@pytest.mark.ligate_only
@pytest.mark.host_only
def test_a_listed_symbol_keeps_its_place_when_its_section_is_folded(toolchain):
    twins = "".join(f'.section .text.{name},"ax"; {name}: ret\n' for name in ("one", "two"))
    source = toolchain.asm(".globl _start; _start: call one; call two\n" + twins)
    program = toolchain.ld_link(
        "--icf=all", "--symbol-ordering-file", toolchain.write("order", "two"), source
    )
    assert program.symbols["one"].value == program.symbols["two"].value < program.symbols["_start"].value
