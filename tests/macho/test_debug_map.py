"""DWARF stays in the objects. The output's stabs tell dsymutil where it is, and where things went."""

import os
import re

import pytest
from mac_toolchain import both_architectures

MAIN = """
    extern int counter;
    int helper(void);
    static int hidden = 3;
    int unused(void) { return 1; }
    int main(void) { return helper() + counter + hidden; }
"""
HELPER = (
    "int counter = 1, zeroed; static int inner(void) { return 3 + zeroed; } int helper() { return inner(); }"
)


def inputs(mac, *flags):
    return mac.c(MAIN, "-g", *flags, name="main"), mac.c(HELPER, "-g", *flags, name="helper")


def stab_names(image, kind):
    return [stab.name for stab in image.stabs if stab.kind == kind and stab.name]


def debug_addresses(mac, image):
    """The functions and variables that dsymutil's output places, once it has been verified."""
    assert mac.run("dsymutil-19", "--flat", image, "-o", "symbols").check().stderr == ""
    mac.run("llvm-dwarfdump-19", "--verify", "symbols").check()
    addresses = {}
    for entry in mac.run("llvm-dwarfdump-19", "--debug-info", "symbols").check().stdout.split("\n\n"):
        name = re.search(r'DW_AT_name\t\("(.*)"\)', entry)
        address = re.search(r"(?:DW_AT_low_pc\t\(|DW_OP_addr )0x(\w+)", entry)
        if name and address and re.search("DW_TAG_(subprogram|variable)", entry):
            addresses[name[1]] = int(address[1], 16)
    return addresses


@both_architectures
@pytest.mark.parametrize("flags", [["-gdwarf-4"], ["-gdwarf-5", "-fcommon"]], ids=str)
def test_dsymutil_places_every_function_and_variable(mac, flags):
    program = mac.link(*inputs(mac, *flags))
    assert not [name for name in program.sections if name.startswith("__DWARF")]
    names = "main", "unused", "hidden", "helper", "inner", "counter", "zeroed"
    assert debug_addresses(mac, program) == {name: program.address(f"_{name}") for name in names}


@both_architectures
@pytest.mark.differs_in("lld", reason="gives folder and name in one N_SO")
def test_map_names_each_source_and_object(mac):
    objects = inputs(mac)
    os.utime(objects[0], (1_600_000_000, 1_600_000_000))
    program = mac.link(*objects, mac.c("int without_debug_information;"))
    sources = stab_names(program, "N_SO")
    assert list(map(str.__add__, sources[::2], sources[1::2])) == [str(o.with_suffix(".c")) for o in objects]
    assert stab_names(program, "N_OSO") == list(map(str, objects))
    assert next(stab for stab in program.stabs if stab.kind == "N_OSO").address == 1_600_000_000
    assert sorted(stab_names(program, "N_FUN")) == ["_helper", "_inner", "_main", "_unused"]
    assert sorted(stab_names(program, "N_GSYM")) == ["_counter", "_zeroed"]
    assert stab_names(program, "N_STSYM") == ["_hidden"]


def test_function_has_its_address_and_size(mac):
    program = mac.link(*inputs(mac))
    functions = [stab for stab in program.stabs if stab.kind == "N_FUN"]
    found = {
        start.name: (start.address, end.address) for start, end in zip(*[iter(functions)] * 2, strict=True)
    }
    assert found["_unused"] == (
        program.address("_unused"),
        program.address("_main") - program.address("_unused"),
    )


def test_map_follows_stripping_and_ordering(mac):
    program = mac.link(
        *inputs(mac), "-dead_strip", "-order_file", mac.write("order", "_inner\n_main\n_helper")
    )
    names = "main", "hidden", "helper", "inner", "counter", "zeroed"
    assert debug_addresses(mac, program) == {name: program.address(f"_{name}") for name in names}


def test_inline_function_is_mapped_once(mac):
    inline = "inline int shared() { static int count = 1; return count++; }"
    sources = inline + "int main() { return shared(); }", inline + "int other() { return shared() + 1; }"
    program = mac.link(*(mac.cxx(source, "-g") for source in sources))
    assert stab_names(program, "N_FUN").count("__Z6sharedv") == 1
    assert debug_addresses(mac, program)["shared"] == program.address("__Z6sharedv")


def test_archive_member_is_named_in_parentheses(mac):
    main, helper = inputs(mac)
    archive = mac.archive(helper, name="libhelper.a")
    helper.unlink()
    program = mac.link(main, archive)
    assert stab_names(program, "N_OSO")[1] == f"{archive}(helper.o)"
    assert debug_addresses(mac, program)["inner"] == program.address("_inner")


def test_hidden_symbols_are_mapped(mac):
    library = mac.dylib(*inputs(mac, "-fvisibility=hidden"))
    assert debug_addresses(mac, library)["counter"] == library.address("_counter")


@pytest.mark.parametrize("prefix", ["{}/", "."])
def test_oso_prefix_is_removed(mac, prefix):
    program = mac.link(*inputs(mac), "-oso_prefix", prefix.format(mac.directory))
    assert stab_names(program, "N_OSO") == ["main.o", "helper.o"]


def test_zero_ar_date_leaves_times_out(mac):
    mac.ld(*mac.target_flags, *inputs(mac), "-lSystem", ZERO_AR_DATE="1").check()
    assert [stab.address for stab in mac.open("a.out").stabs if stab.kind == "N_OSO"] == [0, 0]


def test_strip_debug_option_leaves_the_map_out(mac):
    program = mac.link(*inputs(mac), "-S")
    assert program.stabs == []
    assert "_inner" in program.symbols


def test_add_ast_path(mac):
    module = mac.write("main.swiftmodule", "")
    assert stab_names(mac.link(*inputs(mac), "-add_ast_path", str(module)), "N_AST") == [str(module)]


@pytest.mark.differs_in("lld", reason="has no -r")
def test_partial_link_keeps_debug_information_reachable(mac):
    program = mac.link(mac.relocatable(*inputs(mac)))
    assert debug_addresses(mac, program)["inner"] == program.address("_inner")


@pytest.mark.ligate_only
@pytest.mark.parametrize("options", [[], ["-x"]])
def test_each_name_is_stored_once(mac, options):
    program = mac.link(*inputs(mac), *options)
    assert sorted(stab_names(program, "N_FUN")) == ["_helper", "_inner", "_main", "_unused"]
    table = program.command("LC_SYMTAB")
    strings = program.data[table["stroff"] :][: table["strsize"]].split(b"\0")
    assert [strings.count(name) for name in (b"_helper", b"_inner", b"_hidden")] == [1, 1, 1]
