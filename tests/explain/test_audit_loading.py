"""The search for libraries, what is missing or unused, the cost of a launch, and bad input."""

import random
import re
import shutil

import pytest
from toolchain import LIGATE

import ligate
from explain.auditing import audit, both_formats, elf_only, macho_only
from ligate.tools.audit.command import main

CALLS_ONE = "int one(void); int main(void) { return one(); }"
ONE = "int one(void) { return 0; }"


def paths(report):
    return [each["path"] for each in report.fields["images"]]


@both_formats
def test_missing_library(images):
    library = images.library("one", images.c(ONE))
    program = images.program(CALLS_ONE, library)
    (images.directory / "elsewhere").mkdir()
    moved = library.path.rename(images.directory / "elsewhere" / library.path.name)
    assert program.run().status == 127
    assert images.audit(program).hazards == ["missing-library"]
    assert images.audit(program, moved).findings == []


@both_formats
def test_missing_symbol_unless_it_is_weak(images):
    library = images.library("one", images.c(ONE + "int maybe;"))
    source = (
        "extern int maybe __attribute__((weak)); int one(void); int main(void) { return !&maybe + one(); }"
    )
    program = images.program(source, library)
    images.library("one", images.c(ONE))
    assert program.run().status == 1
    assert images.audit(program).findings == []
    images.library("one", images.c("int other;"))
    assert program.run().status == 127
    report = images.audit(program)
    assert report.hazards == ["missing-symbol"] and report.symbols() == {"one"}


@both_formats
def test_plugin_may_import_from_its_host(images):
    options = images.options(macho=["-undefined", "dynamic_lookup"])
    plugin = images.library("plugin", images.c("int one(void); int run(void) { return one(); }"), *options)
    alone = images.audit(plugin)
    assert (alone.hazards, alone.warnings) == ([], ["missing-symbol"])
    assert images.audit(images.program("int main(void) {}"), plugin).hazards == ["missing-symbol"]
    assert images.audit(images.program(ONE + "int main(void) {}", *images.options(["-E"])), plugin).is_clean


@elf_only
def test_missing_version(images):
    def build(version):
        script = images.tools.write("versions", version + " { one; };")
        return images.library("one", images.c(ONE), "-Wl,--version-script", script)

    program = images.program(CALLS_ONE, build("NEW"))
    build("OLD")
    assert "version `NEW' not found" in program.run().stderr
    assert images.audit(program).hazards == ["missing-version"]


@pytest.mark.parametrize("tags", ["--enable-new-dtags", "--disable-new-dtags"])
@pytest.mark.parametrize("variable", ["", "other"])
def test_search_order_is_the_loaders(toolchain, tags, variable):
    """DT_RPATH comes before LD_LIBRARY_PATH and serves dependents. DT_RUNPATH does neither."""
    inner = toolchain.library("int inner(void) { return 0; }", name="lib/libinner.so")
    outer = toolchain.library(
        "int inner(void); int one(void) { return inner(); }", inner, name="lib/libone.so"
    )
    shutil.copytree(toolchain.directory / "lib", toolchain.directory / "other")
    toolchain.link(
        toolchain.c(CALLS_ONE), outer, f"-Wl,{tags},-rpath,$ORIGIN/../lib,-rpath-link,lib", name="bin/real"
    )
    (toolchain.directory / "link").symlink_to("bin/real")
    traced = toolchain.run("./link", LD_LIBRARY_PATH=variable, LD_TRACE_LOADED_OBJECTS="1").stdout
    report = audit(toolchain, "link", LD_LIBRARY_PATH=variable)
    found = {(toolchain.directory / each).resolve() for each in re.findall(r"(\S*/\S+) \(0x", traced)}
    assert {(toolchain.directory / each).resolve() for each in paths(report)[1:]} == found
    assert bool(report.hazards) == ("not found" in traced) == (tags == "--enable-new-dtags" and not variable)


def test_library_for_another_machine_is_passed_over(toolchain):
    toolchain.using(target="aarch64").library(ONE, name="arm/libone.so")
    program = toolchain.link(toolchain.c(CALLS_ONE), toolchain.library(ONE, name="x86/libone.so"))
    program.run(LD_LIBRARY_PATH="arm:x86").check()
    assert "x86/libone.so" in paths(audit(toolchain, program, LD_LIBRARY_PATH="arm:x86"))


def test_run_path_is_no_fix_for_a_library_that_is_needed_by_its_path(toolchain):
    toolchain.drive("-shared", toolchain.c(ONE, "-fPIC"), "-o", "libone.so").check()
    program = toolchain.link(toolchain.c(CALLS_ONE), "./libone.so")
    (toolchain.directory / "libone.so").unlink()
    text = toolchain.run(LIGATE, "audit", program).stdout
    assert "is not in the working folder." in text and "give it a -soname" in text


def test_another_root_with_its_configuration_and_then_its_cache(toolchain):
    root = toolchain.directory / "root"
    library = toolchain.library(ONE, "-nostdlib", name="root/opt/real/libone.so")
    (root / "opt/lib").symlink_to("/opt/real")
    program = toolchain.ld_link(
        toolchain.start(), toolchain.c(CALLS_ONE), library, "-dynamic-linker", "/opt/lib/libone.so"
    )
    toolchain.write("root/etc/ld.so.conf", b"\xef\xbb\xbf# folders\r\n\r\ninclude ld.so.conf.d/*.conf\r\n")
    toolchain.write("root/etc/ld.so.conf.d/one.conf", "include /etc/ld.so.conf\n/opt/lib  # ours\n")
    assert paths(audit(toolchain, "--sysroot", root, program))[1:] == [str(library.path)]
    toolchain.link(toolchain.c(CALLS_ONE), library, name="other")
    toolchain.write("root/etc/ld.so.cache", "nonsense")
    result = toolchain.run(LIGATE, "audit", "--sysroot", root, "other")
    assert result.status == 2 and "ld.so.cache: not a cache" in result.stderr


@pytest.mark.parametrize(("compiler", "kind"), [("musl", "pie"), ("gcc", "static"), ("gcc", "static-pie")])
def test_musl_and_static_programs_are_clean(toolchain, kind):
    program = toolchain.link(toolchain.c('int puts(const char *); int main(void) { puts("a"); }'))
    report = audit(toolchain, program)
    assert report.findings == [] and len(paths(report)) == (2 if kind == "pie" else 1)


@macho_only
def test_rpath_reexport_and_weak_library(images):
    mac = images.tools
    inner = mac.library(ONE, "-install_name", "@rpath/libinner.dylib", name="lib/libinner.dylib")
    outer = mac.library(
        "", "-install_name", "@rpath/libouter.dylib", "-reexport_library", inner, name="lib/libouter.dylib"
    )
    gone = mac.library("int gone;")
    source = "extern int gone; int one(void); int *volatile p = &gone; int main(void) { return one(); }"
    program = images.program(source, outer, "-Llib", "-weak_library", gone, "-rpath", "@executable_path/lib")
    gone.path.unlink()
    program.run().check()
    report = images.audit(program)
    assert report.findings == [] and len(paths(report)) == 3


def test_system_libraries_are_checked_only_against_an_sdk(mac):
    stub = mac.tbd("newer.tbd", "_one", install_name="/usr/lib/libobjc.A.dylib")
    program = mac.link(mac.c(CALLS_ONE), stub)
    assert audit(mac, program).notes == ["not-examined"]
    assert audit(mac, "-syslibroot", mac.sdk, program).hazards == ["missing-symbol"]


@both_formats
def test_unused_library_and_the_fix(images):
    libraries = images.library("one", images.c(ONE)), images.library("idle", images.c("int idle;"))
    report = images.audit(images.program(CALLS_ONE, *libraries))
    assert report.warnings == ["unused-library"] and "libidle" in report.findings[0]["summary"]
    option = re.search(r"with (-\S+),", report.findings[0]["fix"])[1]
    assert (
        images.audit(images.program(CALLS_ONE, *images.options([option], [option]), *libraries)).findings
        == []
    )


@elf_only
def test_library_that_another_relies_on_is_not_unused(images):
    user = images.library("one", images.c("int inner(void); int one(void) { return inner(); }"))
    inner = images.library("inner", images.c("int inner(void) { return 0; }"))
    assert images.audit(images.program(CALLS_ONE, user, inner)).findings == []


@both_formats
def test_cost_of_a_launch(images):
    def cost(source):
        library = images.library("one", images.c(ONE + source))
        figures = images.audit(library).fields["images"][0]
        assert figures["fixups"] == len(ligate.open(library).relocations)
        return figures

    before = cost("static int own; void *first = &own;")
    after = cost("""
        static int own;
        int puts(const char *);
        void *first = &own, *pointers[4096] = { [0 ... 2047] = &own, [2048 ... 4095] = puts };
        __attribute__((constructor)) static void begin(void) { own = 1; }
    """)
    growth = {key: after[key] - before[key] for key in ("fixups", "lookups", "initializers", "dirty_pages")}
    assert growth["fixups"] in (4096, 4097) and growth["dirty_pages"] in (7, 8, 9)
    assert (growth["lookups"], growth["initializers"]) == (1, 1)


def test_inputs_that_cannot_be_audited(toolchain, mac):
    program = toolchain.link(toolchain.c("int main(void) {}"))
    for arguments, message in [
        ([], "name a program"),
        (["absent"], "absent: No such file"),
        ([toolchain.write("script", "#!/bin/sh")], "script: file format not recognized"),
        ([toolchain.c("")], "not a program or a shared library"),
        ([program, mac.library(ONE)], "its format is not that of"),
        ([program, "--sysroot=absent"], "absent is not a folder"),
    ]:
        result = toolchain.run(LIGATE, "audit", *arguments)
        assert result.status == 2 and message in result.stderr, result


@both_formats
def test_damaged_library_gives_an_answer_or_an_error(images, capfd):
    source = "int n; int step() { return ++n; } __attribute__((constructor)) static void f() { step(); }"
    options = images.options(macho=["-flat_namespace"])
    library, other = (images.library(name, images.c(ONE + source), *options) for name in ("one", "two"))
    program, whole = images.program(CALLS_ONE, library, other), library.path.read_bytes()
    places, chance = [at for at, byte in enumerate(whole) if byte], random.Random(7)
    for _ in range(60):
        damaged = bytearray(whole)
        for at in chance.sample(places, 4):
            damaged[at + chance.randrange(2) * (at + 1 < len(whole))] = chance.choice(
                [0, 1, 0x7F, 0x80, 0xFF]
            )
        library.path.unlink()
        library.path.write_bytes(damaged)
        status = main([str(program.path)])
        assert status in (0, 1) or library.path.name in capfd.readouterr().err
