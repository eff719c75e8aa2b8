"""-dead_strip keeps the atoms that the roots reach."""

import pytest
from mac_toolchain import both_architectures, every_format

SOURCE = """
    int puts(const char *), atoi(const char *);
    int kept_data = 7, dead_data = 1, dead_zeroes[1000], *kept_pointer = &kept_data;
    static int kept_local(void) { return *kept_pointer; }
    int dead_b(void);
    int dead_a(void) { return dead_b() + atoi("1") + dead_zeroes[1]; }
    int dead_b(void) { return dead_a() + dead_data; }
    int main(void) { puts("kept"); return kept_local(); }
"""


def survivors(image):
    return sorted(name for name in image.symbols if name.startswith(("_kept", "_dead")))


def link_data(mac, source, *arguments, atoms=True):
    return mac.link(
        mac.main(), mac.asm(f".data\n.p2align 3\n{source}", atoms=atoms), "-dead_strip", *arguments
    )


@every_format
def test_program_keeps_what_its_entry_point_reaches(mac):
    program = mac.link(mac.c(SOURCE), "-dead_strip")
    assert survivors(program) == ["_kept_data", "_kept_local", "_kept_pointer"]
    assert "_dead_a" not in program.exports
    assert "_atoi" not in program.imports
    assert "_atoi" not in program.indirect_symbols.values()
    assert "__DATA,__common" not in program.sections
    program.check_run("kept\n", 7)


@pytest.mark.parametrize("kind", ["dylib", "bundle"])
def test_library_keeps_what_it_exports(mac, kind):
    link = getattr(mac, kind)
    assert len(survivors(link(mac.c(SOURCE), "-dead_strip"))) == 7
    assert survivors(link(mac.c(SOURCE), "-dead_strip", "-exported_symbol", "_*pointer")) == [
        "_kept_data",
        "_kept_pointer",
    ]
    assert survivors(link(mac.c(SOURCE, "-fvisibility=hidden"), "-dead_strip")) == []


@pytest.mark.parametrize(
    "options",
    [
        ["-u", "_dead_data"],
        ["-exported_symbol", "_dead_data"],
        ["-exported_symbol", "_dead_d*"],
        ["-export_dynamic"],
    ],
    ids=str,
)
def test_options_add_roots(mac, options):
    assert "_dead_data" in mac.link(mac.c(SOURCE), "-dead_strip", *options).exports


def test_undefined_symbol_of_dead_code_is_no_error(mac):
    program = mac.link(
        mac.main(), mac.c("int absent(void); int dead(void) { return absent(); }"), "-dead_strip"
    )
    assert "_absent" not in program.imports


def test_used_attribute_is_a_root(mac):
    source = "static int kept_data; __attribute__((used)) static int *kept = &kept_data; int dead;"
    assert survivors(mac.link(mac.main(), mac.c(source), "-dead_strip")) == ["_kept", "_kept_data"]


def test_symbol_referenced_dynamically_is_a_root(mac):
    assert survivors(link_data(mac, ".globl _kept\n.desc _kept, 0x10\n_kept: .quad 0\n_dead: .quad 0")) == [
        "_kept"
    ]


def test_section_can_forbid_stripping(mac):
    source = "_kept: .quad 0\n_dead: .quad 0\n.section __DATA,__roots,regular,no_dead_strip\n.quad _kept"
    assert survivors(link_data(mac, source)) == ["_kept"]


def test_live_support_lives_while_its_target_does(mac):
    source = """
        _dead: .quad 0
        _kept_extra: .quad 0
        .section __DATA,__notes,regular,live_support
        .p2align 3
        _kept_note: .quad _main, _kept_extra
        _dead_note: .quad _dead
    """
    assert survivors(link_data(mac, source)) == ["_kept_extra", "_kept_note"]


@both_architectures
def test_object_that_forbids_splitting_stays_together(mac):
    source = ".globl _kept\n_kept_before: .quad 1\n_kept: .quad 2\n_kept_after: .quad 3"
    program = link_data(mac, source, "-u", "_kept", atoms=False)
    assert program.contents("__DATA,__data")[::8] == b"\1\2\3"


@both_architectures
def test_alternative_entry_is_part_of_its_atom(mac):
    source = (
        ".globl _kept_entry\n_dead: .quad 1\n_kept: .quad 2\n.alt_entry _kept_entry\n"
        "_kept_entry: .quad 3\n_dead_too: .quad 4"
    )
    program = link_data(mac, source, "-u", "_kept_entry")
    assert program.contents("__DATA,__data")[::8] == b"\2\3"
    assert program.address("_kept_entry") == program.address("_kept") + 8


@both_architectures
def test_names_of_one_address_share_an_atom(mac):
    source = ".globl _kept, _kept_too\n_dead: .quad 1\n_kept:\n_kept_too: .quad 2\n_dead_too: .quad 3"
    for name in "_kept", "_kept_too":
        program = link_data(mac, source, "-u", name)
        assert program.contents("__DATA,__data") == (2).to_bytes(8, "little")
        assert program.describe(program.address(name)) in ("_kept", "_kept_too")


@both_architectures
def test_difference_keeps_both_its_symbols(mac):
    source = (
        ".globl _kept\n_kept: .quad _kept_b - _kept_a\n_kept_a: .quad 0\n_dead: .quad 0\n_kept_b: .quad 0"
    )
    program = link_data(mac, source, "-u", "_kept")
    assert survivors(program) == ["_kept", "_kept_a", "_kept_b"]
    assert program.integer(program.address("_kept")) == 8


def test_members_are_stripped_too(mac):
    program = mac.link(mac.c("int unused;"), "-force_load", mac.archive(mac.c(SOURCE)), "-dead_strip")
    assert survivors(program) == ["_kept_data", "_kept_local", "_kept_pointer"]


def test_long_chain_of_references_is_followed(mac):
    count = 20_000
    chain = "".join(f"_kept{index}: .quad _kept{index + 1}\n" for index in range(count))
    program = link_data(mac, f".globl _kept0\n{chain}_kept{count}: .quad 0\n_dead: .quad 0", "-u", "_kept0")
    assert program.sections["__DATA,__data"].size == 8 * (count + 1)
