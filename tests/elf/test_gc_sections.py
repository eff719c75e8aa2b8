"""--gc-sections keeps what its roots reach."""

import pytest
from toolchain import both_compilers, every_kind

SPLIT = ("-ffunction-sections", "-fdata-sections")
GC = "-Wl,--gc-sections"
RETURN_7 = "int main() { return 7; }"


@every_kind
def test_unreachable_code_and_data_are_removed(toolchain):
    main = toolchain.c(
        """
        #include <stdio.h>
        int live_data = 7, dead_data = 1;
        __thread int live_tls, dead_tls;
        int live(void) { return live_data + live_tls; }
        int (*pointer)(void) = live;
        int dead_a(void);
        int dead_b(void) { return dead_a() + dead_data + dead_tls; }
        int dead_a(void) { return dead_b() + puts("a dead string"); }
        int main() { printf("%d", pointer()); }
        """,
        *SPLIT,
        "-O1",
    )
    program = toolchain.link(main, GC)
    assert program.output() == "7"
    assert {"live", "live_data", "live_tls"} <= program.symbols.keys()
    assert not {"dead_a", "dead_b", "dead_data", "dead_tls"} & program.symbols.keys()
    assert b"a dead string" not in program.bytes


@pytest.mark.parametrize("options", [[], [GC, "-Wl,--no-gc-sections"]], ids=["default", "turned off"])
def test_nothing_is_removed_unless_asked(toolchain, options):
    assert "spare" in toolchain.link(toolchain.c("void spare() {}" + RETURN_7, *SPLIT), *options).symbols


def test_undefined_symbol_in_dead_code_is_no_error(toolchain):
    main = toolchain.c("void absent(void); void dead(void) { absent(); }" + RETURN_7, *SPLIT)
    assert toolchain.link(main, GC).run().status == 7


def test_dead_code_gets_no_plt_entry_or_copy(toolchain):
    library = toolchain.library("int data; void code(void) {}")
    main = toolchain.c("extern int data, code(); int dead(void) { return data + code(); }" + RETURN_7, *SPLIT)
    program = toolchain.link(main, library, GC)
    assert program.run().status == 7
    assert program.relocations_against("code") + program.relocations_against("data") == []


def test_constructors_and_destructors_are_roots(toolchain):
    hooks = toolchain.c(
        """
        #include <stdio.h>
        __attribute__((constructor(200))) static void first(void) { printf("first "); }
        __attribute__((constructor)) static void second(void) { printf("second "); }
        __attribute__((destructor)) static void last(void) { printf("last"); }
        """,
        *SPLIT,
    )
    assert toolchain.link(hooks, toolchain.c("int main() {}"), GC).output() == "first second last"


def test_entry_and_undefined_options_name_roots(toolchain):
    source = toolchain.c("void begin() {} void wanted() {} void _start() {}", *SPLIT)
    program = toolchain.ld_link(source, "--gc-sections", "-e", "begin", "-u", "wanted")
    assert {"begin", "wanted", "_start"} & program.symbols.keys() == {"begin", "wanted"}


def test_retained_sections_and_notes_are_roots(toolchain):
    marked = toolchain.asm("""
        .section .data.retained,"awR"; retained: .dc.a reached
        .section .data.reached,"aw"; reached: .long 1
        .section .data.dead,"aw"; dead: .long 2
        .section .note.mine,"a",@note; .balign 4; .long 4, 0, 1001; .asciz "abc"
    """)
    program = toolchain.link(toolchain.c(RETURN_7), marked, GC)
    assert {"retained", "reached", "dead"} & program.symbols.keys() == {"retained", "reached"}
    assert program.notes(1001)


def test_exports_of_a_shared_object_are_roots(toolchain):
    source = 'int exported() { return 7; } __attribute__((visibility("hidden"))) void dead() {}'
    library = toolchain.shared(toolchain.c(source, "-fPIC", *SPLIT), GC)
    main = toolchain.c("int exported(void); int main() { return exported(); }")
    assert toolchain.link(main, library).run().status == 7
    assert "dead" not in library.symbols


def test_symbols_that_a_program_exports_are_roots(toolchain):
    library = toolchain.library("int callback(void); int ask(void) { return callback(); }")
    main = toolchain.c(
        "int ask(); int callback() { return 7; } void spare() {} int main() { return ask(); }", *SPLIT
    )
    program = toolchain.link(main, library, GC)
    assert program.run().status == 7
    assert "spare" not in program.symbols
    assert "spare" in toolchain.link(main, library, GC, "-rdynamic").exports


@pytest.mark.differs_in("lld", reason="needs -z nostart-stop-gc")
def test_start_and_stop_symbols_keep_their_sections(toolchain):
    entries = [toolchain.asm(f'.section entries,"a"; .long {number}') for number in (3, 4)]
    main = toolchain.c("""
        extern int __start_entries[], __stop_entries[];
        int main() { return __start_entries[0] + __stop_entries[-1]; }
    """)
    program = toolchain.link(main, *entries, toolchain.asm('.section unnamed,"a"; .long 1'), GC)
    assert program.run().status == 7
    assert "unnamed" not in program.sections


@pytest.mark.host_only
def test_section_group_lives_or_dies_whole(toolchain):
    groups = toolchain.asm("""
        .section .text.main,"axG",@progbits,main,comdat; .globl main; main: mov $7, %eax; ret
        .section .data.main,"awG",@progbits,main,comdat; companion: .long 1
        .section .text.dead,"axG",@progbits,dead,comdat; .globl dead; dead: ret
        .section .data.dead,"awG",@progbits,dead,comdat; dead_companion: .long 1
    """)
    program = toolchain.link(groups, GC)
    assert program.run().status == 7
    assert {"companion", "dead", "dead_companion"} & program.symbols.keys() == {"companion"}


@pytest.mark.host_only
def test_link_order_section_follows_the_section_that_it_describes(toolchain):
    described = toolchain.asm("""
        .section .text.main,"ax"; .globl main; main: mov $7, %eax; ret
        .section .text.dead,"ax"; dead: ret
        .section .about,"awo",@progbits,main; .quad main
        .section .about,"awo",@progbits,dead; .quad dead
    """)
    program = toolchain.link(described, GC)
    assert program.run().status == 7
    assert program.sections[".about"]["sh_size"] == 8
    assert "dead" not in program.symbols


@both_compilers
@pytest.mark.parametrize("kind", ["pie", "static"])
def test_exception_tables_and_personalities_survive(toolchain):
    main = toolchain.cxx(
        """
        struct Failure { int code; };
        void fail() { throw Failure{7}; }
        extern "C" int dead() { try { fail(); } catch (long) { return 1; } return 0; }
        int main() { try { fail(); } catch (Failure &failure) { return failure.code; } }
        """,
        *SPLIT,
    )
    program = toolchain.link(main, GC)
    assert program.run().status == 7
    assert "dead" not in program.symbols


def test_debug_information_keeps_no_code_alive(toolchain):
    program = toolchain.link(toolchain.c("void dead(void) {}" + RETURN_7, "-g", *SPLIT), GC)
    assert "dead" not in program.symbols
    assert ".debug_info" in program.sections
