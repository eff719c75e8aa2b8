"""Which library gives each import, and what happens when none does."""

import pytest
from mac_toolchain import both_encodings, every_format

CALLER = "int value(void); int main(void) { return value(); }"


def giving(mac, value, *arguments, name):
    return mac.library(f"int value(void) {{ return {value}; }}", *arguments, name=name)


@every_format
def test_each_import_records_its_library(mac):
    one, two = giving(mac, 1, name="libone.dylib"), giving(mac, 2, name="libtwo.dylib")
    middle = mac.library("int value(void); int middle(void) { return value(); }", two, name="libmiddle.dylib")
    main = mac.c("int value(void), middle(void); int main(void) { return 10 * value() + middle(); }")
    program = mac.link(main, one, two, middle)
    assert (program.imports["_value"], middle.imports["_value"]) == ("libone", "libtwo")
    assert {"_value from libone", "_middle from libmiddle"} <= set(program.targets())
    program.check_run(status=12)


def test_object_beats_an_earlier_library(mac):
    library = giving(mac, 1, name="libone.dylib")
    program = mac.link(mac.c(CALLER), library, mac.c("int value(void) { return 2; }"))
    assert program.calls("_main") == ["_value"]
    program.check_run(status=2)


def test_librarys_own_dependents_are_not_searched(mac):
    outer = mac.library("int outer;", giving(mac, 1, name="libinner.dylib"))
    assert "_value" in mac.link_error(mac.c(CALLER), outer)


@every_format
def test_flat_namespace_records_no_library(mac):
    program = mac.link(mac.c(CALLER), giving(mac, 1, name="libone.dylib"), "-flat_namespace")
    assert "TWOLEVEL" not in program.header.flags
    assert "_value from flat-namespace" in program.targets()
    program.check_run(status=1)


@every_format
@pytest.mark.differs_in("lld", reason="with opcodes, lets fewer be")
def test_flat_library_lets_its_own_exports_be_interposed(mac):
    source = """
        int value(void) { return 1; }
        int data = 10, *pointer = &data;
        __attribute__((visibility("hidden"))) int own(void) { return 100; }
        int sum(void) { return value() + *pointer + own(); }
    """
    library = mac.library(source, "-flat_namespace")
    assert library.calls("_sum") == ["stub _value", "_own"]
    assert library.pointer("_pointer") == "_data from flat-namespace"
    main = "int sum(void), data = 20; int value(void) { return 2; } int main(void) { return sum(); }"
    mac.link(mac.c(main), library).check_run(status=122)


def test_flat_namespace_searches_a_librarys_dependents(mac):
    inner = giving(mac, 3, "-install_name", str(mac.directory / "libinner.dylib"), name="libinner.dylib")
    program = mac.link(
        mac.c(CALLER), mac.library("int outer;", inner, name="libouter.dylib"), "-flat_namespace"
    )
    assert program.libraries == ["libouter", "libSystem"]
    program.check_run(status=3)


@every_format
@pytest.mark.parametrize("options", [["-undefined", "dynamic_lookup"], ["-U", "_value"]], ids=str)
def test_undefined_symbol_can_be_left_to_dyld(mac, options):
    source = 'int value(void), atoi(const char *); int ask(void) { return value() + atoi("2"); }'
    library = mac.library(source, *options)
    assert (library.imports["_value"], library.imports["_atoi"]) == ("flat-namespace", "libSystem")
    assert "_value from flat-namespace" in library.targets()
    main = mac.c("int ask(void); int value(void) { return 5; } int main(void) { return ask(); }")
    mac.link(main, library).check_run(status=7)


def test_allowing_one_symbol_allows_no_other(mac):
    source = mac.c("int allowed(void), other(void); int main(void) { return allowed() + other(); }")
    messages = mac.link_error(source, "-U", "_allowed", "-undefined", "error")
    assert "_other" in messages
    assert "_allowed" not in messages


def test_allowed_symbol_still_prefers_a_definition(mac):
    program = mac.link(mac.c(CALLER), giving(mac, 1, name="libone.dylib"), "-U", "_value", "-U", "_unused")
    assert program.imports["_value"] == "libone"
    assert "_unused" not in program.imports


@pytest.mark.parametrize("treatment", ["suppress", "warning"])
def test_flat_namespace_can_let_undefined_symbols_pass(mac, treatment):
    library = mac.library(CALLER, "-flat_namespace", "-undefined", treatment)
    assert "_value from flat-namespace" in library.targets()


def test_required_symbol_must_exist(mac):
    assert "_absent" in mac.link_error(mac.main(), "-u", "_absent")


def test_required_symbol_of_a_library_is_imported(mac):
    assert mac.link(mac.main(), "-u", "_puts").imports["_puts"] == "libSystem"


@both_encodings
def test_bundle_binds_to_its_loader(mac):
    host = """
        #include <dlfcn.h>
        int value(void) { return 6; }
        int main(void) { return ((int (*)(void))dlsym(dlopen("./plugin.bundle", RTLD_NOW), "ask"))(); }
    """
    program = mac.link(mac.c(host))
    source = mac.c("int value(void); int ask(void) { return value() + 1; }")
    bundle = mac.bundle(source, "-bundle_loader", program, name="plugin.bundle")
    assert bundle.header.filetype == "BUNDLE"
    assert bundle.imports["_value"] == "main-executable"
    assert "_value from main-executable" in bundle.targets()
    assert bundle.libraries == ["libSystem"]
    assert not bundle.commands("LC_ID_DYLIB")
    program.check_run(status=7)


def test_bundle_may_use_only_what_its_loader_exports(mac):
    loader = mac.link(mac.main(), mac.c("int value(void) { return 1; }"), "-unexported_symbol", "_value")
    assert "_value" in mac.link_error("-bundle", mac.c(CALLER), "-bundle_loader", loader)
