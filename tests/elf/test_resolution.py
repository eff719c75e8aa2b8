"""Which definition a name gets: strong, weak, common and COMDAT."""

import itertools

import pytest
from toolchain import dynamic_kinds, every_kind

RETURN_COUNT = "extern int count; int main() { return count; }"


def weak_count(toolchain, number):
    return toolchain.c(f"__attribute__((weak)) int count = {number};")


def statuses_in_every_order(toolchain, *definitions):
    inputs = toolchain.start(), toolchain.c(RETURN_COUNT)
    return {toolchain.ld_link(*inputs, *order).run().status for order in itertools.permutations(definitions)}


def test_strong_definition_beats_common(toolchain):
    common = toolchain.c("int count;", "-fcommon")
    assert statuses_in_every_order(toolchain, common, toolchain.c("int count = 7;")) == {7}


def test_strong_definition_beats_weak(toolchain):
    assert statuses_in_every_order(toolchain, weak_count(toolchain, 1), toolchain.c("int count = 7;")) == {7}


def test_common_beats_weak(toolchain):
    common = toolchain.c("int count;", "-fcommon")
    assert statuses_in_every_order(toolchain, weak_count(toolchain, 1), common) == {0}


def test_first_weak_definition_wins(toolchain):
    program = toolchain.link(toolchain.c(RETURN_COUNT), weak_count(toolchain, 1), weak_count(toolchain, 2))
    assert program.run().status == 1


def test_object_that_lost_uses_the_winning_definition(toolchain):
    program = toolchain.link(
        toolchain.c("__attribute__((weak)) int value(void) { return 1; } int main() { return value(); }"),
        toolchain.c("int value(void) { return 7; }"),
    )
    assert program.run().status == 7


def test_weak_definition_in_an_object_beats_a_shared_object(toolchain):
    library = toolchain.library("int count = 1;")
    assert toolchain.link(toolchain.c(RETURN_COUNT), library, weak_count(toolchain, 7)).run().status == 7


def test_local_symbols_of_one_name_stay_apart(toolchain):
    program = toolchain.link(
        toolchain.c("static int count = 1; int first(void) { return count; }"),
        toolchain.c("static int count = 2; int second(void) { return count; }"),
        toolchain.c("int count = 4, first(), second(); int main() { return first() + second() + count; }"),
    )
    assert program.run().status == 7


@pytest.mark.parametrize("order", [(0, 1, 2), (1, 2, 0), (2, 0, 1)], ids=str)
def test_largest_common_wins_with_the_strictest_alignment_and_lands_in_bss(toolchain, order):
    commons = [".comm block, 4, 4", ".comm block, 4000, 8", ".comm block, 16, 256"]
    main = toolchain.c(
        """extern char block[];
           char before, after;
           int main() { block[3999] = 7; return block[3999] + after; }""",
        "-fcommon",
    )
    program = toolchain.link(main, *(toolchain.asm(commons[index]) for index in order))
    assert program.run().status == 7
    block = program.symbols["block"]
    assert (block.size, block.value % 256, block.section) == (4000, 0, ".bss")


def test_common_symbols_of_one_name_are_one_variable(toolchain):
    program = toolchain.link(
        toolchain.c("int count; void set(void); int main() { set(); return count; }", "-fcommon"),
        toolchain.c("int count; void set(void) { count = 7; }", "-fcommon"),
    )
    assert program.run().status == 7


def test_shared_object_exports_a_common_symbol(toolchain):
    library = toolchain.shared(toolchain.c("int count; void set(void) { count = 7; }", "-fcommon", "-fPIC"))
    main = toolchain.c("extern int count; void set(void); int main() { set(); return count; }")
    assert toolchain.link(main, library).run().status == 7


@every_kind
def test_weak_undefined_symbols_are_zero(toolchain):
    main = toolchain.c("""
        #include <stdio.h>
        extern int variable __attribute__((weak)), hidden __attribute__((weak, visibility("hidden")));
        void function(void) __attribute__((weak));
        void *stored[] = {&variable, &hidden, function};
        int main() {
            if (function) function();
            printf("%lx %lx %lx ", (long)&variable, (long)&hidden, (long)function);
            printf("%lx %lx %lx", (long)stored[0], (long)stored[1], (long)stored[2]);
        }
    """)
    assert toolchain.link(main).output() == "0 0 0 0 0 0"


@dynamic_kinds
def test_weak_undefined_symbol_of_a_shared_object_binds_at_run_time(toolchain):
    library = toolchain.library("int hook(void) __attribute__((weak)); int f() { return hook ? hook() : 1; }")
    main = toolchain.c("int f(void); int main() { return f(); }")
    assert toolchain.link(main, library).run().status == 1
    assert toolchain.link(main, library, toolchain.c("int hook(void) { return 7; }")).run().status == 7


def test_import_is_weak_only_if_every_reference_is(toolchain):
    library = toolchain.shared(
        toolchain.c("extern int a __attribute__((weak)), b __attribute__((weak)); int *p[] = {&a, &b};"),
        toolchain.c("extern int b; int *q = &b;"),
    )
    assert [library.dynamic_symbols[name].binding for name in "ab"] == ["STB_WEAK", "STB_GLOBAL"]


def group(toolchain, signature, body, flags=",comdat"):
    return toolchain.asm(f'.section .data.member,"awG",@progbits,{signature}{flags}\n{body}')


def test_first_comdat_group_wins_even_with_strong_symbols(toolchain):
    copies = [group(toolchain, "count", f".globl count; count: .long {number}") for number in (7, 1)]
    assert toolchain.link(toolchain.c(RETURN_COUNT), *copies).run().status == 7


def test_losing_comdat_group_is_dropped_whole_with_its_references(toolchain):
    winner = group(toolchain, "key", ".globl count; count: .long 7")
    loser = toolchain.asm("""
        .section .data.member,"awG",@progbits,key,comdat
        .globl count; count: .long 1
        .section .data.extra,"awG",@progbits,key,comdat
        .ascii "the losing copy"; .dc.a never_defined
    """)
    program = toolchain.link(toolchain.c(RETURN_COUNT), winner, loser)
    assert program.run().status == 7
    assert b"the losing copy" not in program.bytes


def test_comdat_group_of_an_unloaded_member_does_not_compete(toolchain):
    unloaded = toolchain.archive(group(toolchain, "key", ".globl other; other: .long 1"))
    loaded = group(toolchain, "key", ".globl count; count: .long 7")
    assert toolchain.link(unloaded, toolchain.c(RETURN_COUNT), loaded).run().status == 7


@pytest.mark.differs_in("lld", reason="gives them all the empty name")
def test_groups_named_by_section_symbols_are_told_apart(toolchain):
    # Such a signature has no name of its own: it goes by the name of its section.
    def named_by_section(name, number):
        section = f".data.{name}"
        return toolchain.asm(
            f'.section {section},"awG",@progbits,{section},comdat\n.globl {name}; {name}: .long {number}'
        )

    main = toolchain.c("extern int three, four; int main() { return three + four; }")
    assert toolchain.link(main, named_by_section("three", 3), named_by_section("four", 4)).run().status == 7


def test_groups_that_are_not_comdat_are_all_kept(toolchain):
    program = toolchain.link(
        toolchain.c("extern int three, four; int main() { return three + four; }"),
        group(toolchain, "key", ".globl three; three: .long 3", flags=""),
        group(toolchain, "key", ".globl four; four: .long 4", flags=""),
    )
    assert program.run().status == 7


@pytest.mark.parametrize("option", ["-e other", "-eother", "--entry=other"])
@pytest.mark.host_only
def test_entry_option_chooses_where_the_program_starts(toolchain, option):
    other = toolchain.asm(".globl other; other: mov $7, %edi; mov $60, %eax; syscall")
    program = toolchain.ld_link(toolchain.start(), toolchain.c("int main() {}"), other, *option.split())
    assert program.run().status == 7


def test_undefined_option_for_a_symbol_that_nothing_defines_is_no_error(toolchain):
    assert toolchain.link(toolchain.c("int main() { return 7; }"), "-Wl,-u,absent").run().status == 7
