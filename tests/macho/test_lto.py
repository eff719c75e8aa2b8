"""Bitcode, compiled by libLTO."""

import pytest
from mac_toolchain import both_architectures

LIBLTO = "/usr/lib/llvm-19/lib/libLTO.so.19.1"
LTO = ("-lto_library", LIBLTO)
both_kinds = pytest.mark.parametrize("lto", ["-flto=full", "-flto=thin"])

CALLER = "int value(void); int main(void) { return value(); }"
VALUE = "int value(void) { return 7; } int unused(void) { return 8; }"


@both_kinds
@both_architectures
def test_calls_are_inlined_across_modules_and_the_rest_is_dropped(mac, lto):
    program = mac.link(*LTO, mac.c(CALLER, "-O2", lto), mac.c(VALUE, "-O2", lto))
    program.check_run(status=7)
    assert program.calls("_main") == []
    assert "_unused" not in program.symbols


def test_objects_and_both_kinds_of_bitcode_call_each_other(mac):
    chain = [("main", "a", "-flto=thin"), ("a", "b", "-flto"), ("b", "c", "-O0"), ("c", "d", "-flto=thin")]
    chain += [("d", "e", "-O0"), ("e", "f", "-flto"), ("f", "g", "-flto=thin")]
    objects = [
        mac.c(f"int {to}(void); int {name}(void) {{ return {to}() + 1; }}", flag) for name, to, flag in chain
    ]
    mac.link(*LTO, *objects, mac.c("int g(void) { return 10; }", "-flto=thin")).check_run(status=17)


@both_kinds
def test_exports_and_required_symbols_survive(mac, lto):
    hidden = '__attribute__((visibility("hidden"))) int secret(void) { return 9; }'
    main, value = mac.c(CALLER, "-O2", lto), mac.c(VALUE + hidden, "-O2", lto)
    assert set(mac.dylib(*LTO, value).exports) == {"_value", "_unused"}
    assert set(mac.dylib(*LTO, value, "-exported_symbol", "_v*").symbols) == {"_value"}
    assert {"_value", "_unused"} <= set(mac.link(*LTO, main, value, "-export_dynamic").exports)
    assert "_unused" in mac.link(*LTO, main, value, "-u", "_unused").symbols
    assert "_other" in mac.link(*LTO, main, value, "-alias", "_unused", "_other").exports


@both_kinds
def test_archive_members_load_only_if_needed(mac, lto):
    announce = (
        'int puts(const char *); __attribute__((constructor)) static void f(void) {{ puts("{}"); }}'.format
    )
    archive = mac.archive(
        mac.c("int deeper(void); int value(void) { return deeper(); }", lto, name="a/same"),
        mac.c("int deeper(void) { return 7; }" + announce("needed"), lto, name="b/same"),
        mac.c("int spare;" + announce("spare"), lto),
    )
    mac.link(*LTO, mac.c(CALLER), archive).check_run("needed\n", 7)
    assert sorted(mac.link(*LTO, mac.c(CALLER), "-all_load", archive).run().stdout.split()) == [
        "needed",
        "spare",
    ]


@both_kinds
def test_member_stays_loaded_when_its_use_is_optimized_away(mac, lto):
    member = (
        'int puts(const char *); int mark; __attribute__((constructor)) static void f() { puts("here"); }'
    )
    main = mac.c(
        "extern int mark; int unused(void) { return mark; } int main(void) { return 0; }", "-O2", lto
    )
    mac.link(*LTO, main, mac.archive(mac.c(member))).check_run("here\n")


@both_kinds
def test_undefined_symbol_matters_only_if_its_use_survives(mac, lto):
    source = "int gone(void); int unused(void) { return gone(); } int main(void) { return 0; }"
    assert "_gone" not in mac.link(*LTO, mac.c(source, "-O2", lto)).undefined
    assert "_value" in mac.link_error(*LTO, mac.c(CALLER, lto))


@pytest.mark.parametrize(
    "flag", ["-O0", pytest.param("-flto", marks=pytest.mark.differs_in("ld64", reason="compiles only once"))]
)
@pytest.mark.differs_in("lld", reason="does not load it under full LTO")
def test_generated_call_loads_a_member(mac, flag):
    source = "volatile __int128 a = 6, b = 3; int main(void) { return a / b; }"
    routine = mac.archive(mac.c("__int128 __divti3(__int128 a, __int128 b) { return 42; }", flag))
    mac.link(*LTO, mac.c(source, "-flto"), routine).check_run(status=42)


@both_kinds
@pytest.mark.parametrize("other", ["-O2", "-flto=full", "-flto=thin"])
def test_strong_definition_beats_a_weak_one_in_bitcode(mac, lto, other):
    weak = mac.c("__attribute__((weak)) int value(void) { return 1; }" + CALLER, "-O2", lto)
    mac.link(*LTO, weak, mac.c(VALUE, "-O2", other)).check_run(status=7)


@pytest.mark.parametrize("visibility", ["default", "hidden"])
@pytest.mark.parametrize("kinds", [("thin", "full"), ("full", "thin")], ids=str)
def test_first_weak_definition_wins_among_thin_and_full_modules(mac, kinds, visibility):
    weak = "__attribute__((weak)) int value(void) {{ return {}; }}"
    modules = [
        mac.c(weak.format(number), f"-flto={kind}", f"-fvisibility={visibility}")
        for number, kind in enumerate(kinds, 1)
    ]
    mac.link(*LTO, mac.c(CALLER), *modules).check_run(status=1)
    assert ("_value" in mac.dylib(*LTO, mac.c(CALLER), *modules).exports) == (visibility == "default")


@both_kinds
def test_tentative_definitions_are_one_variable(mac, lto):
    setter = mac.c("int count; void set(void) { count = 5; }", "-fcommon")
    main = mac.c("int count; void set(void); int main(void) { set(); return count; }", "-fcommon", "-O2", lto)
    mac.link(*LTO, main, setter).check_run(status=5)


@both_kinds
@pytest.mark.differs_in("lld", reason="makes a second copy under full LTO")
def test_inline_functions_share_their_statics_with_objects_and_libraries(mac, lto):
    counter = "inline int &count() { static int n; return n; }"
    library = mac.dylib(mac.cxx(counter + "void a() { count() += 1; }"))
    others = [mac.cxx(counter + f"void {name}() {{ count() += 2; }}", "-O2", lto) for name in "bc"]
    main = mac.cxx(counter + "void a(), b(), c(); int main() { a(), b(), c(); return count(); }", "-O2", lto)
    mac.link(*LTO, main, *others, library).check_run(status=5)


@both_kinds
@pytest.mark.differs_in("lld", reason="exports it")
def test_shared_inline_function_is_still_not_exported(mac, lto):
    source = 'struct S {{ S() {{}} }}; extern "C" void {}() {{ S s; }}'.format
    library = mac.dylib(*LTO, mac.cxx(source("a"), lto), mac.cxx(source("b"), lto), mac.cxx(source("c")))
    assert set(library.exports) == {"_a", "_b", "_c"}


@both_kinds
def test_duplicate_names_both_modules(mac, lto):
    first, second = (mac.c(VALUE, lto, name=name) for name in ("first", "second"))
    message = mac.link_error(*LTO, mac.c(CALLER), first, second)
    assert all(word in message for word in ("_value", "first.o", "second.o"))


@both_kinds
@pytest.mark.differs_in("ld64", reason="it forgets that the archive was hidden")
@pytest.mark.differs_in("lld", reason="exports what bitcode defines")
def test_hidden_archive_exports_nothing(mac, lto):
    archive = mac.archive(mac.c(VALUE, lto))
    assert set(mac.dylib(*LTO, mac.c(CALLER), "-load_hidden", archive).exports) == {"_main"}


@pytest.mark.differs_in("ld64", reason="it hangs")
@pytest.mark.differs_in("lld", reason="reads the request too late")
def test_bitcode_asks_for_its_own_libraries(mac):
    mac.archive(mac.c(VALUE, "-flto"), name="libv.a")
    main = mac.c(CALLER, "-flto", "-Xclang", "--linker-option=-lv")
    mac.link(*LTO, main, "-L.").check_run(status=7)


def test_objc_loads_classes_and_categories_in_bitcode(mac):
    root = "__attribute__((objc_root_class)) @interface {0} @end\n".format
    category = mac.objc(root("A") + "@implementation A (More)\n- (void)more {} @end", "-flto")
    archive = mac.archive(mac.objc(root("B") + "@implementation B @end", "-flto"), category)
    arguments = *LTO, mac.main(), archive, "-U", "_OBJC_CLASS_$_A"
    assert {"-[A(More) more]", "_OBJC_CLASS_$_B"} <= set(mac.link(*arguments, "-ObjC").symbols)
    assert not {"-[A(More) more]", "_OBJC_CLASS_$_B"} & set(mac.link(*arguments).symbols)


@both_kinds
@pytest.mark.differs_in("lld", reason="makes a folder under full LTO too")
def test_kept_objects_give_debug_information(mac, lto):
    program = mac.link(*LTO, mac.c(CALLER, "-g", lto), mac.c(VALUE, "-g", lto), "-object_path_lto", "kept")
    assert (mac.directory / "kept").is_dir() == (lto == "-flto=thin")
    assert mac.run("dsymutil-19", program, "-o", "program.dSYM").check().stderr == ""
    assert "DW_AT_low_pc" in mac.run("llvm-dwarfdump-19", "--name=main", "program.dSYM").check().stdout


@both_kinds
@pytest.mark.differs_in("ld64", reason="it writes bitcode")
@pytest.mark.differs_in("lld", reason="lacks -r")
def test_partial_link_keeps_every_global(mac, lto):
    combined = mac.relocatable(*LTO, mac.c(VALUE, "-O2", lto))
    assert {"_value", "_unused"} <= set(combined.symbols)
    mac.link(mac.c(CALLER), combined).check_run(status=7)


def test_cache_is_used_and_changes_no_byte(mac):
    objects = [mac.c(source, "-O2", "-flto=thin") for source in (CALLER, VALUE)]
    plain = mac.link(*LTO, *objects, name="app").data
    limits = "-prune_interval_lto", "-1", "-prune_after_lto", "600", "-max_relative_cache_size_lto", "90"
    entries = []
    for _ in range(2):
        assert mac.link(*LTO, *objects, "-cache_path_lto", "cache", *limits, name="app").data == plain
        entries.append({path.stat().st_ino for path in (mac.directory / "cache").glob("llvmcache-*")})
    assert len(entries[0]) == 2
    assert entries[0] == entries[1]


@both_kinds
@pytest.mark.differs_in("ld64", reason="it does not give ThinLTO the processor")
def test_mllvm_and_mcpu_reach_the_code_generator(mac, lto):
    source = "define i32 @count(i32 %x) { %n = call i32 @llvm.ctpop.i32(i32 %x) ret i32 %n }"
    mac.run(*mac.clang(), lto, "-c", mac.write("count.ll", source), "-o", "count.o").check()
    assert "popcnt" not in mac.dylib(*LTO, "count.o").objdump("-d")
    assert "popcnt" in mac.dylib(*LTO, "count.o", "-mcpu", "haswell").objdump("-d")
    aligned = mac.dylib(*LTO, mac.c(VALUE, lto), "-mllvm", "-align-all-functions=8")
    assert aligned.address("_unused") - aligned.address("_value") == 256


@pytest.mark.differs_in("lld", reason="names the files otherwise")
def test_save_temps_keeps_the_bitcode_and_the_object(mac):
    mac.link(*LTO, mac.c(CALLER + VALUE, "-flto"), "-save-temps", name="app")
    assert {path.name for path in mac.directory.glob("app.*")} == {
        "app.lto.bc",
        "app.lto.opt.bc",
        "app.lto.o",
    }


@pytest.mark.ligate_only
@pytest.mark.parametrize("options", [[], ["-mlinker-version=956"]])
def test_clang_need_not_name_the_library_rightly(mac, options):
    objects = mac.c(CALLER, "-flto"), mac.c(VALUE, "-flto")
    mac.run(*mac.clang(), f"--ld-path={mac.linker_path}", *options, "-flto", *objects, "-o", "app").check()
    mac.open("app").check_run(status=7)


@pytest.mark.ligate_only
def test_bad_library_or_bitcode_is_named(mac):
    main = mac.c(CALLER + VALUE, "-flto", name="main")
    assert "nowhere.so is missing" in mac.link_error(main, "-lto_library", "nowhere.so")
    assert "cannot use" in mac.link_error(main, "-lto_library", main)
    assert "cut.o: " in mac.link_error(*LTO, mac.write("cut.o", main.read_bytes()[:400]))
    foreign = mac.using(arch="arm64").c(VALUE, "-flto", name="foreign")
    assert "foreign.o is for arm64" in mac.link_error(*LTO, mac.c(CALLER), foreign)
    broken = mac.c('int main(void) { asm("no such instruction"); }', "-flto")
    assert "no such instruction" in mac.link_error(*LTO, broken)


@both_kinds
@pytest.mark.differs_in("lld", reason="drops them")
def test_program_that_hides_some_names_exports_the_rest(mac, lto):
    inputs = mac.c(CALLER, "-O2", lto), mac.c(VALUE, "-O2", lto)
    exports = mac.link(*LTO, *inputs, "-unexported_symbol", "_value").exports
    assert ("_unused" in exports, "_value" in exports) == (True, False)
