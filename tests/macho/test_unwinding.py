"""Compact unwind and __eh_frame."""

import re

import pytest
from mac_toolchain import both_architectures, every_format

MODE_MASK, HAS_LSDA = 0x0F000000, 0x40000000
FRAME_MODE = {"x86_64": 0x01000000, "arm64": 0x04000000}
DWARF_MODE = {"x86_64": 0x04000000, "arm64": 0x03000000}

THROWER = """
    extern "C" int printf(const char *, ...);
    struct Guard { ~Guard() { printf("unwound "); } };
    void thrower() { Guard guard; throw 7; }
"""
CATCHER = "void thrower(); int main() { try { thrower(); } catch (int code) { return code; } }"

# Calls _thrower from a frame that compact unwind cannot describe: DW_CFA_nop is written as an escape.
UNUSUAL_FRAME = {
    "x86_64": "pushq %rax\n.cfi_def_cfa_offset 16\n.cfi_escape 0\ncallq __Z7throwerv\npopq %rax\nretq",
    "arm64": "str x30, [sp, -16]!\n.cfi_def_cfa_offset 16\n.cfi_offset x30, -16\n.cfi_escape 0\n"
    "bl __Z7throwerv\nldr x30, [sp], 16\nret",
}


def function(name, body, directives=""):
    return f".globl {name}\n.p2align 2\n{name}:\n.cfi_startproc\n{directives}\n{body}\n.cfi_endproc\n"


def personality(image, name):
    return image.target(image.unwind(name).personality)


@every_format
@pytest.mark.parametrize("strip", [[], ["-dead_strip"]], ids=str)
def test_exception_crosses_objects(mac, strip):
    program = mac.link(mac.cxx(CATCHER), mac.cxx(THROWER), *strip)
    rows = [program.unwind(name) for name in ("_main", "__Z7throwerv")]
    for row in rows:
        assert row.encoding & (MODE_MASK | HAS_LSDA) == FRAME_MODE[mac.arch] | HAS_LSDA
        assert program.target(row.personality) == "___gxx_personality_v0 from libc++"
        assert program.section_at(row.lsda).name == "__TEXT,__gcc_except_tab"
    assert rows[0].lsda != rows[1].lsda
    assert program.frame_descriptions == {}
    program.check_run("unwound ", 7)


@every_format
def test_exception_of_a_librarys_class_is_caught_by_its_type(mac):
    types = "struct Base { int code = 7; virtual ~Base() {} }; struct Derived : Base {}; void fail();"
    library = mac.dylib(mac.cxx(types + "void fail() { throw Derived(); }"))
    main = "int main() { try { fail(); } catch (int) { return 1; } catch (Base &base) { return base.code; } }"
    program = mac.link(mac.cxx(types + main), library)
    # On arm64 each image has its own copy, and the runtime compares their names.
    assert ("weak __ZTI4Base" if mac.arch == "x86_64" else "__ZTS4Base | 0x80 << 56") in program.targets()
    program.check_run(status=7)


@both_architectures
@pytest.mark.parametrize("strip", [[], ["-dead_strip"]], ids=str)
def test_unusual_frame_points_to_its_description(mac, strip):
    names = ["_unused", "__Z6middlev"]
    frames = [mac.asm(function(name, "nop\n" * i + UNUSUAL_FRAME[mac.arch])) for i, name in enumerate(names)]
    program = mac.link(mac.cxx(CATCHER.replace("thrower", "middle")), *frames, mac.cxx(THROWER), *strip)
    descriptions = program.frame_descriptions
    assert sorted(descriptions.values()) == sorted(names[len(strip) :])
    for offset, name in descriptions.items():
        assert program.unwind(name).encoding == DWARF_MODE[mac.arch] | offset
    program.check_run("unwound ", 7)


@both_architectures
def test_description_keeps_its_personality_and_lsda(mac):
    escape = '__asm(".cfi_escape 0");'
    sources = CATCHER.replace("try", escape + "try"), THROWER.replace("Guard guard;", escape + "Guard guard;")
    program = mac.link(*map(mac.cxx, sources), "-dead_strip")
    assert sorted(program.frame_descriptions.values()) == ["__Z7throwerv", "_main"]
    listing = program.objdump("--dwarf=frames")
    slots = {int(address, 16) for address in re.findall(r"Personality Address: (\w+)", listing)}
    assert [program.target(slot) for slot in slots] == ["___gxx_personality_v0 from libc++"]
    tables = {int(address, 16) for address in re.findall(r"LSDA Address: (\w+)", listing)}
    assert len(tables) == 2
    assert all(re.fullmatch(r"GCC_except_table\d+", program.describe(table)) for table in tables)
    program.check_run("unwound ", 7)


@both_architectures
def test_function_without_unwind_information_does_not_inherit_its_neighbours(mac):
    bare = mac.asm(".globl _bare\n.p2align 2\n_bare: ret")
    program = mac.link(mac.cxx(CATCHER), bare, mac.cxx(THROWER))
    assert program.unwind("_bare").encoding == 0
    assert program.unwind("_bare").lsda is None


@both_architectures
def test_neighbours_of_one_encoding_share_a_row(mac):
    source = "".join(f"int f{index}(int (*call)(int)) {{ return call({index}) + 1; }}" for index in range(50))
    library = mac.dylib(mac.c(source, "-O1"))
    assert len(library.unwind_table) == 2
    last = library.sections["__TEXT,__text"]
    assert library.unwind(last.address + last.size - 1).encoding & MODE_MASK == FRAME_MODE[mac.arch]


@both_architectures
def test_table_of_many_pages_and_encodings(mac):
    """More encodings than the common table or one page can index, and two functions far apart."""
    count, first = 3000, 0x02000000
    step = 0x1000 if mac.arch == "arm64" else 1

    def encoding(index):
        return first | index % 300 * step

    code = "".join(f".globl _f{index}\n_f{index}: .long {index}\n" for index in range(count))
    code = code.replace(".globl _f2000\n", "_gap: .space 17 << 20\n.globl _f2000\n")
    rows = "".join(f".quad _f{index}\n.long 4, {encoding(index)}\n.quad 0, 0\n" for index in range(count))
    source = f".p2align 2\n{code}.section __LD,__compact_unwind,regular,debug\n.p2align 3\n{rows}"
    library = mac.dylib(mac.asm(source))
    assert [library.unwind(f"_f{index}").encoding for index in range(count)] == list(
        map(encoding, range(count))
    )


def with_personalities(mac, count):
    frame = {
        "x86_64": "pushq %rbp\n.cfi_def_cfa_offset 16\n.cfi_offset %rbp, -16\nmovq %rsp, %rbp\n"
        ".cfi_def_cfa_register %rbp\nret",
        "arm64": "stp x29, x30, [sp, -16]!\nmov x29, sp\n.cfi_def_cfa w29, 16\n.cfi_offset w30, -8\n"
        ".cfi_offset w29, -16\nret",
    }[mac.arch]
    source = ""
    for index in range(count):
        directives = f".cfi_personality 155, _routine{index}\n.cfi_lsda 16, table{index}"
        source += f".text\n.globl _routine{index}\n.p2align 2\n_routine{index}: .long {index}\n"
        source += function(f"_f{index}", frame, directives)
        source += f".section __TEXT,__gcc_except_tab\ntable{index}: .long {index}\n"
    return mac.asm(source, "-femit-compact-unwind-non-canonical")


@both_architectures
def test_three_personalities_defined_here_are_kept_alive(mac):
    library = mac.dylib(with_personalities(mac, 3), "-dead_strip", "-exported_symbol", "_f*")
    for index in range(3):
        assert personality(library, f"_f{index}") == f"_routine{index}"
        assert library.describe(library.unwind(f"_f{index}").lsda) == f"table{index}"


@pytest.mark.differs_in("ld64", reason="fails")
@pytest.mark.differs_in("lld", reason="refuses it")
def test_fourth_personality_is_not_lost(mac):
    """Compact unwind has room for three. The rest need their descriptions."""
    library = mac.dylib(with_personalities(mac, 4))
    assert library.frame_descriptions[library.unwind("_f3").encoding & 0xFFFFFF] == "_f3"
    assert library.unwind("_f3").encoding & MODE_MASK == DWARF_MODE[mac.arch]


@both_architectures
def test_losing_copy_of_an_inline_function_takes_its_unwinding_along(mac):
    inline = (
        "void thrower(); inline int caught() { try { thrower(); } catch (int n) { return n; } return 0; }"
    )
    main = mac.cxx(inline + "int main() { return caught(); }")
    program = mac.link(main, mac.cxx(inline + "int other() { return caught() + 1; }"), mac.cxx(THROWER))
    catching = [program.describe(row.address) for row in program.unwind_table if row.lsda]
    assert catching == ["__Z6caughtv", "__Z7throwerv", "__ZN5GuardD2Ev"]
    program.check_run("unwound ", 7)


@both_architectures
def test_unwinding_follows_reordered_functions(mac):
    inputs = mac.cxx(CATCHER), mac.cxx(THROWER)
    program = mac.link(*inputs, "-order_file", mac.write("order", "__ZN5GuardD2Ev\n__Z7throwerv\n"))
    addresses = [row.address for row in program.unwind_table]
    assert addresses == sorted(set(addresses))
    assert program.unwind("__Z7throwerv").address == program.address("__Z7throwerv")
    program.check_run("unwound ", 7)


@pytest.mark.differs_in("lld", reason="ignores the option")
def test_no_compact_unwind_leaves_the_descriptions(mac):
    program = mac.link(
        mac.main(), mac.asm(function("_odd", UNUSUAL_FRAME[mac.arch])), mac.cxx(THROWER), "-no_compact_unwind"
    )
    assert "__TEXT,__unwind_info" not in program.sections
    assert "_odd" in program.frame_descriptions.values()
