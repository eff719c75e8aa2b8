"""The map, and the lists of what a link read."""

import os
import re

import pytest
from mac_toolchain import both_encodings

MAIN = """
    int puts(const char *), value(void);
    int count;
    int dead(void) { return puts("unsaid"); }
    int main(void) { puts("a\\tb\\n"); return value() + count; }
"""


def inputs(mac):
    members = mac.c("int value(void) { return 7; }", name="value"), mac.c("int spare;", name="spare")
    return mac.c(MAIN, name="main"), mac.archive(*members, name="libv.a")


def entries(text):
    """A name -> its address, size and file."""
    files = dict(re.findall(r"^\[ *(\d+)\] (.*)", text, re.MULTILINE))
    rows = re.findall(r"^(0x\w+|<<dead>> )\t(0x\w+)\t\[ *(\d+)\] (.*)", text, re.MULTILINE)
    return {
        name: (int(address, 16) if address[0] == "0" else None, int(size, 16), os.path.basename(files[file]))
        for address, size, file, name in reversed(rows)
    }


@both_encodings
@pytest.mark.differs_in("lld", reason="puts no blank after <<dead>>")
def test_map_places_sections_symbols_and_strings(mac):
    program = mac.link(*inputs(mac), "-dead_strip", "-map", "map", name="app")
    text = (mac.directory / "map").read_text()
    assert text.startswith("# Path: app\n# Arch: x86_64\n# Object files:\n[  0] linker synthesized\n")
    sections = re.findall(r"^(0x\w+)\t(0x\w+)\t(__\w+)\t(__\w+)$", text, re.MULTILINE)
    assert {f"{segment},{name}": (int(at, 16), int(size, 16)) for at, size, segment, name in sections} == {
        name: (section.address, section.size) for name, section in program.sections.items()
    }
    found = entries(text)
    assert found["_value"] == (program.address("_value"), 11, "libv.a(value.o)")
    assert found["_count"] == (program.address("_count"), 4, "main.o")
    assert found["_puts"] == (program.sections["__TEXT,__stubs"].address, 6, "libSystem.tbd")
    assert found["literal string: a\\tb\\n"] == (program.sections["__TEXT,__cstring"].address, 5, "main.o")
    assert (found["_dead"][0], found["literal string: unsaid"]) == (None, (None, 7, "main.o"))
    assert "spare" not in text


@pytest.mark.ligate_only
def test_map_keeps_each_string_on_one_line(mac):
    texts = [r"\n", r"a\tb", r"more than eight bytes\r\n", r"\tfirst of many bytes", "plain, with é and \x0b"]
    source = "const char *texts[] = {" + ", ".join(f'"{text}"' for text in texts) + "};"
    mac.link(mac.main(), mac.c(source), "-map", "map")
    lines = (mac.directory / "map").read_bytes().decode().split("\n")
    assert [line.partition("literal string: ")[2] for line in lines if "literal string" in line] == texts


def test_map_lists_every_name_of_an_atom(mac):
    program = mac.link(mac.main(), "-alias", "_main", "_other", "-map", "map")
    found = entries((mac.directory / "map").read_text())
    assert found["_main"][0] == found["_other"][0] == program.address("_main")


@pytest.mark.differs_in("ld64", reason="it also lists members that it only looks at")
@pytest.mark.differs_in("lld", reason="adds install names")
def test_t_lists_the_loaded_files(mac):
    printed = mac.link(*inputs(mac), "-t").messages.splitlines()
    assert sorted(map(os.path.basename, printed))[:1] == ["libSystem.tbd"]
    assert [each for each in printed if "libSystem" not in each] == ["main.o", "libv.a(value.o)"]


def test_why_load_names_the_symbol_or_the_option(mac):
    files = inputs(mac)
    assert mac.link(*files, "-why_load").messages == "_value forced load of libv.a(value.o)\n"
    assert "forced load of libv.a(spare.o)" in mac.link(*files, "-why_load", "-all_load").messages


@pytest.mark.ligate_only
def test_why_load_tells_of_bitcode_once(mac):
    archive = mac.archive(mac.c("int value(void) { return 7; }", "-flto", name="value"), name="libv.a")
    assert mac.link(mac.c(MAIN), archive, "-why_load").messages == "_value forced load of libv.a(value.o)\n"


@pytest.mark.differs_in("ld64", reason="it also lists libraries that a stub holds")
@pytest.mark.differs_in("lld", reason="names members, and no lists")
def test_dependency_info_lists_what_was_read_missed_and_written(mac):
    inputs(mac)
    lists = (
        "-filelist",
        mac.write("files", "main.o\n"),
        "-exported_symbols_list",
        mac.write("names", "_main\n"),
    )
    mac.link(
        *lists,
        "-L.",
        "-lv",
        "-sectcreate",
        "__A",
        "__a",
        mac.write("blob", "x"),
        "-dependency_info",
        "info",
        name="app",
    )
    records = re.findall(rb"(.)([^\0]*)\0", (mac.directory / "info").read_bytes(), re.DOTALL)
    read, missed, written = (
        {os.path.basename(text).decode() for kind, text in records if kind == wanted}
        for wanted in (b"\x10", b"\x11", b"\x40")
    )
    assert records[0][0] == b"\0"
    assert read == {"main.o", "libv.a", "libSystem.tbd", "files", "names", "blob"}
    assert {"libv.dylib", "libv.tbd"} <= missed
    assert written == {"app"}


@pytest.mark.differs_in("lld", reason="lacks -r")
def test_partial_link_writes_dependency_info(mac):
    mac.relocatable(*inputs(mac), "-dependency_info", "info")
    assert b"/libv.a\0" in (mac.directory / "info").read_bytes()


@pytest.mark.ligate_only
@pytest.mark.parametrize("option", ["-map", "-dependency_info"])
def test_report_that_cannot_be_written_is_an_error(mac, option):
    result = mac.ld(*mac.target_flags, mac.main(), "-lSystem", option, "nowhere/report")
    assert (result.status, "cannot write nowhere/report" in result.stderr) == (1, True)


@pytest.mark.differs_in("lld", reason="has no -r")
def test_partial_link_has_a_map(mac):
    combined = mac.relocatable(*inputs(mac), "-map", "map")
    found = entries((mac.directory / "map").read_text())
    assert found["_value"] == (combined.address("_value"), 11, "libv.a(value.o)")
    assert found["_count"] == (combined.address("_count"), 4, "main.o")
