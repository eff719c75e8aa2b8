"""Segments, sections and load commands."""

import pytest
from mac_toolchain import both_architectures, every_format

from .structure import check_structure, header_padding, page_size

# One of each thing that has a table in __LINKEDIT, and an odd number of indirect symbols.
EVERYTHING = """
    int puts(const char *);
    __thread int mine = 1;
    __attribute__((weak)) int shared = 2;
    int zeroed[100], *const fixed = zeroed;
    __attribute__((constructor)) static void prepare(void) { zeroed[99] = 4; }
    int main(void) { puts("text"); return mine + shared + zeroed[99]; }
"""


@every_format
@pytest.mark.parametrize("kind", ["link", "dylib", "bundle"])
def test_image_is_laid_out_as_dyld_demands(mac, kind):
    image = getattr(mac, kind)(mac.c(EVERYTHING, "-g"))
    check_structure(image)
    assert image.command("LC_UUID")
    assert list(image.segments)[-4:] == ["__TEXT", "__DATA_CONST", "__DATA", "__LINKEDIT"]
    assert [each["initprot"] for each in image.segments.values()][-4:] == ["r-x", "rw-", "rw-", "r--"]
    assert image.base == (1 << 32 if kind == "link" else 0)
    assert ("__PAGEZERO" in image.segments) == (kind == "link")
    if kind == "link":
        image.check_run("text\n", 7)


@every_format
def test_library_with_nothing_in_it_is_well_formed(mac):
    library = mac.dylib(mac.c(""))
    check_structure(library)
    assert library.exports == {}
    mac.link(mac.main(), library).check_run()


@both_architectures
def test_sections_keep_their_types_and_attributes(mac):
    sections = mac.link(mac.c(EVERYTHING)).sections
    assert next(iter(sections)) == "__TEXT,__text"
    for name in "__TEXT,__text", "__TEXT,__stubs":
        assert sections[name].attributes == {"PURE_INSTRUCTIONS", "SOME_INSTRUCTIONS"}
    assert sections["__TEXT,__stubs"].type == "S_SYMBOL_STUBS"
    assert sections["__TEXT,__cstring"].type == "S_CSTRING_LITERALS"
    assert sections["__DATA_CONST,__got"].type == "S_NON_LAZY_SYMBOL_POINTERS"
    assert sections["__DATA,__common"].type == "S_ZEROFILL"
    assert not [name for name in sections if name.startswith(("__LD,", "__DWARF,"))]


@both_architectures
def test_zero_fill_comes_last_and_takes_no_room_in_the_file(mac):
    first = "static char huge[1 << 28]; extern int late; int main() { return huge[(1 << 28) - 1]++ + late; }"
    program = mac.link(mac.c(first), mac.c('__attribute__((section("__DATA,__late"))) int late = 7;'))
    check_structure(program)
    assert program.in_order("_huge", "_late") == ["_late", "_huge"]
    assert len(program.data) < 100_000
    program.check_run(status=7)


def test_sections_of_one_name_are_joined_in_command_line_order(mac):
    parts = [mac.asm(f".section __MINE,__sixteen_letter\n.byte {value}") for value in (3, 1, 2)]
    program = mac.link(mac.main(), *parts)
    assert program.contents("__MINE,__sixteen_letter") == b"\3\1\2"
    assert program.segments["__MINE"]["initprot"] == "rw-"


@both_architectures
def test_strictest_alignment_wins(mac):
    aligned = mac.c("_Alignas(4096) char page = 1; _Alignas(256) static char zeroed; char *use = &zeroed;")
    program = mac.link(mac.main(), mac.c("char small = 1;"), aligned)
    assert program.sections["__DATA,__data"].alignment == 4096
    assert (program.address("_page") % 4096, program.address("_zeroed") % 256) == (0, 0)


def test_sectalign_aligns_a_section(mac):
    inputs = mac.main(), mac.asm(".data\n.byte 1\n.section __DATA,__mine\n.byte 2")
    section = mac.link(*inputs, "-sectalign", "__DATA", "__mine", "0x800").sections["__DATA,__mine"]
    assert (section.alignment, section.address % 0x800) == (0x800, 0)


@pytest.mark.parametrize("strip", [[], ["-dead_strip"]], ids=str)
def test_sectcreate_adds_a_files_bytes(mac, strip):
    options = ["-sectcreate", "__TEXT", "__info_plist", mac.write("plist", "<plist/>")]
    options += ["-sectcreate", "__NEW", "__blob", mac.write("blob", b"\0\1\2")]
    options += ["-sectcreate", "__NEW", "__blob", mac.write("more", b"\3")]
    options += ["-sectcreate", "__NEW", "__nothing", mac.write("empty", b"")]
    program = mac.link(mac.main(), *options, *strip)
    check_structure(program)
    assert program.contents("__TEXT,__info_plist") == b"<plist/>"
    assert program.contents("__NEW,__blob") == b"\0\1\2\3"
    assert program.contents("__NEW,__nothing") == b""


def test_sectcreate_adds_to_a_section_of_the_inputs(mac):
    inputs = mac.main(), mac.asm(".section __DATA,__blob\n.byte 1")
    program = mac.link(*inputs, "-sectcreate", "__DATA", "__blob", mac.write("blob", b"\2"))
    assert sorted(program.contents("__DATA,__blob")) == [1, 2]


def test_add_empty_section(mac):
    program = mac.link(mac.main(), "-add_empty_section", "__DATA", "__marker")
    assert program.sections["__DATA,__marker"].size == 0


@pytest.mark.differs_in("ld64", reason="leaves an empty section behind")
def test_sections_and_segments_can_be_renamed(mac):
    data = mac.asm(".section __OLD,__one\n_one: .byte 1\n.section __DATA,__two\n_two: .byte 2")
    renames = "-rename_segment", "__OLD", "__NEW", "-rename_section", "__DATA", "__two", "__OLD", "__three"
    symbols = mac.link(mac.main(), data, *renames).symbols
    assert (symbols["_one"].section, symbols["_two"].section) == ("__NEW,__one", "__NEW,__three")


def test_segprot_sets_a_segments_protection(mac):
    data = mac.asm(".section __MINE,__table\n.byte 1")
    segment = mac.link(mac.main(), data, "-segprot", "__MINE", "r", "r").segments["__MINE"]
    assert (segment["maxprot"], segment["initprot"]) == ("r--", "r--")


def test_no_data_const_keeps_constants_in_data(mac):
    program = mac.link(mac.c(EVERYTHING), "-no_data_const")
    assert "__DATA_CONST" not in program.segments
    assert program.symbols["_fixed"].section == "__DATA,__const"
    program.check_run("text\n", 7)


def test_pagezero_size_moves_the_program(mac):
    program = mac.link(mac.c(EVERYTHING), "-pagezero_size", "0x10000")
    assert program.segments["__PAGEZERO"]["vmsize"] == program.base == 0x10000
    program.check_run("text\n", 7)


@pytest.mark.differs_in("lld", reason="ignores the option")
def test_stack_size_is_recorded(mac):
    assert mac.link(mac.main(), "-stack_size", "0x1000000").command("LC_MAIN")["stacksize"] == 1 << 24


@both_architectures
def test_header_always_has_room_for_a_signatures_command(mac):
    # Each path takes the commands a little nearer to the code, until they need another page.
    crowded = mac.asm(
        f".globl _main\n.p2align 2\n_main: ret\n.space {page_size(mac.link(mac.main())) - 1000}"
    )
    for length in range(16, 400, 48):
        assert header_padding(mac.link(crowded, "-rpath", "/" + "x" * length)) >= 32


def test_headerpad_reserves_room(mac):
    assert header_padding(mac.link(mac.main(), "-headerpad", "0x5000")) >= 0x5000


def test_headerpad_max_install_names_lets_every_path_grow(mac):
    stubs = [mac.tbd(f"lib{index}.tbd") for index in range(6)]
    library = mac.dylib(mac.main(), *stubs, "-headerpad_max_install_names")
    assert header_padding(library) >= 8 * 1000
    changes = [
        word for each in library.dependents for word in ("-change", each.path, each.path.rjust(1000, "/"))
    ]
    mac.run("llvm-install-name-tool-19", *changes, library).check()
    assert mac.open(library.path).contents("__TEXT,__text") == library.contents("__TEXT,__text")


def test_platform_versions_are_recorded(mac):
    target = "-arch", mac.arch, "-platform_version", "macos", "13.2.1", "15.4", "-syslibroot", mac.sdk
    mac.ld(*target, mac.main(), "-lSystem").check()
    version = mac.open("a.out").command("LC_BUILD_VERSION")
    assert (version["platform"], version["minos"], version["sdk"]) == ("macos", "13.2.1", "15.4")


@pytest.mark.parametrize("arch", ["x86_64"])
def test_old_system_gets_the_commands_and_segments_that_it_knows(mac):
    target = "-arch", mac.arch, "-platform_version", "macos", "10.13", "14.0", "-syslibroot", mac.sdk
    mac.ld(*target, mac.c(EVERYTHING, "--target=x86_64-apple-macos10.13"), "-lSystem").check()
    program = mac.open("a.out")
    assert program.command("LC_VERSION_MIN_MACOSX")["version"] == "10.13"
    assert not program.commands("LC_BUILD_VERSION")
    assert "__DATA_CONST" not in program.segments
    program.check_run("text\n", 7)


@pytest.mark.differs_in("lld", reason="repeats a path")
def test_rpaths_keep_their_order_and_are_not_repeated(mac):
    paths = "@loader_path/../lib", "/opt/lib", "@loader_path/../lib"
    program = mac.link(mac.main(), *(word for path in paths for word in ("-rpath", path)))
    assert [command["path"] for command in program.commands("LC_RPATH")] == list(paths[:2])
