"""`ligate report RECORD` as text and as JSON."""

import sys

import pytest

from explain.explaining import RECORD, both_formats
from explain.reporting import report, report_json, two_files


def symbols_of(summary, name):
    objects = [each for library in summary["libraries"] for each in library["objects"]]
    (found,) = [each for each in objects if each["name"] == name]
    return {each["name"]: each["size"] for each in found["symbols"]}


@both_formats
def test_every_byte_of_the_file_counts_once(linker):
    two_files(linker, linker.collect)
    summary = report_json(linker)
    length = (linker.tools.directory / "program").stat().st_size
    assert summary["file_size"] == length == sum(summary["contents"].values()) - summary["contents"]["zeros"]
    assert sum(each["size"] for each in summary["libraries"]) == sum(summary["contents"].values())
    for library in summary["libraries"]:
        assert library["size"] == sum(each["size"] for each in library["objects"])
        assert all(each["size"] == sum(s["size"] for s in each["symbols"]) for each in library["objects"])
    assert symbols_of(summary, "main.o")[linker.spelled("values")] == 1200
    assert linker.spelled("scale") in symbols_of(summary, "libsum.a(sum.o)")


def test_symbols_that_share_a_section_divide_it(elf):
    source = """
        .globl first, alias, inner, bare, last
        first: alias: .zero 8
        inner: .zero 24
        bare: .zero 5
        last: .zero 10
        .size first, 16; .size alias, 16; .size inner, 16; .size last, 4000
    """
    elf.link(elf.tools.asm(source, name="parts"), elf.c("int main(void) { return 0; }"))
    expected = {"first": 16, "inner": 8, None: 8, "bare": 5, "last": 10}
    assert symbols_of(report_json(elf), "parts.o") == expected


@both_formats
def test_candidates_are_listed_with_the_rule_that_decided(linker):
    two_files(linker)
    contested = {each["name"]: each["candidates"] for each in report_json(linker)["contested"]}
    outcomes = [(each["file"], each["kind"], each["lost_by"]) for each in contested[linker.spelled("scale")]]
    assert outcomes == [("libsum.a(sum.o)", "strong", None), ("main.o", "weak", "strong-over-weak")]
    assert contested[linker.spelled("count")][1]["lost_by"] == "definition-over-common"


@pytest.mark.parametrize(
    ("format", "target", "arch"),
    [
        *(("elf", each, "") for each in ("x86-64", "aarch64", "i386")),
        *(("macho", "x86-64", each) for each in ("x86_64", "arm64")),
    ],
)
def test_each_relocation_has_the_outputs_bytes_and_a_sum_that_gives_them(linker):
    two_files(linker)
    summary, contents = report_json(linker), (linker.tools.directory / "program").read_bytes()
    own = [each for each in summary["relocations"] if each["file"] in ("main.o", "libsum.a(sum.o)")]
    assert {linker.spelled(name) for name in ("sum", "printf", "count")} <= {each["target"] for each in own}
    for each in own:
        start, after = int(each["address"], 16) - each["field_start"], bytes.fromhex(each["after"]["bytes"])
        (offset,) = [
            section["offset"] + place
            for section in summary["sections"]
            if section["segment"] is not None
            and 0 <= (place := start - int(section["address"], 16)) < section["size"]
        ]
        assert contents[offset : offset + len(after)] == after
        assert each["arithmetic"], each
        total = sum(int(term["sign"] + term["value"], 16) for term in each["arithmetic"]["terms"])
        assert total == int(each["arithmetic"]["value"], 16)
    (call,) = [each for each in own if each["target"] == linker.spelled("sum")]
    assert call["after"]["code"].endswith(call["arithmetic"]["terms"][0]["value"])
    assert call["before"]["bytes"] != call["after"]["bytes"]


@both_formats
def test_text_lists_the_largest_symbols_demangled(linker):
    linker.link(linker.cxx("namespace big { char table[9000] = {1}; } int main() {}", name="main"))
    lines = report(linker, RECORD, "--limit", "1").check().stdout.splitlines()
    assert lines[-2] == "Largest symbols"
    assert lines[-1].split()[::2] == ["9,000", "big::table"]


def test_mistakes_are_named_and_lose_nothing(elf):
    two_files(elf)
    folder = elf.tools.directory
    record = (folder / RECORD).read_bytes()
    elf.tools.write("cut", record[: len(record) // 2])
    for arguments, message in [
        ([], "usage: ligate report"),
        ([RECORD] * 3, "usage: ligate report"),
        (["absent"], "absent"),
        (["program"], "program"),
        ([RECORD, "cut"], "cut"),
        ([RECORD, "--limit=0"], "at least 1"),
        ([RECORD, "-o", RECORD], f"would overwrite {RECORD}"),
        ([RECORD, "-o", "program"], "would overwrite program"),
        ([RECORD, "-o", "main.o"], "would overwrite main.o"),
        ([RECORD, "-o", "main.c"], "would overwrite main.c"),
        ([RECORD, "-o", "absent/page.html"], "cannot write absent/page.html"),
    ]:
        result = report(elf, *arguments)
        assert (result.status, result.stdout) == (1, "")
        assert message in result.stderr and "Traceback" not in result.stderr
    assert (folder / RECORD).read_bytes() == record


def test_a_page_replaces_an_empty_file_or_a_page_and_is_reproducible(elf):
    two_files(elf)
    page, contents = elf.tools.write("page", ""), []
    for _ in range(2):
        report(elf, RECORD, "-o", page).check()
        contents.append(page.read_bytes())
    assert contents[0] == contents[1] != b""


def test_a_failed_link_is_referred_to_why(elf):
    elf.tools.link_error(elf.c("int absent(void); int main(void) { return absent(); }"), *elf.explain)
    assert "that link failed" in report(elf, RECORD).stderr


def test_only_a_page_needs_plotly(elf):
    two_files(elf)
    script = "import sys; sys.modules['plotly'] = None; from ligate.cli.main import main; sys.exit(main())"
    command = [sys.executable, "-c", script, "report", RECORD]
    assert "Largest symbols" in elf.tools.run(*command).check().stdout
    result = elf.tools.run(*command, "-o", "page.html")
    assert result.status == 1 and "pip install plotly" in result.stderr
