"""-r joins objects into one, which a later link treats as it would have treated them."""

import re

import pytest
from mac_toolchain import both_architectures, every_format

from .test_objc import BOX, CATEGORY, USER, instance_methods
from .test_unwinding import CATCHER, THROWER, UNUSUAL_FRAME, function

pytestmark = pytest.mark.differs_in("lld", reason="has no -r")

FIRST = """
    int printf(const char *, ...), twice(int);
    extern int table[];
    extern __thread int mine;
    static int same = 1;
    int *second = &table[1];
    __attribute__((constructor)) static void prepare(void) { same++; }
    int main(void) { printf("%d %d %s %.1f", twice(*second), same + mine, "text", same * 1.25); }
"""
SECOND = """
    static int same = 10;
    int table[] = {1, 2}, zeroed[100], unused = 5;
    __thread int mine = 3;
    const char *text = "text" + 1;
    int twice(int value) { zeroed[9] = 1; return 2 * value + same++; }
"""


@every_format
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_joined_objects_link_like_the_separate_ones(mac, level):
    objects = mac.c(FIRST, level), mac.c(SECOND, level)
    joined = mac.relocatable(*objects)
    assert (joined.header.filetype, joined.header.flags) == ("OBJECT", {"SUBSECTIONS_VIA_SYMBOLS"})
    assert set(joined.undefined) == {"_printf", "__tlv_bootstrap"}
    program, direct = mac.link(joined), mac.link(*objects)
    assert sorted(program.targets()) == sorted(direct.targets())
    assert program.calls("_main") == direct.calls("_main")
    assert set(program.exports) == set(direct.exports)
    program.check_run("14 5 text 2.5")


@both_architectures
def test_another_linker_takes_the_result_and_can_strip_it(mac):
    joined = mac.relocatable(mac.relocatable(mac.c(FIRST)), mac.c(SECOND))
    program = mac.using(linker="lld").link(joined, "-dead_strip")
    assert "_unused" not in program.symbols
    assert program.pointer("_second") == "_table+4"
    program.check_run("14 5 text 2.5")


@both_architectures
@pytest.mark.differs_in("ld64", reason="descends only within an atom")
def test_relocations_descend(mac):
    listing = mac.relocatable(mac.c(FIRST), mac.c(SECOND)).objdump("-r")
    tables = re.split("^Relocation information .*$", listing, flags=re.M)[1:]
    assert len(tables) > 3
    for table in tables:
        offsets = [int(offset, 16) for offset in re.findall(r"^([0-9a-f]{8}) ", table, re.M)]
        assert offsets == sorted(offsets, reverse=True)


@both_architectures
def test_unwinding_survives(mac):
    middle = mac.asm(function("__Z6middlev", UNUSUAL_FRAME[mac.arch]))
    joined = mac.relocatable(mac.cxx(CATCHER.replace("thrower", "middle")), middle, mac.cxx(THROWER))
    program = mac.link(joined, "-dead_strip")
    assert program.target(program.unwind("_main").personality) == "___gxx_personality_v0 from libc++"
    assert program.section_at(program.unwind("_main").lsda).name == "__TEXT,__gcc_except_tab"
    assert list(program.frame_descriptions.values()) == ["__Z6middlev"]
    program.check_run("unwound ", 7)


@both_architectures
def test_objective_c_survives(mac):
    program = mac.link(mac.relocatable(*map(mac.objc, (USER, BOX, CATEGORY))), "-dead_strip")
    assert set(instance_methods(program, "Box")) == {'"count"', '"extra"'}
    assert program.sections["__DATA_CONST,__objc_imageinfo"].size == 8


def test_private_externs_become_local_unless_kept(mac):
    hidden = mac.c("int value(void) { return 7; }", "-fvisibility=hidden")
    main = mac.c("int value(void); int main(void) { return value(); }")
    assert "_value" in mac.link_error(main, mac.relocatable(hidden))
    kept = mac.relocatable(hidden, "-keep_private_externs")
    assert kept.symbols["_value"].scope == "hidden"
    mac.link(main, kept).check_run(status=7)


def test_export_list_makes_other_symbols_local(mac):
    joined = mac.relocatable(mac.c(SECOND), "-exported_symbol", "_twice")
    assert [name for name, symbol in joined.symbols.items() if symbol.scope == "global"] == ["_twice"]


def test_tentative_definitions_stay_tentative_unless_defined(mac):
    inputs = mac.c("char block[3];", "-fcommon"), mac.c("char block[40];", "-fcommon")
    assert mac.relocatable(*inputs).undefined["_block"].address == 40  # Its size.
    assert mac.relocatable(*inputs, "-d").symbols["_block"].section == "__DATA,__common"


def test_weakness_survives(mac):
    source = """
        __attribute__((weak)) int value(void) { return 1; }
        extern int maybe __attribute__((weak_import));
        int *pointer = &maybe;
        int main(void) { return value(); }
    """
    joined = mac.relocatable(mac.c(source), mac.c("__attribute__((weak)) int value(void) { return 2; }"))
    assert joined.symbols["_value"].flags == {"weak"}
    assert joined.undefined["_maybe"].flags == {"weak import"}
    mac.link(joined, mac.c("int maybe; int value(void) { return 3; }")).check_run(status=3)


def test_attributes_of_atoms_survive(mac):
    source = ".data\n.no_dead_strip _kept\n_dead: .byte 1\n_kept: .byte 2\n.alt_entry _entry\n_entry: .byte 3"
    program = mac.link(mac.main(), mac.relocatable(mac.asm(source)), "-dead_strip")
    assert program.contents("__DATA,__data") == b"\2\3"


def test_object_that_forbids_splitting_is_not_split_later(mac):
    whole = mac.asm(".data\n.globl _b\n_a: .byte 1\n_b: .byte 2\n_c: .byte 3", atoms=False)
    program = mac.link(mac.relocatable(mac.main(), whole), "-dead_strip", "-u", "_b")
    assert program.contents("__DATA,__data") == b"\1\2\3"


def test_archives_give_their_needed_members(mac):
    joined = mac.relocatable(mac.c(FIRST), mac.archive(mac.c(SECOND), mac.c("int needless;")))
    assert "_twice" in joined.symbols
    assert "_needless" not in joined.symbols


def test_requests_for_libraries_are_passed_on(mac):
    mac.archive(mac.c(SECOND), name="libsecond.a")
    joined = mac.relocatable(mac.c(FIRST), mac.asm('.linker_option "-lsecond"'))
    assert "_twice" in mac.link(joined, "-L.").symbols


def test_x_hides_the_names_of_locals(mac):
    joined = mac.relocatable(mac.c(FIRST), mac.c(SECOND), "-x")
    assert not {"_same", "_prepare"} & set(joined.symbols)
    mac.link(joined, "-dead_strip").check_run("14 5 text 2.5")


def test_duplicates_are_errors_here_too(mac):
    assert "duplicate symbol" in mac.ld_error(*mac.target_flags, "-r", mac.c(SECOND), mac.c(SECOND))


def test_definition_that_can_be_hidden_stays_global(mac):
    inline = "[[gnu::noinline]] inline int twice(int x) { return 2 * x; } int use(int x) { return twice(x); }"
    combined = mac.relocatable(mac.cxx(inline, "-O1"))
    listing = mac.run("llvm-nm-19", "-m", combined).check().stdout
    assert "weak external automatically hidden __Z5twicei" in listing
    program = mac.link(mac.cxx("int twice(int); int main() { return twice(21) != 42; }"), combined)
    program.check_run()
