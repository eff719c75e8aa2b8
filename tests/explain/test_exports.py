"""`ligate exports`. Each list that it writes is linked with, and the old clients are then run."""

import json

import pytest
from toolchain import LIGATE

import ligate
from explain.auditing import both_formats, elf_only, macho_only

LIBRARY = """
    int table[100] = {1}, limit = 4;
    int helper(void) { return table[0]; }
    int idle(void) { return 2; }
    int plugin_start(void) { return 3; }
    int api(void) { return helper(); }
"""
CLIENT = "extern int limit; int api(void); int main(void) { return api() + limit; }"


def exports(images, library, *arguments):
    result = images.tools.run(LIGATE, "exports", library, "--json", "--write", "list", *arguments).check()
    return json.loads(result.stdout)


def statuses(report):
    return {each["demangled"].lstrip("_"): each["status"] for each in report["exports"]}


def relink(images, *objects):
    library = images.library(
        "one", *objects, *images.options(["--version-script=list"], ["-exported_symbols_list", "list"])
    )
    return {(each.name.lstrip("_"), each.version) for each in ligate.open(library).exports}


@both_formats
def test_unused_exports_are_hidden_and_the_client_still_runs(images):
    code = images.c(LIBRARY)
    library = images.library("one", code)
    program, before = images.program(CLIENT, library), len(list(ligate.open(library).relocations))
    report = exports(images, library, "--used-by", program, "--keep", "plugin_*")
    unused = dict.fromkeys(["table", "helper", "idle"], "unused")
    assert statuses(report) == {"api": "used", "limit": "used", "plugin_start": "kept", **unused}
    assert report["at_stake"]["content_bytes"] > 400 and report["at_stake"]["table_bytes"] > 0
    assert relink(images, code) == {("api", None), ("limit", None), ("plugin_start", None)}
    assert program.run().status == 5
    gone = before - len(ligate.open(library).relocations)
    assert gone == report["at_stake"]["relocations"] == report["at_stake"]["lookups"] == 2 * images.is_elf


@both_formats
def test_libraries_that_a_client_loads_are_clients(images):
    library = images.library("one", images.c(LIBRARY))
    middle = images.library(
        "middle", images.c("int idle(void); int middle(void) { return idle(); }"), library
    )
    program = images.program("int middle(void); int main(void) { return middle(); }", middle)
    assert statuses(exports(images, library, "--used-by", program))["idle"] == "used"


@both_formats
def test_static_variable_of_an_inline_function_stays_shared(images):
    header = 'extern "C" int getpid(); inline int next() { static int count = !getpid(); return ++count; }'
    code = images.cxx(header + 'extern "C" int api() { return next(); }', "-O2", "-fno-threadsafe-statics")
    client = images.cxx(
        header + 'extern "C" int api(); int main() { next(); return api(); }',
        "-O2",
        "-fno-threadsafe-statics",
    )
    library = images.library("one", code)
    program = images.program("", client, library)
    exports(images, library, "--used-by", program)
    relink(images, code)
    assert program.run().status == 2


@elf_only
def test_replacement_by_the_program_still_takes_effect(images):
    code = images.c(LIBRARY)
    program = images.program("int helper(void) { return 10; }" + CLIENT, images.library("one", code))
    assert statuses(exports(images, "libone.so", "--used-by", program))["helper"] == "shared"
    relink(images, code)
    assert program.run().status == 14


@elf_only
def test_exceptions_are_still_caught(images):
    header = (
        "struct Fault { virtual ~Fault(); }; struct Late : Fault { ~Late(); }; void fail(int); void spare();"
    )
    code = images.tools.cxx(
        header + "Fault::~Fault() {} Late::~Late() {} void fail(int) { throw Late(); } void spare() {}",
        "-fPIC",
    )
    client = images.tools.cxx(header + "int main() { try { fail(1); } catch (Fault &) { return 7; } }")
    program = images.program("", client, images.library("one", code))
    found = statuses(exports(images, "libone.so", "--used-by", program, "--keep=Late::*"))
    assert (found["typeinfo for Late"], found["spare()"], found["Late::~Late()"]) == (
        "type_information",
        "unused",
        "kept",
    )
    assert ("ZTI4Late", None) in relink(images, code)
    assert program.run().status == 7


@elf_only
@pytest.mark.parametrize("linker", ["ligate", "bfd", "lld"])
@pytest.mark.parametrize("rest", ["local: *;", "local: old_*; new_*;"])
def test_versions_are_kept(images, linker, rest):
    images.tools.linker = linker
    code = images.c("""
        int old_api(void) { return 1; } int new_api(void) { return 2; } int old_idle(void) { return 0; }
        __asm__(".symver old_api, api@V1; .symver new_api, api@@V2; .symver old_idle, idle@V1");
        int first(void) { return 10; } int spare(void) { return 0; } int bare(void) { return 100; }
        int bar, barely;
    """)
    is_closed = rest == "local: *;"
    names = "api; idle; first;" + " bare;" * is_closed
    script = f"V1 {{ global: {names} {rest} }}; V2 {{ api; }} V1; V3 {{ spare; }} V2;"
    own_script = images.tools.write("list", script)
    before = relink(images, code)
    own_script.unlink()
    program = images.program(
        "int api(void), first(void), bare(void); int main(void) { return api() + first() + bare(); }",
        "libone.so",
    )
    exports(images, "libone.so", "--used-by", program)
    kept = {("api", "V1"), ("api", "V2"), ("first", "V1"), ("bare", "V1" if is_closed else None)}
    assert relink(images, code) == kept < before
    assert ligate.open(images.directory / "libone.so").versions == ["V1", "V2", "V3"]
    assert program.run().status == 112


@both_formats
def test_odd_names_are_not_taken_for_patterns(images):
    prefix = "" if images.is_elf else "_"
    label = '"\\"a*\\""' if images.is_elf else '"_a*"'
    declarations = f'extern int star __asm__({label}), local __asm__("{prefix}local");'
    code = images.c(declarations + "int star = 1, local = 2, ab = 3;")
    library = images.library("one", code)
    exports(images, library, "--keep", "a[*]", "--keep", "local")
    assert relink(images, code) == {("a*", None), ("local", None)}


@macho_only
def test_classes_and_their_exception_types(images):
    mac = images.tools
    header = """
        #import <objc/NSObject.h>
        @interface Used : NSObject @end
        __attribute__((objc_exception)) @interface Fault : NSObject @end
    """
    library = images.library("one", mac.objc(header + "@implementation Used @end @implementation Fault @end"))
    program = mac.link(mac.objc(header + "int main(void) { return ![Used new]; }"), library)
    found = statuses(exports(images, library, "--used-by", program))
    assert [found[f"OBJC_{each}"] for each in ("CLASS_$_Used", "CLASS_$_Fault", "EHTYPE_$_Fault")] == [
        *("used", "unused", "type_information")
    ]


@elf_only
def test_text_report_warnings_and_errors(images):
    library, run = images.library("one", images.c(LIBRARY)), images.tools.run
    stranger = images.tools.link(images.c("int main(void) {}"), name="stranger")
    program, whole = images.program(CLIENT, library), library.path.read_bytes()
    result = run(LIGATE, "exports", library, "--used-by", program, stranger, "--keep=nothing*").check()
    assert result.stdout.splitlines()[0].split() == ["400", "object", "table"]
    assert "4 of 6 exports unused; 2 used" in result.stdout
    assert "nothing* matches no export" in result.stderr and "stranger imports nothing" in result.stderr
    for arguments, message in [
        ([library], "name the library's clients"),
        ([program, "--used-by", program], "it is a program"),
        ([library, "--used-by", "absent"], "absent: No such file"),
        ([library, "--used-by", program, "--write", library], "is not replaced"),
        (
            [library, "--used-by", program, "--write", images.tools.write("own.map", "V1 {};")],
            "is not replaced",
        ),
        ([library, "--used-by", stranger, "--write", "list"], "would hide all of it"),
    ]:
        result = run(LIGATE, "exports", *arguments)
        assert result.status == 2 and message in result.stderr, result
    assert library.path.read_bytes() == whole
