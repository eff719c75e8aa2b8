"""What an image exports, and under which names."""

import pytest
from mac_toolchain import both_encodings, every_format

NAMES = "alpha", "alps", "beta", "beta1", "beta2", "gamma"
SOURCE = "".join(f"int {name}(void) {{ return {index}; }}" for index, name in enumerate(NAMES))


def exported(image):
    """The trie and the symbol table must agree."""
    table = {each.name for each in image.symbol_table if each.scope == "global" and each.kind != "undefined"}
    assert set(image.exports) == table
    return sorted(name.removeprefix("_") for name in table)


@every_format
def test_every_global_is_exported_at_its_address(mac):
    private = 'static int local; __attribute__((visibility("hidden"))) int *hidden = &local;'
    library = mac.library(SOURCE + private)
    assert exported(library) == list(NAMES)
    assert all(export.address == library.address(name) for name, export in library.exports.items())
    assert (library.symbols["_hidden"].scope, library.symbols["_local"].scope) == ("was hidden", "local")


@both_encodings
def test_trie_holds_names_of_any_shape(mac):
    names = [f"_n{index}" for index in range(3000)] + ["_" + "x" * length for length in range(1, 300, 7)]
    names += ["no_underscore", "_with space", "_ünïcode", "_" + "long" * 2000]
    library = mac.dylib(
        mac.asm(".data\n" + "".join(f'.globl "{name}"\n"{name}": .byte 1\n' for name in names))
    )
    assert {name: each.address for name, each in library.exports.items()} == {
        name: library.address(name) for name in names
    }


def test_private_extern_is_shared_by_objects_but_not_by_images(mac):
    hidden = mac.c("int value(void) { return 7; }", "-fvisibility=hidden")
    main = mac.c("int value(void); int main(void) { return value(); }")
    mac.link(main, hidden).check_run(status=7)
    assert "_value" in mac.link_error(main, mac.dylib(hidden))


@pytest.mark.parametrize(
    ("patterns", "matched"),
    [
        (["_beta"], ["beta"]),
        (["_gamma", "_al*"], ["alpha", "alps", "gamma"]),
        (["_beta?"], ["beta1", "beta2"]),
        (["_beta[2-9]", "_[fg]amma"], ["beta2", "gamma"]),
        (["*a"], ["alpha", "beta", "gamma"]),
        (["_nothing*"], []),
    ],
    ids=str,
)
@pytest.mark.parametrize("option", ["-exported_symbol", "-unexported_symbol"])
@pytest.mark.differs_in("lld", reason="also re-exports the libraries' names that match")
def test_patterns_choose_exports(mac, option, patterns, matched):
    expected = matched if option == "-exported_symbol" else sorted(set(NAMES) - set(matched))
    library = mac.library(SOURCE, *(word for pattern in patterns for word in (option, pattern)))
    assert exported(library) == expected
    assert {library.symbols[f"_{name}"].scope for name in NAMES if name not in expected} <= {"was hidden"}


@pytest.mark.parametrize("ending", ["\n", "\r\n"], ids=["LF", "CRLF"])
def test_lists_choose_exports(mac, ending):
    listing = mac.write("list", ending.join(["# _gamma", "", "  _alps\t", "_beta?"]).encode())
    assert exported(mac.library(SOURCE, "-exported_symbols_list", listing)) == ["alps", "beta1", "beta2"]
    assert exported(mac.library(SOURCE, "-unexported_symbols_list", listing)) == ["alpha", "beta", "gamma"]


def test_lists_and_names_add_up(mac):
    options = (
        "-exported_symbols_list",
        mac.write("a", "_alps"),
        "-exported_symbols_list",
        mac.write("b", "_beta"),
    )
    assert exported(mac.library(SOURCE, *options, "-exported_symbol", "_gamma")) == ["alps", "beta", "gamma"]


def test_empty_list_exports_nothing(mac):
    assert exported(mac.library(SOURCE, "-exported_symbols_list", mac.write("list", ""))) == []


def test_program_with_a_list_exports_only_that(mac):
    program = mac.link(mac.main(), mac.c(SOURCE), "-exported_symbol", "_beta")
    assert set(program.exports) - {"__mh_execute_header"} == {"_beta"}
    program.check_run()


@both_encodings
def test_no_exported_symbols(mac):
    program = mac.link(mac.main(), mac.c(SOURCE), "-no_exported_symbols")
    assert program.exports == {}
    assert program.symbols["_beta"].scope != "global"
    program.check_run()


def test_exported_name_must_be_defined(mac):
    assert "_absent" in mac.link_error("-dylib", mac.c(SOURCE), "-exported_symbol", "_absent")


def test_exported_name_loads_an_archive_member(mac):
    assert exported(mac.dylib(mac.main(), mac.archive(mac.c(SOURCE)), "-exported_symbol", "_beta")) == [
        "beta"
    ]


def test_hidden_symbol_cannot_be_exported(mac):
    library = mac.dylib(mac.c(SOURCE, "-fvisibility=hidden"), "-exported_symbol", "_beta")
    assert exported(library) == []
    assert "_beta" in library.messages


def test_exporting_and_unexporting_exclude_each_other(mac):
    options = "-exported_symbol", "_beta", "-unexported_symbol", "_alps"
    assert "exported_symbol" in mac.link_error("-dylib", mac.c(SOURCE), *options)


@pytest.mark.parametrize("options", [["-L.", "-hidden-lparts"], ["-load_hidden", "libparts.a"]], ids=str)
def test_archive_can_be_hidden(mac, options):
    mac.archive(mac.c(SOURCE), mac.c("int block[9];", "-fcommon"), name="libparts.a")
    library = mac.library("extern int beta(void), block[]; int ask() { return beta() + *block; }", *options)
    assert exported(library) == ["ask"]
    assert library.symbols["_gamma"].scope == library.symbols["_block"].scope == "was hidden"


@pytest.mark.differs_in("ld64", "lld", reason="exports its symbols")
def test_hidden_archive_stays_hidden_when_it_is_also_forced(mac):
    archive = mac.archive(mac.c(SOURCE))
    library = mac.library("int ask() { return 1; }", "-force_load", archive, "-load_hidden", archive)
    assert exported(library) == ["ask"]
    assert library.symbols["_beta"].scope == "was hidden"


# Aliases


@every_format
def test_alias_is_another_name_for_a_definition(mac):
    main = mac.c("int other(void); int main(void) { return other(); }")
    program = mac.link(main, mac.c(SOURCE), "-alias", "_beta", "_other")
    assert program.exports["_other"].address == program.address("_other") == program.address("_beta")
    program.check_run(status=2)


@pytest.mark.differs_in("lld", reason="ignores the option")
def test_alias_list(mac):
    listing = mac.write("aliases", "# A comment\n_beta _one\n\n_gamma\t  _two\n_beta _three\n")
    library = mac.library(SOURCE, "-alias_list", listing)
    assert [library.exports[name].address for name in ("_one", "_two", "_three")] == [
        library.address(name) for name in ("_beta", "_gamma", "_beta")
    ]


@pytest.mark.differs_in("lld", reason="hides the alias too")
def test_alias_of_a_hidden_symbol_is_exported_and_keeps_it_alive(mac):
    library = mac.dylib(mac.c(SOURCE, "-fvisibility=hidden"), "-alias", "_beta", "_public", "-dead_strip")
    assert exported(library) == ["public"]
    assert library.address("_public") == library.address("_beta")
    assert "_gamma" not in library.symbols


@pytest.mark.differs_in("lld", reason="cannot alias a member's symbol")
def test_alias_can_be_the_entry_point_and_load_a_member(mac):
    program = mac.link(mac.c("int unused;"), mac.archive(mac.c(SOURCE)), "-alias", "_gamma", "_main")
    assert program.command("LC_MAIN")["entryoff"] == program.address("_gamma") - program.base
    program.check_run(status=5)


def test_alias_obeys_the_export_list(mac):
    assert exported(mac.library(SOURCE, "-alias", "_beta", "_other", "-exported_symbol", "_beta")) == ["beta"]


def test_used_alias_of_nothing_is_an_error(mac):
    main = mac.c("int other(void); int main(void) { return other(); }")
    assert "_absent" in mac.link_error(main, "-alias", "_absent", "_other")


@every_format
@pytest.mark.differs_in("lld", reason="cannot alias an import")
def test_alias_of_an_import_is_a_re_export(mac):
    library = mac.dylib(mac.main(), "-framework", "Foundation", "-alias", "_NSLog", "My_NSLog")
    assert "(indirect) external My_NSLog (for _NSLog)" in mac.run("llvm-nm-19", "-m", library).stdout
    assert "[re-export] My_NSLog (_NSLog from Foundation)" in library.objdump("--exports-trie")
    assert library.imports["_NSLog"] == "Foundation"


@pytest.mark.differs_in("lld", reason="cannot alias an import")
def test_client_calls_through_a_re_exporting_alias(mac):
    middle = mac.dylib(mac.c(""), mac.library(SOURCE), "-alias", "_gamma", "_other", name="libmiddle.dylib")
    program = mac.link(mac.c("int other(void); int main(void) { return other(); }"), middle)
    assert program.imports["_other"] == "libmiddle"
    program.check_run(status=5)


@pytest.mark.differs_in("ld64", reason="puts the alias at another function")
def test_object_can_alias_a_symbol_of_another(mac):
    alias = mac.asm(".globl _other\n_other = _gamma")
    program = mac.link(mac.c("int other(void); int main(void) { return other(); }"), alias, mac.c(SOURCE))
    assert program.exports["_other"].address == program.address("_gamma")
    program.check_run(status=5)


@pytest.mark.differs_in("ld64", reason="re-exports the missing name from no library")
def test_listed_name_may_be_missing_under_dynamic_lookup(mac):
    """libtool passes both options."""
    names = "-exported_symbols_list", mac.write("names", "_value\n_absent\n")
    library = mac.library("int value = 7, other;", *names, "-undefined", "dynamic_lookup")
    assert set(library.exports) == {"_value"}
    assert mac.link(mac.c("extern int value; int main(void) { return value; }"), library).run().status == 7


@pytest.mark.differs_in("lld", reason="wants them defined")
def test_list_from_a_32_bit_system_still_works(mac):
    names = "_f", "_OBJC_CLASS_$_A", "_OBJC_METACLASS_$_A"
    data = mac.asm(".data\n" + "".join(f".globl {name}\n{name}: .quad 0\n" for name in (*names, "_g")))
    old = mac.write("names", "_f\n_f.eh\n.objc_class_name_A\n.objc_category_name_A_B\n")
    library = mac.dylib(data, "-exported_symbols_list", old)
    assert set(library.exports) == set(names)
    assert "_f.eh" in library.messages
