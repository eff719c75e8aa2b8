"""Real programs, linked by both linkers in every mode. The fixture compares them; these tests run them."""

import json
import sys

import pytest
from mac_toolchain import DEPLOYMENT_TARGETS, ROOT, arm64_only, every_format

from ..test_debug_map import debug_addresses
from ..test_objc import BOX, CATEGORY, USER, instance_methods

pytestmark = pytest.mark.needs_apple

stripped_or_not = pytest.mark.parametrize("strip", [[], ["-dead_strip"]], ids=["whole", "dead_strip"])
PROGRAMS = ROOT / "bench/programs"

LUA = """
    local squares = coroutine.wrap(function() for i = 1, 5 do coroutine.yield(i * i) end end)
    local all = {}
    for value in squares do table.insert(all, value) end
    table.sort(all, function(a, b) return a > b end)
    print(table.concat(all, ","), pcall(error, "caught"),
          ("%.3f"):format(math.sqrt(2)), ("a b"):gsub("%a", string.upper))
"""
SQL = """
    create table t(n integer primary key, name text);
    with recursive c(n) as (select 1 union all select n + 1 from c where n < 200)
        insert into t select n, printf('row %d', n % 7) from c;
    create index by_name on t(name);
    select name, count(*), sum(n), json_array(min(n), max(n)) from t group by name order by 3 desc limit 1;
"""


def objects(mac, program):
    mac.run(sys.executable, "-m", "bench.mac_programs", mac.workloads, PYTHONPATH=str(ROOT)).check()
    return sorted((mac.workloads / "mac-programs" / f"{program}-{mac.arch}").glob("*.o"))


def check_debug_information(mac, program, *names):
    addresses = debug_addresses(mac, program)
    assert [addresses[name] for name in names] == [program.address(f"_{name}") for name in names]


@every_format
@stripped_or_not
def test_lua(mac, strip):
    program = mac.link(*objects(mac, "lua"), *strip)
    check_debug_information(mac, program, "main", "luaV_execute", "luaT_typenames_")
    program.check_run("25,16,9,4,1\tfalse\t1.414\tA B\t2\n", arguments=["-e", LUA])


@every_format
def test_lua_as_a_library_and_as_one_object(mac):
    (main,) = (each for each in objects(mac, "lua") if each.name == "lua.o")
    core = [each for each in objects(mac, "lua") if each != main]
    library = mac.dylib("-all_load", mac.archive(*core), "-exported_symbol", "_lua*", "-dead_strip", "-w")
    for program in mac.link(main, library), mac.link(main, mac.relocatable(*core), "-dead_strip"):
        program.check_run("25,16,9,4,1\tfalse\t1.414\tA B\t2\n", arguments=["-e", LUA])


@every_format
@stripped_or_not
def test_sqlite(mac, strip):
    program = mac.link(*objects(mac, "sqlite"), *strip)
    check_debug_information(mac, program, "main", "sqlite3_step", "sqlite3VdbeExec")
    program.check_run("row 4|29|2958|[4,200]\n", arguments=["-init", "/dev/null", ":memory:", SQL])


@every_format
@stripped_or_not
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_cxx_with_its_standard_library(mac, strip, level):
    source = (PROGRAMS / "words.cpp").read_text()
    parts = mac.cxx(source, level), mac.cxx(source, level, "-Dmain=second", "-Dcount_words=count_again")
    program = mac.link(
        *parts, mac.cxx("template <class T> T same(T t) { return t; } int n = same(1);", "-g"), *strip
    )
    assert debug_addresses(mac, program)["same<int>"] == program.address("__Z4sameIiET_S0_")
    assert program.imports["__ZNSt3__14coutE"] == "libc++"


@every_format
@stripped_or_not
def test_objective_c(mac, strip):
    parts = (mac.objc(source, "-g", "-fobjc-arc") for source in (USER, BOX, CATEGORY))
    program = mac.link(*parts, "-framework", "Foundation", *strip)
    assert set(instance_methods(program, "Box")) == {'"count"', '"extra"'}
    assert debug_addresses(mac, program)["-[Box count]"] == program.address("-[Box count]")


def rustc_arguments(mac, *flags):
    """What rustc passes to its linker. The recorder stands in for the linker, so the objects are kept."""
    recorder = mac.write(
        "recorder", f"#!{sys.executable}\nimport json, sys\njson.dump(sys.argv[1:], open('arguments', 'w'))"
    )
    recorder.chmod(0o755)
    target = {"arm64": "aarch64", "x86_64": "x86_64"}[mac.arch] + "-apple-darwin"
    linker = "-Clinker=./recorder", "-Clinker-flavor=ld", "-Csave-temps", "-Csplit-debuginfo=unpacked"
    command = mac.apple_tool("rustc"), f"--target={target}", *linker, *flags, "-o", "program"
    settings = {"SDKROOT": mac.sdk, "MACOSX_DEPLOYMENT_TARGET": DEPLOYMENT_TARGETS[mac.encoding]}
    mac.run(*command, PROGRAMS / "threads.rs", **settings).check()
    mac.tbd("libiconv.tbd", install_name="/usr/lib/libiconv.2.dylib")
    return [*json.loads((mac.directory / "arguments").read_text()), "-L."]


@every_format
@pytest.mark.parametrize("flags", [["-g"], ["-O", "-Clink-dead-code"], ["--crate-type=cdylib"]], ids=str)
def test_rust(mac, flags):
    mac.ld(*rustc_arguments(mac, *flags)).check()
    program = mac.open("program")
    if "-g" in flags:
        mac.run("dsymutil-19", "--flat", program, "-o", "symbols").check()
        assert "threads.rs" in mac.run("llvm-dwarfdump-19", "--name=total", "symbols").check().stdout
    if program.header.filetype == "DYLIB":
        assert set(program.exports) == {"_total"}
    else:
        assert program.target(program.unwind("_total").personality) == "_rust_eh_personality"
        if mac.arch == "x86_64":  # The emulator has one thread.
            program.check_run('[true, {"total": 6}]\n')


@arm64_only
@pytest.mark.parametrize(
    "options", [[], ["-dead_strip", "-dylib", "-no_fixup_chains"]], ids=["as benchmarked", "stripped library"]
)
def test_llvm(mac, options):
    mac.run(ROOT / "bench/prepare-links", mac.workloads, "macho").check()
    mac.ld(*(mac.workloads / "mac-llvm.args").read_text().splitlines(), *options).check()
    assert "_LLVMContextCreate" in mac.open("a.out").exports
    (mac.directory / "a.out").unlink()
