"""What real builds pass, and count on ld64 to make of it."""

import pytest
from mac_toolchain import arm64_only, both_encodings, x86_64_only

ANNOUNCE = (
    '#include <stdio.h>\n__attribute__((constructor)) static void announce(void) { puts("loaded"); }\nint x;'
)
CATEGORY = """
    #import <objc/NSObject.h>
    @implementation NSObject (Extra)
    - (int)extra { return 1; }
    @end
"""


@pytest.mark.differs_in("lld", reason="cancels -all_load")
def test_noall_load_does_not_cancel_all_load(mac):
    program = mac.link(mac.main(), "-all_load", mac.archive(mac.c(ANNOUNCE)), "-noall_load")
    assert "_announce" in program.symbols


@pytest.mark.differs_in("lld", reason="loads it")
def test_all_load_spares_the_runtime_library_of_clang(mac):
    mac.archive(mac.c("int helper(void) { return 1; }"), name="libclang_rt.osx.a")
    program = mac.link(mac.main(), "-all_load", "./libclang_rt.osx.a")
    assert "_helper" not in program.symbols


def test_objc_option_spares_archives_that_only_objects_ask_for(mac):
    mac.archive(mac.objc(CATEGORY), name="libextra.a")
    asker = mac.asm('.linker_option "-lextra"')
    assert "-[NSObject(Extra) extra]" not in mac.link(mac.main(), asker, "-L.", "-ObjC", "-lobjc").symbols
    assert "-[NSObject(Extra) extra]" in mac.link(mac.main(), "-lextra", "-L.", "-ObjC", "-lobjc").symbols


@pytest.mark.ligate_only
def test_archive_of_the_hosts_objects_is_named(mac):
    mac.run("gcc", "-c", mac.write("host.c", "int f(void) { return 1; }")).check()
    mac.run("ar", "rc", "libhost.a", "host.o").check()
    error = mac.link_error(mac.c("int f(void); int main(void) { return f(); }"), "libhost.a")
    assert "libhost.a is for ELF" in error


@both_encodings
@pytest.mark.differs_in("ld64", "lld", reason="strips it, at least with chains")
def test_unused_libsystem_is_not_stripped(mac):
    program = mac.link(mac.main(), "-dead_strip_dylibs")
    assert [each["name"] for each in program.commands("LC_LOAD_DYLIB")] == ["/usr/lib/libSystem.B.dylib"]
    assert program.run().status == 0


@pytest.mark.differs_in("lld", reason="links it")
def test_image_without_any_library_is_refused(mac):
    assert "libSystem" in mac.ld_error(*mac.target_flags, mac.main())


@pytest.mark.differs_in("lld", reason="counts dead references")
def test_dead_strong_reference_leaves_an_import_weak(mac):
    weak = mac.c("__attribute__((weak_import)) int recent(void); int main(void) { return recent != 0; }")
    strong = mac.c("int recent(void); int unused(void) { return recent(); }")
    inputs = weak, strong, mac.tbd("librecent.tbd", "_recent")
    assert not mac.link(*inputs).commands("LC_LOAD_WEAK_DYLIB")
    program = mac.link(*inputs, "-dead_strip")
    assert len(program.commands("LC_LOAD_WEAK_DYLIB")) == 1
    assert program.run().status == 0


@pytest.mark.differs_in("lld", reason="hides it")
def test_symbol_that_other_processes_look_up_is_always_exported(mac):
    names = "_a", "_b", "_crash_info"
    data = mac.asm(".data\n.desc _crash_info, 0x10\n" + "".join(f".globl {n}\n{n}: .long 1\n" for n in names))
    assert set(mac.dylib(data, "-exported_symbol", "_a").exports) == {"_a", "_crash_info"}


@pytest.mark.differs_in("ld64", reason="makes one pass over them, in order")
def test_supporting_atoms_keep_one_another_alive(mac):
    links = "".join(f"_s{index}: .quad _s{index + 1}\n" for index in range(50))
    chain = f".section __DATA,__notes,regular,live_support\n.p2align 3\n{links}_s50: .quad _main\n"
    chain += "_idle: .quad _idle"
    program = mac.link(mac.main(), mac.asm(chain), "-dead_strip")
    assert {"_s0", "_s50"} <= set(program.symbols)
    assert "_idle" not in program.symbols


@both_encodings
@pytest.mark.differs_in("ld64", "lld", reason="the symbol's ordinal wraps around")
def test_more_libraries_than_a_byte_can_number(mac):
    stubs = [mac.tbd(f"libstub{index}.tbd", f"_name{index}") for index in range(300)]
    last = mac.library("int value = 7;")
    source = "extern int value; int *volatile pointer = &value; int main(void) { return *pointer; }"
    weak = [word for stub in stubs for word in ("-weak_library", stub)]
    assert mac.link(mac.c(source), *weak, last).run().status == 7


@x86_64_only
@both_encodings
@pytest.mark.differs_in("lld", reason="fails")
def test_absolute_address_in_code_turns_pie_off(mac):
    source = "int table[9] = {1, 6}; int main(int count) { return table[count]; }"
    program = mac.link(mac.c(source, "-mcmodel=large", "-w"))
    assert "PIE" in program.messages.upper()
    assert program.run().status == 6


@pytest.mark.differs_in("lld", reason="has no -r")
def test_compiler_passes_its_libraries_to_a_partial_link(mac):
    mac.library("int value(void) { return 1; }", name="libvalue.dylib")
    mac.archive(mac.c("int value(void) { return 2; }"), name="libvalue.a")
    main = mac.c("int value(void); int main(void) { return value(); }")
    combined = mac.clang_link("-r", main, "-L.", "-lvalue", name="combined.o")
    assert mac.link(combined, "-L.", "-lvalue").run().status == 1


@pytest.mark.differs_in("lld", reason="has no -r")
def test_partial_link_takes_the_checks_of_a_whole_project(mac):
    checks = "-no_inits", "-no_weak_imports", "-no_weak_exports", "-warn_unused_dylibs"
    assert mac.link(mac.relocatable(mac.main(), *checks)).run().status == 0
    assert "initializer" in mac.ld_error(*mac.target_flags, "-r", mac.c(ANNOUNCE), "-no_inits")


@pytest.mark.differs_in("lld", reason="refuses them")
def test_versions_mean_nothing_outside_a_dylib(mac):
    main, versions = mac.main(), ("-current_version", "2.1", "-compatibility_version", "2")
    for link in (mac.link, mac.bundle):
        plain = link(main, name="out").data
        assert link(main, *versions, name="out").data == plain


def test_program_can_re_export_a_library(mac):
    library = mac.library("int value(void) { return 7; }")
    main = mac.c("int value(void); int main(void) { return value(); }")
    program = mac.link(main, "-reexport_library", library)
    assert len(program.commands("LC_REEXPORT_DYLIB")) == 1
    assert program.run().status == 7


@pytest.mark.differs_in("lld", reason="ignores the library")
def test_lazy_library_is_an_ordinary_one(mac):
    mac.library("int value(void) { return 7; }", name="libvalue.dylib")
    main = mac.c("int value(void); int main(void) { return value(); }")
    assert mac.link(main, "-L.", "-lazy-lvalue").run().status == 7


@pytest.mark.differs_in("lld", reason="keeps 16 bytes silently")
def test_long_name_of_a_created_section_is_cut_down(mac):
    program = mac.link(mac.main(), "-sectcreate", "__TEXT", "__launchd_property_list", mac.write("p", "ab"))
    assert program.sections["__TEXT,__launchd_proper"].size == 2
    assert "__launchd_property_list" in program.messages


@both_encodings
@pytest.mark.differs_in("lld", reason="ignores it")
def test_segalign_spreads_the_segments(mac):
    source = "int seven = 7, *volatile pointer = &seven; int main(void) { return *pointer; }"
    program = mac.link(mac.c(source), "-segalign", "4000")
    places = [(each["vmaddr"], each["fileoff"]) for each in program.commands("LC_SEGMENT_64")]
    assert places[1:] == [((1 << 32) + offset, offset) for offset in (0, 0x4000, 0x8000)]
    assert program.run().status == 7


@both_encodings
@pytest.mark.differs_in("lld", reason="ignores the lists")
def test_lists_choose_which_exports_a_program_can_replace(mac):
    """As in the build of libc++."""
    source = """
        int opened(void) { return 1; }
        __attribute__((weak)) int closed(void) { return 2; }
        int (*volatile first)(void) = opened, (*volatile second)(void) = closed;
        int sum(void) { return first() + second(); }
    """
    lists = "-force_symbols_weak_list", mac.write("weak", "_opened\n_closed\n")
    library = mac.library(source, *lists, "-force_symbols_not_weak_list", mac.write("strong", "_cl*\n"))
    source = """
        int opened(void) { return 10; }
        __attribute__((weak)) int closed(void) { return 20; }
        int sum(void);
        int main(void) { return sum(); }
    """
    assert mac.link(mac.c(source), library).run().status == 12


@arm64_only
@pytest.mark.differs_in("ld64", "lld", reason="obeys or ignores it")
def test_segalign_cannot_split_pages(mac):
    program = mac.link(mac.main(), "-segalign", "1000")
    assert "-segalign is raised to the page size, 0x4000" in program.messages
    assert program.run().status == 0
