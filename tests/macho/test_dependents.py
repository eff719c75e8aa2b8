"""A dylib's identity, and the libraries that an image loads or re-exports."""

import pytest
from mac_toolchain import MACOS, both_architectures, both_encodings
from macho_file import Dependent

CALLER = "int value(void); int main(void) { return value(); }"
VALUE = "int value(void) { return 7; }"


def kinds(image):
    return {name: each.kind for name, each in zip(image.libraries, image.dependents, strict=True)}


def test_client_records_the_install_name_and_versions(mac):
    options = (
        "-install_name",
        "@rpath/libv.1.dylib",
        "-current_version",
        "3.2.1",
        "-compatibility_version",
        "2",
    )
    library = mac.library(VALUE, *options, name="lib/libv.1.dylib")
    identity = library.command("LC_ID_DYLIB")
    assert (identity["name"], identity["current version"]) == ("@rpath/libv.1.dylib", "3.2.1")
    assert library.header.flags == {"NOUNDEFS", "DYLDLINK", "TWOLEVEL", "NO_REEXPORTED_DYLIBS"}
    program = mac.link(mac.c(CALLER), library, "-rpath", "@executable_path/lib")
    assert program.dependents[0] == Dependent("load", "@rpath/libv.1.dylib", "3.2.1", "2.0.0")
    program.check_run(status=7)


@pytest.mark.parametrize(
    ("options", "name"),
    [([], "out/libv.dylib"), (["-final_output", "/opt/libfinal.dylib"], "/opt/libfinal.dylib")],
)
def test_install_name_defaults_to_the_outputs(mac, options, name):
    identity = mac.link("-dylib", mac.c(VALUE), *options, name="out/libv.dylib").command("LC_ID_DYLIB")
    assert (identity["name"], identity["current version"]) == (name, "0.0.0")


def test_libraries_are_loaded_once_in_command_line_order(mac):
    a, b = mac.tbd("liba.tbd"), mac.tbd("libb.tbd", "_value")
    copy = mac.tbd("copy/libb.tbd", "_value")
    program = mac.link(mac.c(CALLER), b, a, "-lm", copy, b, "-lpthread", "-no_warn_duplicate_libraries")
    assert program.libraries == ["libb", "liba", "libSystem"]


@both_encodings
def test_dead_strip_dylibs_drops_unused_libraries_and_renumbers_the_rest(mac):
    unused, needed = mac.library("int unused;"), mac.library("int needed;", name="libneeded.dylib")
    used = mac.library(VALUE, name="libused.dylib")
    program = mac.link(
        mac.c(CALLER), unused, "-needed_library", needed, used, "-dead_strip_dylibs", "-u", "_puts"
    )
    assert program.libraries == ["libneeded", "libused", "libSystem"]
    assert "_value from libused" in program.targets()
    program.check_run(status=7)


@pytest.mark.differs_in("ld64", reason="keeps it, despite its manual")
@pytest.mark.differs_in("lld", reason="counts references from dead code")
def test_library_that_only_dead_code_uses_is_unused(mac):
    inputs = (
        mac.main(),
        mac.c("int value(void); int dead() { return value(); }"),
        mac.tbd("libv.tbd", "_value"),
    )
    assert "libv" in mac.link(*inputs, "-dead_strip_dylibs").libraries
    assert "libv" in mac.link(*inputs, "-dead_strip").libraries
    assert "libv" not in mac.link(*inputs, "-dead_strip", "-dead_strip_dylibs").libraries


def test_library_can_allow_itself_to_be_dropped(mac):
    library = mac.library(VALUE, "-mark_dead_strippable_dylib", name="libv.dylib")
    assert "DEAD_STRIPPABLE_DYLIB" in library.header.flags
    assert "libv" not in mac.link(mac.main(), library).libraries
    assert "libv" in mac.link(mac.c(CALLER), library).libraries


@pytest.mark.differs_in("lld", reason="ignores the option")
def test_upward_library(mac):
    library = mac.library(CALLER, "-upward_library", mac.tbd("libv.tbd", "_value"))
    assert kinds(library) == {"libv": "upward", "libSystem": "load"}


def test_application_extension_is_recorded(mac):
    assert "APP_EXTENSION_SAFE" in mac.library(VALUE, "-application_extension").header.flags


def test_umbrella_is_recorded(mac):
    assert mac.library(VALUE, "-umbrella", "Parent").command("LC_SUB_FRAMEWORK")["umbrella"] == "Parent"


@pytest.mark.differs_in("lld", reason="ignores the option")
def test_only_allowed_clients_may_link(mac):
    library = mac.library(VALUE, "-allowable_client", "friend", name="libprivate.dylib")
    assert library.command("LC_SUB_CLIENT")["client"] == "friend"
    assert "libprivate" in mac.link_error(mac.c(CALLER), library)
    assert mac.library(CALLER, library, name="libfriend.dylib").imports["_value"] == "libprivate"


# Re-exports


@both_encodings
@pytest.mark.parametrize(
    "options",
    [
        ["-reexport_library", "libinner.dylib"],
        ["-L.", "-reexport-linner"],
        ["-F.", "-reexport_framework", "Inner"],
    ],
    ids=str,
)
def test_client_binds_to_the_library_that_re_exports(mac, options):
    mac.write("Inner.framework/Inner", mac.library(VALUE, name="libinner.dylib").data)
    outer = mac.library("int outer;", *options, name="libouter.dylib")
    assert kinds(outer)["libinner"] == "reexport"
    assert "NO_REEXPORTED_DYLIBS" not in outer.header.flags
    assert set(outer.exports) == {"_outer"}
    program = mac.link(mac.c(CALLER), outer)
    assert program.libraries == ["libouter", "libSystem"]
    assert "_value from libouter" in program.targets()
    program.check_run(status=7)


@pytest.mark.differs_in("ld64", reason="drops it, and its symbols with it")
@pytest.mark.differs_in("lld", reason="drops it")
def test_dead_strip_dylibs_keeps_a_re_exported_library(mac):
    outer = mac.library(
        "int outer;", "-reexport_library", mac.tbd("libv.tbd", "_value"), "-dead_strip_dylibs"
    )
    assert kinds(outer)["libv"] == "reexport"


def test_sub_library_re_exports(mac):
    outer = mac.library("int outer;", mac.library(VALUE, name="libinner.dylib"), "-sub_library", "libinner")
    assert kinds(outer)["libinner"] == "reexport"


@pytest.mark.differs_in("lld", reason="lists it before the named ones")
def test_public_library_behind_a_re_export_is_linked_directly(mac):
    inputs = (
        mac.c("int objc_msgSend(void); int main(void) { return objc_msgSend(); }"),
        "-framework",
        "Foundation",
    )
    program = mac.link(*inputs)
    assert program.libraries == ["Foundation", "libSystem", "libobjc"]
    assert program.imports["_objc_msgSend"] == "libobjc"
    assert mac.link(*inputs, "-no_implicit_dylibs").imports["_objc_msgSend"] == "Foundation"
    assert mac.link(mac.main(), "-framework", "Foundation").libraries == ["Foundation", "libSystem"]


def chain_of_stubs(mac, length, last_reexports=()):
    def path(index):
        return str(mac.directory / f"lib{index}.dylib")

    for index in range(length - 1):
        mac.tbd(f"lib{index}.tbd", install_name=path(index), reexports=[path(index + 1)])
    last = length - 1
    mac.tbd(f"lib{last}.tbd", "_value", install_name=path(last), reexports=list(map(path, last_reexports)))
    return "lib0.tbd"


def test_re_exports_can_be_deep(mac):
    assert (
        mac.link(mac.c(CALLER), chain_of_stubs(mac, 1200 if mac.linker == "ligate" else 50)).imports["_value"]
        == "lib0"
    )


@pytest.mark.differs_in("ld64", reason="rejects a cycle")
def test_re_exports_can_be_cyclic(mac):
    first = chain_of_stubs(mac, 3, last_reexports=[0])
    assert mac.link(mac.c(CALLER), first).imports["_value"] == "lib0"
    assert "_absent" in mac.link_error(mac.c(CALLER), first, "-u", "_absent")


@both_encodings
@pytest.mark.differs_in("lld", reason="ignores the option")
def test_single_symbols_can_be_re_exported(mac):
    inner = mac.library(VALUE + "int other;", name="libinner.dylib")
    listing = mac.write("list", "# A comment\n_value\n")
    outer = mac.library("int outer;", inner, "-reexported_symbols_list", listing, name="libouter.dylib")
    assert set(outer.exports) == {"_outer", "_value"}
    assert outer.exports["_value"].source == "_value from libinner"
    assert kinds(outer)["libinner"] == "load"
    program = mac.link(mac.c(CALLER), outer)
    assert program.imports["_value"] == "libouter"
    assert "_other" in mac.link_error(mac.c(CALLER), outer, "-u", "_other")
    program.check_run(status=7)


@pytest.mark.differs_in("lld", reason="ignores the option")
def test_re_exported_symbol_must_exist(mac):
    assert "_absent" in mac.link_error(
        "-dylib", mac.main(), "-reexported_symbols_list", mac.write("list", "_absent")
    )


@pytest.mark.differs_in("lld", reason="exports nothing")
def test_exporting_an_import_re_exports_it(mac):
    library = mac.library(CALLER, mac.tbd("libv.tbd", "_value"), "-exported_symbol", "_value")
    assert library.exports["_value"].source == "_value from libv"


@both_architectures
@pytest.mark.differs_in("ld64", "lld", reason="rejects the target arm64e.x1")
def test_sdk_27_is_read_as_it_is(mac):
    hello = mac.c('int puts(const char *); int main(void) { puts("hello"); }')
    mac.write("sdk/usr/lib/libSystem.tbd", (MACOS / "libSystem-sdk27.tbd").read_bytes())
    version = "-platform_version", "macos", "13.0", "27.0"
    mac.ld("-arch", mac.arch, *version, "-syslibroot", "sdk", hello, "-lSystem").check()
    assert mac.open("a.out").imports == {"_puts": "libSystem"}
