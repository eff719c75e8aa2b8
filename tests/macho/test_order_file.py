"""-order_file moves the named atoms to the start of their sections."""

import pytest
from mac_toolchain import both_architectures

SOURCE = """
    int x = 1, y = 2, z = 4;
    int a(void) { return x; }
    static int b(void) { return y; }
    int c(void) { return z; }
    int main(void) { return a() + b() + c(); }
"""


def ordered(mac, lines, *inputs):
    return mac.link(*(inputs or [mac.c(SOURCE)]), "-order_file", mac.write("order", lines))


@both_architectures
def test_listed_functions_and_data_come_first(mac):
    program = ordered(mac, "# A comment\n_b\n_z\n\n_absent\n  _c  # another\n_puts\n_y\n")
    assert program.in_order("_a", "_b", "_c", "_main") == ["_b", "_c", "_a", "_main"]
    assert program.in_order("_x", "_y", "_z") == ["_z", "_y", "_x"]
    program.check_run(status=7)


@pytest.mark.differs_in("ld64", reason="keeps the carriage return")
def test_lines_may_end_in_crlf(mac):
    assert ordered(mac, b"_c\r\n_b\r\n").in_order("_a", "_b", "_c") == ["_c", "_b", "_a"]


@both_architectures
def test_line_can_name_an_architecture(mac):
    program = ordered(mac, "arm64:_b\nx86_64:_c\n")
    assert program.in_order("_a", "_b", "_c")[:2] == ["_b" if mac.arch == "arm64" else "_c", "_a"]


def test_line_can_name_an_object(mac):
    def local(value):
        return mac.c(f"__attribute__((used)) static char same = {value};", name=f"folder/part{value}")

    program = ordered(mac, "part3.o:_same\npart2.o:_same\n", mac.main(), *map(local, (1, 2, 3)))
    assert program.contents("__DATA,__data") == b"\3\2\1"


def test_object_that_forbids_splitting_moves_whole(mac):
    whole = mac.asm(".data\n_a: .byte 2\n_b: .byte 3", atoms=False)
    program = ordered(mac, "_b\n", mac.main(), mac.asm(".data\n_first: .byte 1"), whole)
    assert program.contents("__DATA,__data") == b"\2\3\1"


@pytest.mark.differs_in("lld", reason="does not")
def test_cold_functions_come_last_unless_listed(mac):
    cold = mac.c(
        "__attribute__((cold)) int a(void) { return 1; } __attribute__((cold)) int b() { return 2; }"
    )
    assert mac.link(cold, mac.main()).in_order("_a", "_b", "_main") == ["_main", "_a", "_b"]
    assert ordered(mac, "_b\n", cold, mac.main()).in_order("_a", "_b", "_main") == ["_b", "_main", "_a"]


def test_a_quoted_line_that_ends_in_a_backslash_matches_nothing(mac):
    program = ordered(mac, '"abc\\"\n_c\n')
    assert program.address("_c") < program.address("_a")
