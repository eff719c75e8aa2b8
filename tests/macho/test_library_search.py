"""Where libraries and frameworks are found, those that other libraries name included."""

import pytest

CALLER = "int value(void); int main(void) { return value(); }"
VALUE = "int value(void) { return 7; }"


def stub(mac, path, label):
    return mac.tbd(path, "_value", install_name=f"/opt/lib/{label}.dylib")


def giver(mac, *arguments):
    """The library that `value` comes from, or None for an archive."""
    return mac.link(mac.c(CALLER), *arguments).imports.get("_value")


def test_folders_are_searched_in_order_wherever_they_stand(mac):
    stub(mac, "a/libv.tbd", "first"), stub(mac, "b/libv.tbd", "second")
    assert giver(mac, "-lv", "-Lnowhere", "-La", "-L", "b") == "first"
    assert giver(mac, "-Lb", "-La", "-lv") == "second"


def test_first_folder_wins_unless_dylibs_come_first(mac):
    mac.archive(mac.c(VALUE), name="a/libv.a"), stub(mac, "b/libv.tbd", "dynamic")
    assert giver(mac, "-La", "-Lb", "-lv") is None
    assert giver(mac, "-La", "-Lb", "-lv", "-search_dylibs_first") == "dynamic"


def test_within_a_folder_a_library_beats_an_archive(mac):
    mac.archive(mac.c(VALUE), name="libv.a"), mac.library(VALUE, name="libv.so")
    assert giver(mac, "-L.", "-lv") == "libv"
    mac.library(VALUE, "-install_name", "/opt/lib/dylib.dylib", name="libv.dylib")
    assert giver(mac, "-L.", "-lv") == "dylib"


@pytest.mark.parametrize("option", ["-reexport-lv", "-upward-lv"])
@pytest.mark.differs_in("lld", reason="takes the archive")
def test_some_options_pass_over_archives(mac, option):
    mac.archive(mac.c(VALUE), name="a/libv.a"), stub(mac, "b/libv.tbd", "dynamic")
    assert giver(mac, "-dylib", "-La", "-Lb", option) == "dynamic"


def test_l_finds_an_object(mac):
    mac.c(VALUE, name="objects/value")
    assert giver(mac, "-Lobjects", "-lvalue.o") is None


@pytest.mark.differs_in("lld", reason="does not try a dylib's path under a root")
def test_absolute_folders_and_paths_are_tried_under_each_root(mac):
    stub(mac, "root/opt/extra/libv.tbd", "rooted"), stub(mac, "root/usr/local/lib/libw.tbd", "standard")
    assert giver(mac, "-syslibroot", "root", "-L/opt/extra", "-lv") == "rooted"
    assert giver(mac, "-syslibroot", "root", "/opt/extra/libv.dylib") == "rooted"
    assert giver(mac, "-syslibroot", "root", "-lw") == "standard"


def test_z_removes_the_standard_folders(mac):
    assert "System" in mac.link_error(mac.main(), "-Z")
    assert mac.link(mac.main(), "-Z", "-L/usr/lib").libraries == ["libSystem"]


@pytest.mark.differs_in("lld", reason="takes the plain framework")
def test_framework_and_its_variants(mac):
    stub(mac, "f/V.framework/V.tbd", "plain"), stub(mac, "f/V.framework/V_debug.tbd", "debug")
    assert giver(mac, "-Ff", "-framework", "V") == "plain"
    assert giver(mac, "-Ff", "-framework", "V,_debug") == "debug"
    assert giver(mac, "-F", "f", "-framework", "V,_profile") == "plain"
    assert giver(mac, "f/V.framework/V") == "plain"


def test_framework_can_be_an_archive(mac):
    mac.archive(mac.c(VALUE), name="V.framework/V")
    assert giver(mac, "-F.", "-framework", "V") is None


def test_variant_lies_beside_the_target_of_a_frameworks_link(mac):
    for name, label in (("V", "plain"), ("V_debug", "debug")):
        mac.library(VALUE, "-install_name", f"/opt/{label}.dylib", name=f"V.framework/Versions/A/{name}")
    (mac.directory / "V.framework/V").symlink_to("Versions/A/V")
    assert giver(mac, "-F.", "-framework", "V,_debug") == "debug"


@pytest.mark.differs_in("lld", reason="lacks the option")
def test_sparse_framework_has_only_variants(mac):
    stub(mac, "V.framework/Versions/Current/V_debug.tbd", "debug")
    assert giver(mac, "-F.", "-search_in_sparse_frameworks", "-framework", "V,_debug") == "debug"


@pytest.mark.differs_in("lld", reason="lacks the option")
def test_image_suffix_prefers_a_variant(mac):
    stub(mac, "libv.tbd", "plain"), stub(mac, "libv_debug.tbd", "debug")
    assert giver(mac, "-image_suffix", "_debug", "-L.", "-lv") == "debug"


@pytest.mark.parametrize(
    ("install_name", "path", "linking", "options"),
    [
        ("/opt/gone/libinner.dylib", "deps/libinner.dylib", [], ["-Ldeps"]),
        ("/opt/gone/libinner.dylib", "root/opt/gone/libinner.dylib", [], ["-syslibroot", "root"]),
        ("/opt/gone/libinner.dylib", "x.dylib", [], ["-dylib_file", "/opt/gone/libinner.dylib:x.dylib"]),
        ("/gone/I.framework/Versions/A/I", "f/I.framework/Versions/A/I", [], ["-Ff"]),
        ("@loader_path/../deps/libinner.dylib", "deps/libinner.dylib", [], []),
        ("@executable_path/deps/libinner.dylib", "deps/libinner.dylib", [], ["-executable_path", "./app"]),
        ("@rpath/libinner.dylib", "deps/libinner.dylib", ["-rpath", "@loader_path/../deps"], []),
        ("@rpath/libinner.dylib", "deps/libinner.dylib", [], ["-Ldeps"]),
    ],
)
@pytest.mark.differs_in("lld", reason="searches fewer places")
def test_re_exported_library_is_found(mac, install_name, path, linking, options):
    inner = mac.library(VALUE, "-install_name", install_name, name=path)
    outer = mac.library("int outer;", "-reexport_library", inner, *linking, name="lib/libouter.dylib")
    assert giver(mac, outer, *options) == "libouter"


@pytest.mark.differs_in("lld", reason="does not look there")
def test_re_exported_library_can_be_on_the_command_line(mac):
    outer = mac.tbd("libouter.tbd", "_outer", reexports=["/opt/lib/inner.dylib"])
    assert giver(mac, outer, stub(mac, "elsewhere/libx.tbd", "inner")) == "libouter"


@pytest.mark.differs_in("lld", reason="does not look there for a re-export")
def test_public_library_on_the_command_line_gives_its_own_symbols(mac):
    outer = mac.tbd("libouter.tbd", "_outer", reexports=["/usr/lib/libinner.dylib"])
    inner = mac.tbd("libinner.tbd", "_value", install_name="/usr/lib/libinner.dylib")
    assert giver(mac, outer, inner) == "libinner"


@pytest.mark.differs_in("lld", reason="links it directly")
def test_public_library_behind_a_private_one_is_not_linked_directly(mac):
    mac.tbd("libinner.tbd", "_value", install_name="/usr/lib/libinner.dylib")
    mac.tbd("libmiddle.tbd", "_middle", reexports=["/usr/lib/libinner.dylib"])
    outer = mac.tbd("libouter.tbd", "_outer", reexports=["/opt/lib/libmiddle.dylib"])
    assert giver(mac, "-L.", outer) == "libouter"


@pytest.mark.differs_in("lld", reason="lists them as it meets them")
def test_implicit_libraries_come_last_in_the_order_of_their_names(mac):
    for name in "zma":
        mac.tbd(f"lib{name}.tbd", f"_{name}", install_name=f"/usr/lib/lib{name}.dylib")
    outer = mac.tbd("libouter.tbd", "_outer", reexports=["/usr/lib/libz.dylib", "/usr/lib/liba.dylib"])
    source = 'asm(".linker_option \\"-lm\\""); extern int z, m, a; int main(void) { return z + m + a; }'
    assert mac.link(mac.c(source), "-L.", outer).libraries == [
        "libouter",
        "libSystem",
        "liba",
        "libm",
        "libz",
    ]


def test_what_a_weak_library_re_exports_is_weak(mac):
    mac.tbd("libinner.tbd", "_value")
    outer = mac.tbd("libouter.tbd", "_outer", reexports=["/opt/lib/libinner.dylib"])
    assert "weak import" in mac.link(mac.c(CALLER), "-L.", "-weak_library", outer).undefined["_value"].flags


@pytest.mark.differs_in("lld", reason="does not make it weak")
def test_public_library_behind_a_weak_one_is_weak_unless_named(mac):
    mac.tbd("libinner.tbd", "_value", install_name="/usr/lib/libinner.dylib")
    outer = mac.tbd("libouter.tbd", "_outer", reexports=["/usr/lib/libinner.dylib"])
    program = mac.link(mac.c(CALLER), "-L.", "-weak_library", outer)
    assert (program.imports["_value"], program.undefined["_value"].flags) == ("libinner", {"weak import"})
    assert program.dependents[-1].kind == "weak"
    assert not mac.link(mac.c(CALLER), "-L.", "-weak_library", outer, "-linner").undefined["_value"].flags


def test_missing_re_exported_library_is_named(mac):
    outer = mac.tbd("libouter.tbd", "_outer", reexports=["/opt/gone/libinner.dylib"])
    assert "/opt/gone/libinner.dylib" in mac.link_error(mac.c(CALLER), outer)


def test_missing_automatic_library_matters_only_with_an_undefined_symbol(mac):
    asking = mac.asm('.linker_option "-lgone"\n.linker_option "-framework", "Gone"')
    assert mac.link(mac.main(), asking).messages == ""
    message = mac.link_error(mac.c(CALLER), asking)
    assert "gone" in message
    assert "Gone" in message


def test_automatic_libraries_can_be_ignored(mac):
    stub(mac, "libv.tbd", "automatic")
    asking = mac.asm('.linker_option "-lv"')
    assert giver(mac, "-L.", asking) == "automatic"
    assert "_value" in mac.link_error(mac.c(CALLER), "-L.", asking, "-ignore_auto_link")


@pytest.mark.differs_in("ld64", reason="it searches them all in the order of their names")
@pytest.mark.differs_in("lld", reason="takes the dylib")
def test_automatic_archive_beats_an_automatic_dylib(mac):
    stub(mac, "libv.tbd", "automatic"), mac.archive(mac.c(VALUE), name="libw.a")
    assert giver(mac, "-L.", mac.asm('.linker_option "-lv"\n.linker_option "-lw"')) is None


@pytest.mark.parametrize(
    "option",
    [
        "-all_load",
        pytest.param("-force_load_swift_libs", marks=pytest.mark.differs_in("ld64", reason="ignores it")),
    ],
)
@pytest.mark.differs_in("lld", reason="exempts it from -all_load")
def test_automatic_archive_can_be_loaded_whole(mac, option):
    mac.archive(mac.c(VALUE), name="libswiftv.a")
    arguments = mac.main(), "-L.", mac.asm('.linker_option "-lswiftv"')
    assert "_value" in mac.link(*arguments, option).symbols
    assert "_value" not in mac.link(*arguments).symbols


@pytest.mark.differs_in("lld", reason="is silent")
def test_library_that_links_to_itself_draws_a_warning(mac):
    arguments = (
        "-dylib",
        "-install_name",
        "/opt/lib/same.dylib",
        mac.c("int a;"),
        stub(mac, "libv.tbd", "same"),
    )
    assert "itself" in mac.link(*arguments).messages


@pytest.mark.ligate_only
def test_thin_archive_names_its_members(mac):
    mac.c(VALUE, name="lib/value"), mac.c("int unused;", name="lib/unused")
    mac.run("llvm-ar-19", "qcsT", "--format=gnu", "lib/libv.a", "lib/value.o", "lib/unused.o").check()
    symbols = mac.link(mac.c(CALLER), "lib/libv.a").symbols
    assert ("_value" in symbols, "_unused" in symbols) == (True, False)
    assert "_unused" in mac.link(mac.main(), "-force_load", "lib/libv.a").symbols


@pytest.mark.differs_in("lld", reason="is silent about a dylib")
def test_wrong_architecture_can_be_silent_or_fatal(mac):
    other = mac.using(arch="arm64")
    for foreign in (other.library(VALUE), other.archive(other.c(VALUE)), mac.universal(other.c(VALUE))):
        assert "arm64" in mac.link(mac.main(), foreign).messages
        assert "arm64" in mac.link_error(mac.main(), foreign, "-arch_errors_fatal")
        assert mac.link(mac.main(), foreign, "-no_arch_warnings").messages.count("ligate") == 0


@pytest.mark.differs_in("lld", reason="does not load it")
def test_what_a_flat_library_needs_loads_a_member(mac):
    source = "int value(void); int call(void) { return value(); }"
    library = mac.library(source, "-flat_namespace", "-undefined", "suppress")
    arguments = mac.main(), library, mac.archive(mac.c(VALUE))
    assert "_value" in mac.link(*arguments, "-flat_namespace").exports
    assert "_value" not in mac.link(*arguments).exports


@pytest.mark.differs_in("lld", reason="does not re-export it")
def test_sub_umbrella_re_exports_a_framework(mac):
    mac.library(VALUE, "-install_name", "/opt/V.framework/V", name="V.framework/V")
    library = mac.library("int a;", "-F.", "-framework", "V", "-sub_umbrella", "V")
    assert library.dependents[0].kind == "reexport"


@pytest.mark.differs_in("lld", reason="lacks the option")
def test_client_name_admits_a_bundle(mac):
    arguments = "-bundle", mac.c(CALLER), mac.library(VALUE, "-allowable_client", "friend", name="libv.dylib")
    assert mac.link(*arguments, "-client_name", "friend").imports["_value"] == "libv"
    assert "allowed client" in mac.link_error(*arguments, "-client_name", "stranger")


@pytest.mark.differs_in("lld", reason="refuses it")
def test_library_without_an_exports_trie_gives_its_symbol_table(mac):
    library = mac.using(encoding="opcodes").library(VALUE, name="libv.dylib")
    info, ignored = bytes.fromhex("22000080 30000000"), bytes.fromhex("31000000 30000000")  # LC_NOTE
    old = mac.write("old.dylib", library.data.replace(info, ignored))
    assert old.read_bytes() != library.data
    assert giver(mac, old) == "libv"


def test_files_with_one_install_name_all_give_symbols(mac):
    """A stale stub can come before the library itself."""
    library = mac.library("int old = 3, recent = 4;", name="libboth.dylib")
    stub = mac.tbd("stale.tbd", "_old", install_name="@loader_path/libboth.dylib")
    main = mac.c("extern int old, recent; int main(void) { return old + recent; }")
    program = mac.link(main, stub, library)
    assert len(program.commands("LC_LOAD_DYLIB")) == 2
    assert program.run().status == 7


@pytest.mark.ligate_only
def test_automatic_library_adds_to_one_with_its_install_name(mac):
    mac.library("int old = 3, recent = 4;", name="libboth.dylib")
    stub = mac.tbd("stale.tbd", "_old", install_name="@loader_path/libboth.dylib")
    asker = mac.archive(mac.asm('.linker_option "-lboth"\n.data\n.globl _pointer\n_pointer: .quad _recent'))
    main = mac.c("extern int old, *pointer; int main(void) { return old + *pointer; }")
    assert mac.link(main, stub, asker, "-L.").run().status == 7
