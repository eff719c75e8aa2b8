"""The JSON form, the limit on errors in full, and what a link that succeeds does not pay for."""

import pickle
import sys

import pytest

import ligate
from errors.conftest import records

pytestmark = pytest.mark.ligate_only

SOURCE = "int absent(void);\nint main(void) { return absent(); }"


def test_record_of_an_undefined_symbol(build):
    main, p = build.c(SOURCE, "-g", name="main"), build.prefix
    build.archive(build.c("int absent(void) { return 0; }"), name="lib/libparts.a")
    hint = "libparts.a defines it: add -lparts"
    text = (
        f"undefined symbol: {p}absent\n>>> referenced by main.c:2 (main.o, in function {p}main)\n>>> {hint}"
    )
    holder = {"name": f"{p}main", "demangled": f"{p}main"}
    assert build.error(main, "-Llib") == {
        "severity": "error",
        "kind": "undefined-symbol",
        "message": f"undefined symbol: {p}absent",
        "symbol": {"name": f"{p}absent", "demangled": f"{p}absent"},
        "references": [{"object": "main.o", "file": "main.c", "line": 2, "symbol": holder}],
        "more_references": 0,
        "definitions": [],
        "hints": [{"kind": "library", "text": hint, "option": "-lparts", "definition": None}],
        "notes": [],
        "text": text,
    }
    assert f": error: {text}\n" in build.link(main, "-Llib").stderr


def test_every_error_has_a_record(build):
    for arguments in ["-lnowhere"], ["-Wl,--no-such-option"]:
        error = build.error(build.c("int main() {}"), *arguments)
        assert (error["kind"], error["hints"]) == ("other", [])
        assert arguments[0][5:] in error["message"]


def test_warnings_have_records(toolchain):
    result = toolchain.ld("--json", toolchain.c("int other;"), "-o", "out").check()
    assert [each["severity"] for each in records(result.stderr)] == ["warning"]


def test_link_error_has_the_records(build):
    main = build.c(SOURCE, "-g", name="main")
    target = build.tools.target_flags if build.format == "macho" else ["-e", "main"]
    with pytest.raises(ligate.LinkError) as caught:
        ligate.link([*target, main, "-o", build.directory / "failed"])
    for error in caught.value, pickle.loads(pickle.dumps(caught.value)):
        (record,) = error.diagnostics
        assert (record["kind"], record["references"][0]["line"]) == ("undefined-symbol", 2)
        assert error.messages == [record["text"]]


def test_name_that_is_not_text_survives_in_both_forms(build):
    path = build.c("extern int absentXX; int *pointer = &absentXX; int main() {}")
    path.write_bytes(path.read_bytes().replace(b"absentXX", b"a\xff\n>>> \x1b"))
    error = build.error(path)
    assert error["symbol"]["name"] == build.prefix + r"a\xff\n>>> \x1b"
    assert error["notes"] == []


@pytest.mark.parametrize(("limit", "in_full"), [(None, 20), (2, 2), (0, 25)])
def test_errors_beyond_the_limit_keep_their_object_and_their_library(build, limit, in_full):
    names = [f"absent{number}" for number in range(25)]
    build.archive(build.c("".join(f"void {name}(void) {{}}" for name in names)), name="lib/libparts.a")
    main = build.c(
        "int main() {" + "".join(f"void {name}(void); {name}();" for name in names) + "}", "-g", name="main"
    )
    errors = build.errors(main, "-Llib", *([] if limit is None else build.limit(limit)))
    assert [each["references"][0]["line"] for each in errors] == [1] * in_full + [None] * (25 - in_full)
    assert {(each["references"][0]["object"], each["hints"][0]["option"]) for each in errors} == {
        ("main.o", "-lparts")
    }
    assert (f"only the first {in_full} were examined" in errors[-1]["text"]) == (in_full < 25)


def test_link_that_succeeds_imports_none_of_this(build):
    main = build.c("int main() {}", "-g")
    target = build.tools.target_flags if build.format == "macho" else ["-e", "main"]
    target = [*target, *build.tools.system_libraries] if build.format == "macho" else target
    script = f"""import sys
from ligate.importer import load_command
command = load_command("ligate.{build.format}.command")
command.run(sys.argv[1:], command.Diagnostics(""))
print("", *sys.modules)"""
    imports = build.tools.run(sys.executable, "-c", script, *target, main).check().stdout
    assert f"ligate.{build.format}.driver" in imports
    for word in "ligate.explain", "reporting", "failed_link", "dwarf.lines", " json":
        assert word not in imports
