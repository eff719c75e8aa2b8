"""The symbol table, and the other tables that tools read."""

import re

import pytest
from mac_toolchain import both_architectures, every_format

from .structure import check_structure

SOURCE = """
    int puts(const char *);
    static int local_a = 1, local_b = 2;
    __attribute__((visibility("hidden"))) int hidden(void) { return local_a++ + local_b++; }
    int zebra, apple;
    int main(void) { puts("text"); return hidden(); }
"""


def local_names(image):
    return sorted(name for name, symbol in image.symbols.items() if symbol.scope != "global")


@both_architectures
def test_locals_are_kept_but_not_the_assemblers_labels(mac):
    labels = mac.asm(".data\nl_private: .byte 1\nLtemporary: .byte 2\nplain: .byte 3")
    assert local_names(mac.link(mac.c(SOURCE), labels)) == ["_hidden", "_local_a", "_local_b", "plain"]


@pytest.mark.differs_in("lld", reason="does not sort")
def test_globals_and_imports_are_sorted_by_name(mac):
    table = mac.link(mac.c(SOURCE), "-u", "_write", "-u", "_abs").symbol_table
    names = [symbol.name for symbol in table if symbol.scope == "global"]
    assert names == ["__mh_execute_header", "_apple", "_main", "_zebra", "_abs", "_puts", "_write"]


def test_locals_of_one_name_are_all_kept(mac):
    local = mac.c("__attribute__((used)) static int same = 1;")
    assert (
        len(
            {each.address for each in mac.link(mac.main(), local, local).symbol_table if each.name == "_same"}
        )
        == 2
    )


@every_format
def test_x_leaves_locals_out(mac):
    program = mac.link(mac.c(SOURCE), "-x")
    check_structure(program)
    assert local_names(program) == []
    assert program.calls("_main")[0] == "stub _puts"
    program.check_run("text\n", 3)


@pytest.mark.parametrize(
    ("option", "left"),
    [
        ("-non_global_symbols_strip_list", ["_local_b"]),
        ("-non_global_symbols_no_strip_list", ["_hidden", "_local_a"]),
    ],
)
def test_lists_choose_locals(mac, option, left):
    assert local_names(mac.link(mac.c(SOURCE), option, mac.write("list", "_hidden\n_*_a\n_main\n"))) == left


@every_format
def test_indirect_table_names_each_stub_and_slot(mac):
    source = (
        "extern char **environ; int puts(const char *), atoi(); "
        "int main() { return puts(*environ) + atoi(); }"
    )
    program = mac.link(mac.c(source, "-w", "-fno-builtin"))
    assert program.calls("_main") == ["stub _puts", "stub _atoi"]
    slots = {at: name for at, name in program.indirect_symbols.items() if at in program.fixups}
    assert {"_environ", "_puts", "_atoi"} <= set(slots.values())
    assert all(program.fixups[address].symbol == name for address, name in slots.items())


@both_architectures
def test_function_starts_list_every_function_even_without_names(mac):
    inputs = mac.c(SOURCE), mac.c("__attribute__((used)) static int last(void) { return 1; }")
    program = mac.link(*inputs)
    assert program.function_starts == [program.address(name) for name in ("_hidden", "_main", "_last")]
    assert mac.link(*inputs, "-x").function_starts == program.function_starts
    assert not mac.link(*inputs, "-no_function_starts").commands("LC_FUNCTION_STARTS")


@both_architectures
def test_data_in_code_follows_its_function(mac):
    def function(name, kind):
        return (
            f".globl {name}\n.p2align 2\n{name}: .long 0\n.data_region {kind}\n.long 1, 2\n"
            ".end_data_region\nret\n"
        )

    code = mac.asm(function("_dead", "jt8") + function("_a", "jt32") + function("_b", ""))
    options = "-dead_strip", "-u", "_a", "-u", "_b", "-order_file", mac.write("order", "_b\n")
    program = mac.link(mac.main(), code, *options)
    rows = re.findall(r"^0x(\w+) +(\d+) (\w+)", program.objdump("--data-in-code"), re.M)
    found = [(program.describe(program.base + int(offset, 16)), size, kind) for offset, size, kind in rows]
    assert found == [("_b+4", "8", "DATA"), ("_a+4", "8", "JUMP_TABLE32")]


@every_format
def test_llvms_tools_rewrite_the_output(mac):
    program = mac.link(mac.c(SOURCE, "-g"))
    mac.run("llvm-strip-19", program, "-o", "stripped").check()
    mac.run("llvm-install-name-tool-19", "-add_rpath", "/opt", "stripped").check()
    stripped = mac.open("stripped")
    assert stripped.stabs == []
    assert stripped.fixups == program.fixups
    stripped.check_run("text\n", 3)
