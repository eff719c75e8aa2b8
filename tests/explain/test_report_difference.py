"""`ligate report OLD NEW`."""

from explain.explaining import RECORD, both_formats
from explain.reporting import keep_record, report, report_json

PARSER = "char *lookup(int); int parse(int x) { return *lookup(x); }"
TABLE = "static char table[50000] = {1}; char *lookup(int x) { return table + x; }"


def link_both(linker, *options, folders=("", "")):
    """The new program calls `parse`, which needs a large table."""
    members = linker.c(PARSER, name="parser"), linker.c(TABLE, name="table")
    archive, records = linker.tools.archive(*members, name="libparse.a"), []
    for name, folder, call in zip(("old", "new"), folders, ("x", "parse(x)"), strict=True):
        source = (
            f"int parse(int); int check(int x) {{ return {call}; }} int main(int n) {{ return check(n); }}"
        )
        main = linker.c(source, "-w", name=f"{folder}main")
        linker.link(main, archive, *options)
        records.append(keep_record(linker, name))
    return records


def assert_adds_up(difference):
    total = sum(each["change"] for each in difference["contents"].values())
    assert total - difference["contents"]["zeros"]["change"] == difference["file_size"]["change"]
    for name in "causes", "libraries", "objects", "symbols":
        assert sum(each["change"] for each in difference[name]) == total, name


@both_formats
def test_growth_is_traced_to_the_new_reference(linker):
    old, new = link_both(linker, linker.collect)
    difference, spelled = report_json(linker, old, new), linker.spelled
    assert_adds_up(difference)
    cause, symbol = difference["causes"][0], difference["symbols"][0]
    text = f"{spelled('check')} in main.o now refers to {spelled('parse')} in libparse.a(parser.o)"
    assert (cause["text"], cause["symbols"]) == (text, 3)
    assert cause["chain"][-3] == f"{spelled('main')} in main.o"
    assert (symbol["name"], symbol["old"], symbol["cause"]) == (spelled("table"), 0, 0)
    assert f"{cause['change']:+,}  {text}" in report(linker, old, new).check().stdout

    undone = report_json(linker, new, old)["causes"][0]
    assert (undone["text"], undone["change"]) == (text.replace("now", "no longer"), -cause["change"])


@both_formats
def test_without_collection_it_is_traced_to_the_new_member(linker):
    difference = report_json(linker, *link_both(linker, folders=("before/", "after/")))
    assert_adds_up(difference)
    expected = f"main.o now needs {linker.spelled('parse')} from libparse.a(parser.o)"
    assert (difference["causes"][0]["text"], difference["causes"][0]["symbols"]) == (expected, 3)
    (main,) = [each for each in difference["libraries"] if each["name"].endswith("main.o")]
    assert main["name"] == "after/main.o" and 0 < main["old"] < main["new"]


@both_formats
def test_a_renamed_object_is_known_by_its_symbols(linker):
    source = "static char big[5000] = {1}; int main(void) { return big[1]; }"
    linker.link(linker.c(source, name="cc1234"))
    old = keep_record(linker, "old")
    linker.link(linker.c(source, name="cc5678"))
    assert report(linker, old, RECORD).check().stdout.endswith("Nothing changed in size.\n")


@both_formats
def test_collection_and_new_inputs_are_causes(linker):
    main = linker.c("char unused[70000] = {1}; int main(void) { return 0; }", name="main")
    linker.link(main, linker.collect)
    old = keep_record(linker, "old")
    linker.link(main, linker.c("char extra[40000] = {1};", name="extra"))
    difference = report_json(linker, old, RECORD)
    assert_adds_up(difference)
    texts = [each["text"] for each in difference["causes"]]
    assert texts[:2] == ["unused sections are no longer collected", "extra.o is now linked"]


def test_compression_is_a_cause(elf):
    main = elf.c("".join(f"int variable{each};" for each in range(500)) + "int main(void) {}", "-g")
    elf.link(main)
    old = keep_record(elf, "old")
    elf.link(main, "-Wl,--compress-debug-sections=zlib")
    for records in (old, RECORD), (RECORD, old):
        difference = report_json(elf, *records)
        assert_adds_up(difference)
        assert difference["causes"][0]["kind"] == "compression"
