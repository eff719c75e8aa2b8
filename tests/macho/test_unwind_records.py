"""Unusual and damaged records of unwinding and of debugging."""

import pytest
from mac_toolchain import arm64_only, both_architectures, x86_64_only

from .test_debug_map import MAIN, inputs, stab_names
from .test_unwinding import CATCHER, DWARF_MODE, MODE_MASK, THROWER, UNUSUAL_FRAME, function

pytestmark = pytest.mark.ligate_only


def compact_record(start, length, encoding, personality=0):
    fields = f".quad {start}\n.long {length}, {encoding}\n.quad {personality}, 0"
    return f".section __LD,__compact_unwind,regular,debug\n.p2align 3\n{fields}\n.text\n"


def patched(mac, path, section, offset, contents):
    image = mac.open(path)
    data, at = bytearray(image.data), image.sections[section].offset + offset
    data[at : at + len(contents)] = contents
    return mac.write("damaged.o", bytes(data))


@arm64_only
def test_one_atom_can_have_several_records_in_any_order(mac):
    code = (
        ".globl _main\n_main: nop\nL_second: nop\nL_third: nop\n.alt_entry _inner\n_inner: ret\n_next: ret\n"
    )
    records = compact_record("L_third", 8, 0x02003000) + compact_record("L_second", 4, 0x02002000)
    program = mac.link(mac.asm(".p2align 2\n" + code + records))
    encodings = [program.unwind(program.address("_main") + 4 * index).encoding for index in range(5)]
    assert encodings == [0, 0x02002000, 0x02003000, 0x02003000, 0]


@both_architectures
def test_code_in_a_section_after_the_table_is_described(mac):
    middle = mac.asm(
        ".section __LATE,__code,regular,pure_instructions\n"
        + function("__Z6middlev", UNUSUAL_FRAME[mac.arch])
    )
    objects = mac.cxx(CATCHER.replace("thrower", "middle")), middle, mac.cxx(THROWER)
    program = mac.link(*objects, "-segprot", "__LATE", "rx", "rx")
    assert program.unwind("__Z6middlev").encoding == DWARF_MODE[mac.arch] | min(program.frame_descriptions)
    program.check_run("unwound ", 7)


def four_personalities(mac, *flags):
    frame = "pushq %rbp\n.cfi_def_cfa_offset 16\n.cfi_offset %rbp, -16\n"
    frame += "movq %rsp, %rbp\n.cfi_def_cfa_register %rbp"
    functions = [
        function(f"_f{n}", frame, f".cfi_personality 155, _p{n}") + f"_p{n}: ret\n" for n in range(4)
    ]
    return mac.asm("".join(functions), "-femit-compact-unwind-non-canonical", *flags)


@x86_64_only
def test_fourth_personality_falls_back_on_its_description(mac):
    library = mac.dylib(four_personalities(mac, "-femit-dwarf-unwind=always"))
    assert [library.target(library.unwind(f"_f{n}").personality) for n in range(3)] == ["_p0", "_p1", "_p2"]
    assert list(library.frame_descriptions.values()) == ["_f3"]
    assert library.unwind("_f3").encoding & MODE_MASK == DWARF_MODE["x86_64"]
    assert "_p3" in library.targets()


@arm64_only
def test_fourth_personality_without_a_description_is_an_error(mac):
    functions = [
        f"_f{n}: ret\n_p{n}: ret\n" + compact_record(f"_f{n}", 4, 1 << 25, f"_p{n}") for n in range(4)
    ]
    message = mac.link_error("-dylib", mac.asm("".join(functions)))
    assert "only 3 personality routines\n>>> _p0\n>>> _p1\n>>> _p2\n>>> _p3\n" in message


@arm64_only
def test_undefined_personality_is_an_error_only_if_its_function_lives(mac):
    source = mac.asm("_f: ret\n" + compact_record("_f", 4, 1 << 25, "_missing"), name="user")
    message = mac.link_error(mac.main(), source)
    assert "undefined symbol: _missing\n>>> referenced by the unwind information of user.o" in message
    assert "_missing" not in mac.link(mac.main(), source, "-dead_strip").undefined


@x86_64_only
@pytest.mark.parametrize(
    ("section", "offset", "contents", "cause"),
    [
        ("__LD,__compact_unwind", 2, b"\x70", "points outside its sections"),
        ("__TEXT,__eh_frame", 0, b"\xff\xff\xff\xff", "a bad record in __eh_frame"),
        ("__TEXT,__eh_frame", 8, b"\x09", "version or augmentation that is not supported"),
        ("__TEXT,__eh_frame", 16, b"\x01", "an encoding that is not supported"),
        ("__TEXT,__eh_frame", 28, b"\x08", "has no CIE"),
    ],
)
def test_damage_is_named(mac, section, offset, contents, cause):
    source = mac.asm(function("_main", UNUSUAL_FRAME["x86_64"]))
    message = mac.link_error(patched(mac, source, section, offset, contents))
    assert "damaged.o: " in message and cause in message


def test_object_with_unreadable_dwarf_is_still_mapped(mac):
    damaged = patched(mac, mac.c(MAIN, "-g"), "__DWARF,__debug_info", 4, b"\x63")  # Its version.
    program = mac.link(damaged, inputs(mac)[1])
    assert "damaged.o: cannot read its DWARF" in program.messages
    assert stab_names(program, "N_OSO")[0] == str(damaged)
    assert "_main" in stab_names(program, "N_FUN")


def test_hidden_variable_has_its_address_in_the_map_when_its_symbol_is_stripped(mac):
    source = mac.c("int value = 1; int main(void) { return value; }", "-g", "-fvisibility=hidden")
    address = mac.link(source).address("_value")
    assert [(s.name, s.address) for s in mac.link(source, "-x").stabs if s.kind == "N_STSYM"] == [
        ("_value", address)
    ]
