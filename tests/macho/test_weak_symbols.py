"""Weak definitions, weak imports and tentative definitions."""

import pytest
from mac_toolchain import both_architectures, both_encodings, every_format, opcodes_only

CALLER = "int value(void); int main(void) { return value(); }"
WEAK_FLAGS = {"WEAK_DEFINES", "BINDS_TO_WEAK"}


def weak(value):
    return f"__attribute__((weak)) int value(void) {{ return {value}; }}"


def data(mac, *directives, value=1):
    lines = "".join(f"{directive} _cell\n" for directive in (".globl", *directives))
    return mac.asm(f".data\n.p2align 2\n{lines}_cell: .long {value}")


def cell(image):
    return image.integer(image.address("_cell"), 4)


@both_architectures
@pytest.mark.parametrize("order", [1, -1])
def test_strong_definition_beats_weak(mac, order):
    definitions = [
        mac.c(weak(1) + "int inside(void) { return value(); }"),
        mac.c("int value() { return 2; }"),
    ]
    program = mac.link(mac.c("int inside(void); int main(void) { return inside(); }"), *definitions[::order])
    assert program.exports["_value"].flags == set()
    assert program.calls("_inside") == ["_value"]
    assert not WEAK_FLAGS & program.header.flags
    program.check_run(status=2)


def test_first_weak_definition_wins_and_the_other_is_dropped(mac):
    program = mac.link(mac.main(), data(mac, ".weak_definition"), data(mac, ".weak_definition", value=2))
    assert program.contents("__DATA,__data") == b"\1\0\0\0"


@pytest.mark.differs_in("lld", reason="takes the first")
def test_better_aligned_weak_definition_wins(mac):
    aligned = mac.asm(".data\n.p2align 6\n.globl _cell\n.weak_definition _cell\n_cell: .long 2")
    program = mac.link(mac.main(), mac.c("char before = 1;"), data(mac, ".weak_definition"), aligned)
    assert program.address("_cell") % 64 == 0


@every_format
def test_exported_weak_definition_is_shared_by_all_images(mac):
    counter = "__attribute__((weak)) int count = 5; int *pointer = &count;"
    library = mac.library(counter + weak(1) + "int bump(void) { ++*pointer; count++; return value(); }")
    program = mac.link(
        mac.c(counter + weak(20) + "int bump(void); int main() { return bump() + count; }"), library
    )
    for image in library, program:
        assert image.header.flags >= WEAK_FLAGS
        assert image.exports["_count"].flags == {"weak_def"}
        assert image.symbols["_count"].flags == {"weak"}
        assert image.pointer("_pointer") == "weak _count"
    assert library.calls("_bump") == ["stub _value"]
    program.check_run(status=27)


@every_format
def test_import_of_a_weak_definition_is_coalesced(mac):
    program = mac.link(mac.c(CALLER), mac.library(weak(3), name="libweak.dylib"))
    assert "weak _value" in program.targets()
    assert program.imports["_value"] == "libweak"
    assert program.header.flags & WEAK_FLAGS == {"BINDS_TO_WEAK"}
    program.check_run(status=3)


@both_encodings
def test_strong_definition_overrides_a_librarys_weak_one(mac):
    library = mac.library(weak(1) + "int ask(void) { return value(); }")
    program = mac.link(
        mac.c("int ask(void); int value() { return 2; } int main() { return ask(); }"), library
    )
    assert "WEAK_DEFINES" in program.header.flags
    if mac.encoding == "opcodes":
        assert ["strong", "_value"] in map(str.split, program.objdump("--weak-bind").splitlines())
    program.check_run(status=2)


def test_weak_definition_beats_a_librarys_strong_one_at_link_time(mac):
    program = mac.link(mac.c(CALLER), mac.library("int value(void) { return 1; }"), mac.c(weak(2)))
    assert "_value" in program.symbols


@pytest.mark.differs_in("lld", reason="takes the first")
def test_librarys_strong_definition_beats_an_earlier_librarys_weak_one(mac):
    stubs = mac.tbd("libweak.tbd", weak_symbols=["_value"]), mac.tbd("libstrong.tbd", "_value")
    assert mac.link(mac.c(CALLER), *stubs).imports["_value"] == "libstrong"


@every_format
def test_hidden_weak_definition_is_bound_here(mac):
    library = mac.dylib(
        mac.c(weak(1), "-fvisibility=hidden"), mac.c("int value(); int ask() { return value(); }")
    )
    assert library.calls("_ask") == ["_value"]
    assert set(library.exports) == {"_ask"}
    assert not WEAK_FLAGS & library.header.flags


HIDDEN, AUTO, PLAIN = (
    (".weak_definition", ".private_extern"),
    (".weak_def_can_be_hidden",),
    (".weak_definition",),
)


@pytest.mark.parametrize(
    ("first", "second", "exported"),
    [
        (AUTO, AUTO, False),
        (AUTO, PLAIN, True),
        (PLAIN, AUTO, True),
        (HIDDEN, PLAIN, True),
        (PLAIN, HIDDEN, True),
        (HIDDEN, AUTO, False),
        (HIDDEN, HIDDEN, False),
    ],
    ids=lambda value: {HIDDEN: "hidden", AUTO: "auto", PLAIN: "plain"}.get(value),
)
def test_weak_definition_is_exported_if_any_copy_must_be(mac, first, second, exported):
    library = mac.dylib(data(mac, *first), data(mac, *second))
    assert ("_cell" in library.exports) == exported
    assert library.symbols["_cell"].scope == ("global" if exported else "was hidden")


def test_auto_hidden_definition_can_be_exported_by_name(mac):
    library = mac.dylib(data(mac, *AUTO), "-exported_symbol", "_cell")
    assert library.exports["_cell"].flags == {"weak_def"}


def test_unexported_weak_definition_is_bound_here(mac):
    library = mac.library(weak(1) + "int ask(void) { return value(); }", "-unexported_symbol", "_value")
    assert library.calls("_ask") == ["_value"]
    assert not WEAK_FLAGS & library.header.flags


def test_weak_definition_in_an_unsplit_object_can_lose(mac):
    source = (
        ".data\n.globl _cell, _pointer\n.weak_definition _cell\n.p2align 3\n"
        "_pointer: .quad _cell\n_cell: .long 1"
    )
    program = mac.link(mac.main(), mac.asm(source, atoms=False), data(mac, value=2))
    assert (program.pointer("_pointer"), cell(program)) == ("_cell", 2)


# Weak imports

OPTIONAL = """
    extern int value(void) __attribute__((weak_import)), number __attribute__((weak_import));
    int *pointer = &number;
    int main(void) { return (value ? value() : 10) + (pointer ? *pointer : 20); }
"""
PROVIDER = "int value(void) { return 1; } int number = 2, other;"


@every_format
def test_weak_import_may_be_missing_at_run_time(mac):
    program = mac.link(mac.c(OPTIONAL), mac.library(PROVIDER, name="libmaybe.dylib"))
    assert program.pointer("_pointer") == "_number from libmaybe (weak import)"
    assert program.undefined["_value"].flags == {"weak import"}
    assert program.dependents[0].kind == "weak"  # As every use of it is.
    program.check_run(status=3)
    mac.library("int number = 5;", name="libmaybe.dylib")
    program.check_run(status=15)


def test_library_with_one_strong_use_is_required(mac):
    program = mac.link(mac.c(OPTIONAL), mac.c("extern int other; int *use = &other;"), mac.library(PROVIDER))
    assert program.dependents[0].kind == "load"


@pytest.mark.parametrize("order", [1, -1])
def test_one_strong_reference_makes_an_import_strong(mac, order):
    users = [mac.c(OPTIONAL), mac.c("extern int number; int *strong = &number;")]
    program = mac.link(*users[::order], mac.library(PROVIDER, name="libmaybe.dylib"))
    assert program.undefined["_number"].flags == set()
    assert program.pointer("_strong") == "_number from libmaybe"


def test_weak_import_must_exist_at_link_time(mac):
    assert "_number" in mac.link_error(mac.c(OPTIONAL))


@both_encodings
def test_weak_import_that_dyld_looks_up_may_exist_nowhere(mac):
    program = mac.link(mac.c(OPTIONAL), "-undefined", "dynamic_lookup")
    assert program.pointer("_pointer") == "_number from flat-namespace (weak import)"
    program.check_run(status=30)


@both_encodings
@pytest.mark.parametrize(
    "options",
    [["-weak_library", "libmaybe.dylib"], ["-L.", "-weak-lmaybe"], ["-F.", "-weak_framework", "Maybe"]],
    ids=str,
)
def test_weak_library_makes_all_its_imports_weak(mac, options):
    library = mac.library(PROVIDER, name="libmaybe.dylib")
    mac.write("Maybe.framework/Maybe", library.data)
    source = "extern int number; int *volatile pointer = &number; int main() { return pointer ? 1 : 2; }"
    program = mac.link(mac.c(source), *options)
    assert program.dependents[0].kind == "weak"
    assert program.pointer("_pointer") == "_number from libmaybe (weak import)"
    library.path.unlink()
    program.check_run(status=2)


@opcodes_only
def test_lazy_call_to_a_weak_library_is_marked_weak(mac):
    program = mac.link(mac.c(CALLER), "-weak_library", mac.library(PROVIDER))
    assert program.undefined["_value"].flags == {"weak import"}
    program.check_run(status=1)


# Tentative definitions


@both_architectures
def test_largest_tentative_definition_wins(mac):
    sources = "char before = 1, block[3];", "_Alignas(64) char block[100];", "char block[9], after[1];"
    program = mac.link(mac.main(), *(mac.c(source, "-fcommon") for source in sources))
    assert program.symbols["_block"].section == "__DATA,__common"
    assert program.address("_block") % 64 == 0
    assert not 0 <= program.address("_after") - program.address("_block") < 100
    assert program.sections["__DATA,__common"].size >= 101
    assert "_block" in program.exports


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("directives", [(), PLAIN], ids=["strong", "weak"])
def test_definition_beats_a_tentative_one(mac, order, directives):
    inputs = [mac.c("int cell; int main(void) { return cell; }", "-fcommon"), data(mac, *directives, value=7)]
    program = mac.link(*inputs[::order])
    assert cell(program) == 7
    program.check_run(status=7)


def test_tentative_definition_beats_a_librarys(mac):
    program = mac.link(
        mac.library("int cell = 7;"), mac.c("int cell; int main() { return cell; }", "-fcommon")
    )
    assert program.symbols["_cell"].section == "__DATA,__common"
    program.check_run()


def test_hidden_tentative_definition_is_not_exported(mac):
    library = mac.dylib(mac.c("int cell;", "-fcommon", "-fvisibility=hidden"))
    assert (library.symbols["_cell"].scope, library.exports) == ("was hidden", {})


def test_tentative_definition_without_an_alignment_is_aligned_by_its_size(mac):
    program = mac.link(mac.main(), mac.asm(".comm _a, 1\n.comm _block, 240\n.comm _z, 1"))
    assert program.address("_block") % 256 == 0


def test_tentative_definition_does_not_override_a_librarys_weak_one(mac):
    library = mac.library("__attribute__((weak)) int cell = 7; int get(void) { return cell; }")
    main = mac.c("int cell, get(void); int main(void) { return get() + cell; }", "-fcommon")
    assert mac.link(main, library).run().status == 7
