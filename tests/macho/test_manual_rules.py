"""What ld64's manual promises of an option, and options that can ask for an image that does not load."""

import pytest
from mac_toolchain import arm64_only, both_architectures, both_encodings, opcodes_only, x86_64_only

from .structure import check_structure
from .test_deduplication import TWINS

pytestmark = pytest.mark.differs_in("lld", reason="ignores most of these options")

POINTER = "int n = 7, *at = &n; int main(void) { return *at; }"
VALUE = "int value(void) { return 7; }"
REFUSAL = "the system will refuse to load the output: "


@pytest.mark.parametrize("segment", ["__LLVM", "__DWARF"])
def test_sectcreate_fills_a_segment_that_is_dropped_from_objects(mac, segment):
    program = mac.link(mac.main(), "-sectcreate", segment, "__mine", mac.write("blob", b"kept"))
    assert program.contents(f"{segment},__mine") == b"kept"


def test_created_sections_follow_those_of_the_inputs(mac):
    blob = mac.write("blob", b"\2")
    options = "-sectcreate", "__NEW", "__blob", blob, "-sectcreate", "__DATA", "__blob", blob
    program = mac.link(mac.main(), mac.asm(".section __OLD,__old\n.byte 1\n.data\n.byte 1"), *options)
    assert list(program.sections)[-4:] == ["__DATA,__data", "__DATA,__blob", "__OLD,__old", "__NEW,__blob"]


@pytest.mark.differs_in("ld64", reason="writes a damaged file")
@pytest.mark.parametrize("segment", ["__LINKEDIT", "__PAGEZERO"])
def test_no_section_can_be_in_the_linkers_own_segments(mac, segment):
    message = mac.link_error(mac.main(), mac.asm(f".section {segment},__mine\n.byte 1"))
    assert f"section __mine cannot be in {segment}" in message


def test_code_moved_to_text_exec_is_executable(mac):
    code = mac.c('__attribute__((section("__TEXT_EXEC,__text,regular,pure_instructions")))' + VALUE)
    program = mac.link(mac.c("int value(void); int main(void) { return value(); }"), code)
    assert program.segments["__TEXT_EXEC"]["initprot"] == "r-x"
    program.check_run(status=7)


@pytest.mark.parametrize("kind", ["link", "relocatable"])
def test_sectalign_can_lower_an_alignment(mac, kind):
    data = mac.asm(".data\n.byte 1\n.section __DATA,__mine\n.p2align 6\n.byte 2")
    output = getattr(mac, kind)(mac.main(), data, "-sectalign", "__DATA", "__mine", "4")
    assert output.sections["__DATA,__mine"].alignment == 4
    assert "-sectalign" in output.messages


@both_encodings
def test_position_independent_executable_ignores_image_base(mac):
    program = mac.link(mac.c(POINTER), "-image_base", "0x200000000")
    assert (program.base, "-image_base" in program.messages) == (1 << 32, True)


@x86_64_only
@opcodes_only
def test_fixed_executable_takes_image_base(mac):
    assert mac.link(mac.c(POINTER), "-no_pie", "-image_base", "0x200000000").base == 2 << 32


def test_init_must_be_defined_in_the_library(mac):
    assert "_puts" in mac.link_error(mac.main(), "-dylib", "-init", "_puts")


@pytest.mark.differs_in("ld64", reason="writes chains that dyld cannot apply")
@both_encodings
def test_got_cannot_be_read_only(mac):
    source = mac.c("extern char **environ; int main(void) { return !environ; }")
    message = mac.link_error(source, "-segprot", "__DATA_CONST", "r", "r")
    assert "must set pointers in a read-only segment: __got is in __DATA_CONST" in message


@pytest.mark.differs_in("ld64", reason="does not warn")
@pytest.mark.parametrize(
    ("arch", "encoding", "options", "breach"),
    [
        ("arm64", "chains", "-pagezero_size 0x4000", "it has no __PAGEZERO of at least 0x100000000 bytes"),
        ("x86_64", "chains", "-segprot __TEXT rwx rwx", "segment __TEXT is not r-x"),
        ("x86_64", "opcodes", "-segprot __DATA rwx rwx", "segment __DATA has fixups, and is executable"),
        ("x86_64", "chains", "-rename_segment __TEXT __CODE", "the entry point of LC_MAIN is not in an exec"),
        ("x86_64", "chains", "-e _n", "the entry point of LC_MAIN is not in an executable segment"),
        ("x86_64", "chains", "-dylib -init _n", "the initializer of LC_ROUTINES_64 is not in an executable"),
        ("x86_64", "chains", "-dylib -no_uuid", "it has no LC_UUID"),
    ],
)
def test_options_that_give_an_unloadable_image_draw_a_warning(mac, options, breach):
    assert REFUSAL + breach in mac.link(mac.c(POINTER), *options.split()).messages
    assert breach in mac.link_error(mac.c(POINTER), *options.split(), "-fatal_warnings")


@both_architectures
def test_sound_use_of_those_options_draws_none(mac):
    options = (
        "-no_uuid",
        "-rename_section",
        "__DATA",
        "__data",
        "__MINE",
        "__data",
        "-segprot",
        "__MINE",
        "rw",
        "rw",
    )
    assert mac.link(mac.c(POINTER), *options).messages == ""


@x86_64_only
def test_maximum_protection_covers_the_initial_one(mac):
    segment = (
        mac.using(comparison=None).link(mac.c(POINTER), "-segprot", "__DATA", "r", "rw").segments["__DATA"]
    )
    assert (segment["maxprot"], segment["initprot"]) == ("rw-", "rw-")


def flat_library(mac):
    source = "int value(void); int call(void) { return value(); }"
    return mac.library(source, "-flat_namespace", "-undefined", "suppress", name="libflat.dylib")


def test_what_a_flat_library_needs_must_be_defined(mac):
    inputs = mac.main(), flat_library(mac), "-flat_namespace"
    message = mac.link_error(*inputs)
    assert "_value" in message and "libflat.dylib" in message
    mac.link(*inputs, "-undefined", "suppress")
    mac.dylib(*inputs)


@pytest.mark.differs_in("ld64", reason="strips it, and the program fails")
def test_what_a_flat_library_needs_survives_dead_strip(mac):
    main = mac.c("int call(void); int main(void) { return call(); }")
    mac.link(main, mac.c(VALUE), flat_library(mac), "-flat_namespace", "-dead_strip").check_run(status=7)


def flat_library_with_a_weak_import(mac):
    source = "__attribute__((weak_import)) int value(void); int call(void) { return value ? value() : 1; }"
    library = mac.library(source, "-flat_namespace", "-undefined", "suppress")
    return mac.c("int call(void); int main(void) { return call(); }"), library, "-flat_namespace"


@pytest.mark.differs_in("lld", reason="ignores what a flat library imports")
def test_flat_librarys_weak_import_loads_a_member(mac):
    main, *rest = flat_library_with_a_weak_import(mac)
    mac.link(main, mac.archive(mac.c(VALUE)), *rest).check_run(status=7)


@pytest.mark.differs_in("ld64", "lld", reason="both strip the definition, and ld64 makes the import strong")
def test_flat_librarys_weak_import_stays_absent_or_survives_dead_strip(mac):
    inputs = flat_library_with_a_weak_import(mac)
    mac.link(*inputs).check_run(status=1)
    mac.link(mac.c(VALUE), *inputs, "-dead_strip").check_run(status=7)


def test_commons_chooses_between_a_tentative_definition_and_a_librarys(mac):
    library = mac.library("int count = 7;", name="libcount.dylib")
    inputs = mac.c("int count, own; int main(void) { return count + own; }", "-fcommon"), library
    mac.link(*inputs, "-commons", "use_dylibs").check_run(status=7)
    warned = mac.link(*inputs, "-warn_commons")
    warned.check_run(status=0)
    for message in (warned.messages, mac.link_error(*inputs, "-commons", "error")):
        assert ("_count" in message, "libcount.dylib" in message, "_own" in message) == (True, True, False)
    mac.link(*inputs, mac.c("int count = 3;"), "-commons", "error").check_run(status=3)


@opcodes_only
def test_unaligned_pointers_can_be_reported(mac):
    inputs = mac.main(), mac.asm(".data\n.p2align 3\n_table: .long 0\n.quad _main")
    assert "not aligned" in mac.link(*inputs, "-unaligned_pointers", "warning").messages
    assert "_table" in mac.link_error(*inputs, "-unaligned_pointers", "error")
    assert mac.link(*inputs, "-unaligned_pointers", "suppress").messages == ""


@pytest.mark.parametrize("kind", ["link", "bundle"])
def test_flags_for_dylibs_mark_nothing_else(mac, kind):
    image = getattr(mac, kind)(mac.main(), "-application_extension", "-mark_dead_strippable_dylib")
    assert image.header.flags == getattr(mac, kind)(mac.main()).header.flags
    assert "dylib" in image.messages


@pytest.mark.parametrize(("arch", "size"), [("arm64", "0x20004000"), ("x86_64", "0x10000001000")])
def test_stack_size_has_a_limit(mac, size):
    assert "-stack_size" in mac.link_error(mac.main(), "-stack_size", size)


@x86_64_only
def test_no_huge_leaves_large_arrays_in_place(mac):
    source = mac.c("static char large[0x90000000]; int main(void) { return large[1]; }")
    own = mac.using(comparison=None)  # ld64 leaves an empty section behind.
    assert own.link(source).symbols["_large"].section == "__DATA,__huge"
    assert own.link(source, "-no_huge").symbols["_large"].section == "__DATA,__bss"


def test_verbose_deduplicate_gives_the_saving(mac):
    source = mac.cxx(TWINS + "int main() { return a() + b() + c(); }", "-O1")
    folded, whole = mac.link(source, "-verbose_deduplicate"), mac.link(source, "-no_deduplicate")
    saved = int(folded.messages.rpartition(" bytes")[0].split()[-1])
    assert 0 < saved <= whole.sections["__TEXT,__text"].size - folded.sections["__TEXT,__text"].size


@arm64_only
def test_driver_has_no_entry_point(mac):
    stub = "targets: [ arm64-driverkit ]\ninstall-name: /System/DriverKit/usr/lib/libSystem.dylib"
    mac.write("libSystem.tbd", f"--- !tapi-tbd\ntbd-version: 4\n{stub}\n...\n")
    code = mac.c(VALUE, "--target=arm64-apple-driverkit21", "-w")
    target = "-arch", "arm64", "-platform_version", "driverkit", "21.0", "21.0"
    mac.ld(*target, code, "libSystem.tbd").check()
    check_structure(mac.open("a.out"))
    assert mac.open("a.out").commands("LC_MAIN") == []
