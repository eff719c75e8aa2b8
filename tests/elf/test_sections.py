"""How input sections become output sections."""

import random

import pytest
from elftools.elf.constants import P_FLAGS, SH_FLAGS
from toolchain import both_compilers, every_kind

RETURN_7 = "int main() { return 7; }"


@both_compilers
def test_sections_of_single_functions_and_variables_merge_by_prefix(toolchain):
    main = toolchain.c(
        """
        const int constant = 1;
        int variable = 2, zeroed;
        int *const pointer = &variable;
        __thread int mine = 3, mine_zeroed;
        int main() { return constant + *pointer + zeroed + mine + mine_zeroed + 1; }
        """,
        "-ffunction-sections",
        "-fdata-sections",
    )
    program = toolchain.link(main)
    assert program.run().status == 7
    names = ["main", "constant", "variable", "zeroed", "pointer", "mine", "mine_zeroed"]
    sections = [".text", ".rodata", ".data", ".bss", ".data.rel.ro", ".tdata", ".tbss"]
    assert [program.symbols[name].section for name in names] == sections


def test_sections_of_one_name_are_joined_in_order_and_aligned(toolchain):
    program = toolchain.link(
        toolchain.c(RETURN_7),
        toolchain.asm('.section .mine,"a"; .ascii "one"'),
        toolchain.asm('.section .mine,"a"; .balign 8; .ascii "two"'),
    )
    assert program.section_names.count(".mine") == 1
    assert program.sections[".mine"].data() == b"one\0\0\0\0\0two"
    assert program.sections[".mine"]["sh_addralign"] == 8


@pytest.mark.host_only
def test_section_flags_decide_the_permissions_of_its_segment(toolchain):
    custom = toolchain.asm("""
        .section .constants,"a"; constant: .long 3
        .section .variables,"aw"; variable: .long 0
        .section .code,"ax"
        .globl main
        main: movl $4, variable(%rip); mov constant(%rip), %eax; add variable(%rip), %eax; ret
    """)
    program = toolchain.link(custom)
    assert program.run().status == 7
    addresses = [program.sections[name]["sh_addr"] for name in (".constants", ".variables", ".code")]
    read, write, execute = P_FLAGS.PF_R, P_FLAGS.PF_W, P_FLAGS.PF_X
    assert [program.segment_of(each)["p_flags"] for each in addresses] == [read, read | write, read | execute]


def test_writable_section_stays_writable_beside_a_read_only_one_of_its_name(toolchain):
    program = toolchain.link(
        toolchain.asm('.section mixed,"a"; .globl three; three: .long 3'),
        toolchain.asm('.section mixed,"aw"; .globl four; four: .long 0'),
        toolchain.c("extern int three, four; int main() { four = 4; return three + four; }"),
    )
    assert program.run().status == 7


def test_section_with_contents_keeps_them_beside_an_empty_one_of_its_name(toolchain):
    program = toolchain.link(
        toolchain.asm('.section mixed,"aw",@nobits; .globl zero; zero: .zero 4'),
        toolchain.asm('.section mixed,"aw",@progbits; .globl seven; seven: .long 7'),
        toolchain.c("extern int zero, seven; int main() { return zero + seven; }"),
    )
    assert program.run().status == 7


@every_kind
def test_bss_is_zero_and_takes_no_file_space(toolchain):
    main = toolchain.c("""
        char huge[256 << 20];
        int last_initialised = 7;
        int main() {
            for (int i = 0; i < 8192; i++) if (huge[i]) return 1;
            huge[sizeof huge - 1] += last_initialised;
            return huge[sizeof huge - 1];
        }
    """)
    program = toolchain.link(main)
    assert program.run().status == 7
    assert program.sections[".bss"]["sh_type"] == "SHT_NOBITS"
    assert len(program.bytes) < 4 << 20


def test_program_may_have_bss_and_no_data(toolchain):
    main = toolchain.c("int zeroed[5000]; int main() { zeroed[4999] += 7; return zeroed[4999] + zeroed[0]; }")
    assert toolchain.ld_link(toolchain.start(), main).run().status == 7


@pytest.mark.parametrize("kind", ["pie", "no-pie"])
def test_alignment_beyond_a_page_is_honoured(toolchain):
    main = toolchain.c("""
        #define ALIGNED __attribute__((aligned(1 << 16)))
        ALIGNED const char constant = 1;
        ALIGNED char variable = 2, zeroed;
        ALIGNED int function(void) { return 4; }
        int main() { return constant + variable + zeroed + function(); }
    """)
    program = toolchain.link(main)
    assert program.run().status == 7
    for name in ("constant", "variable", "zeroed", "function"):
        address = program.symbols[name].value
        assert address % (1 << 16) == 0
        assert program.segment_of(address)["p_align"] >= 1 << 16


def test_section_that_is_not_allocated_is_kept_and_relocated_but_not_loaded(toolchain):
    program = toolchain.link(toolchain.c(RETURN_7), toolchain.asm('.section .metadata,""; .dc.a main + 1'))
    section = program.sections[".metadata"]
    assert (section["sh_addr"], section["sh_flags"] & SH_FLAGS.SHF_ALLOC) == (0, 0)
    assert int.from_bytes(section.data(), "little") == program.symbols["main"].value + 1


def test_sections_meant_for_the_linker_are_left_out(toolchain):
    program = toolchain.link(
        toolchain.using(compiler="clang").cxx(
            "inline int seven() { return 7; } int main() { return seven(); }"
        ),
        toolchain.asm('.section .private,"e"; .ascii "excluded"'),
    )
    assert program.run().status == 7
    left_out = {".private", ".note.GNU-stack", ".llvm_addrsig", ".group", ".rela.text"}
    assert not left_out & set(program.section_names)


def test_symbol_in_an_empty_section_has_an_address(toolchain):
    marker = toolchain.asm('.section .nothing,"aw"; .globl marker; marker:')
    main = toolchain.c("extern char marker[]; char *stored = marker; int main() { return stored ? 7 : 1; }")
    assert toolchain.link(main, marker).run().status == 7


def test_notes_of_different_alignments_are_all_readable_through_pt_note(toolchain):
    def note(name, alignment, number):
        header = f'.section .note.{name},"a",@note; .balign {alignment}; .long 4, {alignment}, {number}'
        return toolchain.asm(f'{header}; .asciz "{name}"; .zero {alignment}')

    program = toolchain.link(toolchain.c(RETURN_7), note("one", 4, 1001), note("two", 8, 1002))
    assert [note["n_name"] for note in program.notes(1001) + program.notes(1002)] == ["one", "two"]


def test_large_embedded_file_is_copied_whole_between_its_neighbours(toolchain):
    blob = random.Random(1).randbytes((5 << 20) + 3)
    (toolchain.directory / "blob").write_bytes(blob)
    lines = ['.ascii "first"', '.p2align 4; .incbin "blob"', '.incbin "blob"', '.p2align 6; .ascii "last"']
    objects = [toolchain.asm(f'.section .files,"a"; {line}') for line in lines]
    contents = toolchain.ld_link("-e0", *objects).sections[".files"].data()
    assert contents == b"first" + bytes(11) + blob + blob + bytes(42) + b"last"
