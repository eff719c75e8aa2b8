"""The symbols that the linker defines, and the symbol table that it writes."""

import pytest
from toolchain import dynamic_kinds, every_kind


@every_kind
def test_boundary_symbols_bracket_code_data_and_bss(toolchain):
    main = toolchain.c(r"""
        #include <stdio.h>
        #include <string.h>
        extern char __ehdr_start[], __executable_start[], etext[], _etext[], edata[], _edata[];
        extern char __bss_start[], end[], _end[];
        char initialised = 1, zeroed[64];
        static void ordered(void *low, void *high) { putchar(low <= high ? 'y' : 'n'); }
        int main() {
            printf("%.3s ", __ehdr_start + 1);
            ordered(__executable_start, main); ordered(main, etext); ordered(main, _etext);
            ordered(&initialised + 1, edata); ordered(&initialised + 1, _edata); ordered(_edata, zeroed);
            ordered(&initialised + 1, __bss_start); ordered(__bss_start, zeroed);
            ordered(zeroed + 64, end); ordered(zeroed + 64, _end);
        }
    """)
    assert toolchain.link(main).output() == "ELF " + "y" * 10


def test_program_may_define_the_unreserved_boundary_names_itself(toolchain):
    main = toolchain.c("extern int end, etext, edata; int main() { return end + etext + edata; }")
    assert toolchain.link(main, toolchain.c("int end = 1, etext = 2, edata = 4;")).run().status == 7


@dynamic_kinds
def test_dynamic_symbol_is_the_dynamic_section(toolchain):
    main = toolchain.c("""
        #include <link.h>
        #include <stdio.h>
        int main() {
            int count = 0;
            while (_DYNAMIC[count].d_tag != DT_NULL) count++;
            printf("%d", count + 1);
        }
    """)
    program = toolchain.link(main)
    assert int(program.output()) == program.sections[".dynamic"].num_tags()


def test_array_bounds_are_equal_when_there_is_no_array(toolchain):
    main = toolchain.c("""
        #define SIZE(name) ({ extern char __##name##_start[], __##name##_end[]; \\
                              __##name##_end - __##name##_start; })
        int main() { return 7 + SIZE(preinit_array) + SIZE(init_array) + SIZE(fini_array); }
    """)
    assert toolchain.ld_link(toolchain.start(), main).run().status == 7


SUM_ENTRIES = """
    extern int __start_entries[], __stop_entries[];
    __attribute__((section("entries"), used)) static int own = 1;
    int sum(void) {
        int total = 0;
        for (int *entry = __start_entries; entry < __stop_entries; entry++) total = 10 * total + *entry;
        return total;
    }
"""


def entry(toolchain, number):
    return toolchain.c(f'__attribute__((section("entries"), used)) static int entry = {number};')


@every_kind
def test_start_and_stop_symbols_bracket_a_section_in_input_order(toolchain):
    main = toolchain.c(SUM_ENTRIES + "int main() { return sum(); }")
    assert toolchain.link(main, entry(toolchain, 2), entry(toolchain, 3)).run().status == 123


def test_shared_object_has_its_own_start_and_stop_symbols(toolchain):
    library = toolchain.library(SUM_ENTRIES.replace("sum", "library_sum"), entry(toolchain, 2))
    main = toolchain.c(SUM_ENTRIES + "int library_sum(void); int main() { return library_sum() + sum(); }")
    assert toolchain.link(main, library).run().status == 12 + 1


def test_start_symbol_of_a_missing_section_stays_undefined(toolchain):
    weak = toolchain.c(
        "extern char __start_absent[] __attribute__((weak)); int main() { return !__start_absent; }"
    )
    assert toolchain.link(weak).run().status == 1
    strong = toolchain.c("extern char __start_absent[]; int main() { return *__start_absent; }")
    assert "__start_absent" in toolchain.link_error(strong)


def test_symbol_table_keeps_type_size_binding_and_section(toolchain):
    main = toolchain.c("""
        static short local[3] = {1};
        __attribute__((weak)) const int weak[2] = {2};
        __thread long long per_thread = 3;
        char zeroed[5];
        int main() { return local[0]; }
    """)
    program = toolchain.link(main)

    def describe(name):
        symbol = program.symbols[name]
        return symbol.type, symbol.size, symbol.binding, symbol.section

    assert describe("local") == ("STT_OBJECT", 6, "STB_LOCAL", ".data")
    assert describe("weak") == ("STT_OBJECT", 8, "STB_WEAK", ".rodata")
    assert describe("per_thread") == ("STT_TLS", 8, "STB_GLOBAL", ".tdata")
    assert describe("zeroed") == ("STT_OBJECT", 5, "STB_GLOBAL", ".bss")
    assert program.symbols["main"].type == "STT_FUNC"
    assert program.symbols["per_thread"].value == 0
    assert program.read(program.symbols["local"].value, 2) == b"\1\0"


@pytest.mark.parametrize("table", [".symtab", ".dynsym"])
def test_local_symbols_come_first_and_sh_info_counts_them(toolchain, table):
    library = toolchain.library('static int a = 1; __attribute__((visibility("hidden"))) int b; int *c = &a;')
    section = library.sections[table]
    is_local = [symbol["st_info"]["bind"] == "STB_LOCAL" for symbol in section.iter_symbols()]
    assert is_local == [index < section["sh_info"] for index in range(len(is_local))]


def test_absolute_symbol_keeps_its_value(toolchain):
    program = toolchain.using(kind="no-pie").link(
        toolchain.c("extern char seven[]; char *stored = seven; int main() { return (long)stored; }"),
        toolchain.asm(".globl seven; seven = 7"),
    )
    assert program.run().status == 7
    assert (program.symbols["seven"].value, program.symbols["seven"].section) == (7, "SHN_ABS")
